"""The notebook extension: `%opcheck`, and a panel after every export."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def load_ipython_extension(ipython: InteractiveShell) -> None:
    """Called by `%load_ext opcheck`."""
    from jupyter_ext.magics import OpcheckMagics

    unload_ipython_extension(ipython)
    magics = OpcheckMagics(ipython)
    ipython.register_magics(magics)
    magics.start()


def unload_ipython_extension(ipython: InteractiveShell) -> None:
    """Called by `%unload_ext opcheck`."""
    manager = ipython.magics_manager
    if magics := manager.registry.pop("OpcheckMagics", None):
        magics.stop()
        for kind in ("line", "cell"):
            manager.magics[kind].pop("opcheck", None)
