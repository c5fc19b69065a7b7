"""Runs models in a child process, within limits of time and memory.

A runtime cannot be interrupted inside a model, and a bad model can abort it. Starting one takes longer than
most runs, so one process serves every call until something ends it.
"""

from __future__ import annotations

import atexit
import importlib
import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import IO, Any, ParamSpec, TypeVar

from capability.fixes.interface import Refusal
from capability.fixes.progress import check_cancelled
from capability.processes import Process

P = ParamSpec("P")
T = TypeVar("T")

GIB = 1 << 30


@dataclass(frozen=True)
class Limits:
    """For one run of a model."""

    seconds: float = 60
    bytes: float = 4 * GIB

    @classmethod
    def for_model(cls, size: int, seconds: float | None, gibibytes: float | None) -> Limits:
        """What the user leaves open grows with the weights, which a runtime may hold in several forms."""
        import psutil

        usual = cls()
        return cls(
            seconds or round(usual.seconds * (1 + size / GIB)),
            gibibytes * GIB
            if gibibytes
            else min(usual.bytes + 3 * size, 0.8 * psutil.virtual_memory().total),
        )


class PastLimit(Refusal):
    """Other inputs would fare no better, so none are tried."""


_LIMITS: ContextVar[Limits] = ContextVar("limits")


@contextmanager
def limited(limits: Limits) -> Iterator[None]:
    token = _LIMITS.set(limits)
    try:
        yield
    finally:
        _LIMITS.reset(token)


def generously() -> AbstractContextManager[None]:
    """For work that runs no model, to which a tight limit of the user's does not apply."""
    given, usual = _LIMITS.get(Limits()), Limits()
    return limited(Limits(max(given.seconds, usual.seconds), max(given.bytes, usual.bytes)))


def check_memory(needed: float) -> None:
    if needed > (most := _LIMITS.get(Limits()).bytes):
        raise PastLimit(f"a run needs more than {most / GIB:.3g} GiB of memory (see --max-memory)")


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """A module's function, in the child. Whatever goes wrong there is a Refusal here."""
    result: T = _CHILD.call(pickle.dumps((function, args, kwargs), pickle.HIGHEST_PROTOCOL))
    return result


def preload(module: str) -> None:
    """Lets the child start and import a module while there is other work to do here."""
    _CHILD.prepare(module)


def is_running() -> bool:
    return _CHILD.is_running()


#: A result, or the reason for a refusal.
_Reply = tuple[Any, str | None]


class _Child:
    def __init__(self) -> None:
        self._process: Process[_Reply] | None = None
        self._lock = threading.Lock()
        atexit.register(self._stop)

    def is_running(self) -> bool:
        return self._process is not None and self._process.is_alive

    def prepare(self, module: str) -> None:
        with self._lock:
            self._started(module)

    def call(self, request: bytes) -> Any:
        with self._lock:
            try:
                process = self._started()
                process.send(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
                result, refusal = _wait(process)
            except BaseException:
                self._stop()
                raise
        if refusal is not None:
            raise Refusal(refusal)
        return result

    def _started(self, *modules: str) -> Process[_Reply]:
        if not self.is_running():
            self._stop()
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", *modules]
            paths = os.pathsep.join(filter(None, sys.path))
            self._process = Process(command, _replies, env={**os.environ, "PYTHONPATH": paths})
        assert self._process is not None
        return self._process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.stop()


def _replies(stream: IO[bytes]) -> Iterator[_Reply]:
    with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)


def _wait(process: Process[_Reply]) -> _Reply:
    import psutil

    def watch() -> None:
        check_cancelled()
        with suppress(psutil.Error):
            check_memory(psutil.Process(process.pid).memory_info().rss)

    seconds = _LIMITS.get(Limits()).seconds
    try:
        for reply in process.messages(seconds, watch):
            return reply
    except TimeoutError:
        raise PastLimit(f"a run did not end within {seconds:g} s (see --timeout)") from None
    raise Refusal("the runtime crashed on it")


_CHILD = _Child()


def serve() -> None:
    """The child's side."""
    # Native code prints too.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, requests), daemon=True).start()
    for module in sys.argv[1:]:
        importlib.import_module(module)
    while True:
        pickle.dump(_answer(requests.get()), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _listen(stream: IO[bytes], requests: queue.SimpleQueue[bytes]) -> None:
    """Ends the process with its parent, even in the middle of an endless model."""
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)


def _answer(request: bytes) -> tuple[Any, str | None]:
    try:
        function, args, kwargs = pickle.loads(request)
        return function(*args, **kwargs), None
    except Refusal as refusal:
        return None, str(refusal)
    except Exception as error:  # A runtime may raise anything at a damaged model.
        return None, " ".join(f"{type(error).__name__}: {error}".split())[:300].rstrip(":. ")
