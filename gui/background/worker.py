"""A worker process: takes jobs from standard input and answers each on standard output."""

import _thread
import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from types import FrameType

from bayesdsl.diagnostics import BayesError, SpecError

from .messages import LENGTH, Reply, Request, packed


class _Cancelled(BaseException):
    """Not an Exception, so that nothing on the way up takes it for one to handle."""


class _Worker:
    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._running: int | None = None
        self._unwanted = -1
        self._cancelling = threading.Event()
        # A stray print must not end up among the replies.
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        if sys.platform == "linux":
            import fcntl

            # Each time that a picture fills the pipe, it waits for a turn of the event loop.
            with suppress(OSError):
                fcntl.fcntl(self._replies, fcntl.F_SETPIPE_SZ, 1 << 20)

    def serve(self, modules: list[str]) -> None:
        signal.signal(signal.SIGINT, self._give_up)
        sys.unraisablehook = self._try_again
        for module in modules:
            import_module(module)
        gc.freeze()  # Sweeping all that was imported would drop a frame now and then.
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._interrupt_unwanted, daemon=True).start()
        reply = packed(Reply("ready"))
        while True:
            self._replies.write(reply)
            self._replies.flush()
            reply = self._answer(self._requests.get())

    def _answer(self, request: Request) -> bytes:
        assert request.call
        try:
            try:
                self._running = request.ticket
                value = request.call()
            finally:
                self._running = None
            return packed(Reply("done", value))
        except _Cancelled:
            return packed(Reply("cancelled"))
        except Exception as error:
            return packed(Reply("failed", _describe(error)))

    def _listen(self) -> None:
        stream = sys.stdin.buffer
        try:
            while header := stream.read(LENGTH.size):
                request: Request = pickle.loads(stream.read(*LENGTH.unpack(header)))
                if request.call:
                    self._requests.put(request)
                else:
                    self._unwanted = request.ticket
                    self._cancelling.set()
        finally:
            os._exit(0)  # The window has gone, however that came about.

    def _interrupt_unwanted(self) -> None:
        while self._cancelling.wait():
            self._cancelling.clear()
            while self._running == self._unwanted:
                _thread.interrupt_main()
                time.sleep(0.02)

    def _give_up(self, _: int, frame: FrameType | None) -> None:
        if self._running != self._unwanted:
            return
        # A module that is left half imported would spoil later jobs.
        if not any("importlib" in f.f_code.co_filename for f, _ in traceback.walk_stack(frame)):
            self._running = None
            raise _Cancelled

    def _try_again(self, ignored: "sys.UnraisableHookArgs") -> None:
        """Python ignores what is raised inside a finaliser, and the job goes on."""
        if ignored.exc_type is _Cancelled:
            self._running = self._unwanted
            self._cancelling.set()
        else:
            sys.__unraisablehook__(ignored)


def _describe(error: Exception) -> str:
    match error:
        case SpecError():
            return error.diagnostics[0].message
        case BayesError():
            return str(error)
        case OSError(filename=str(name), strerror=str(reason)):
            return f"{name}: {reason}"
        case MemoryError():
            return "there is not enough memory for this"
    traceback.print_exception(error)
    return f"internal error: {error!r}"


if __name__ == "__main__":
    niceness, *modules = sys.argv[1:]
    if sys.platform != "win32":
        os.nice(int(niceness))
    _Worker().serve(modules)
