"""The one exception that opcheck raises on purpose."""


class OpcheckError(Exception):
    """An input, a target name or a setting cannot be used. The message is one line and names the cause."""
