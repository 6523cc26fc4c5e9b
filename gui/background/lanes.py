"""The window's end of the worker processes."""

import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QProcess, QProcessEnvironment, QTimer, Signal

from .messages import LENGTH, Reply, Request, packed

T = TypeVar("T")
Failed = Callable[[str], object]

_PATIENCE_MS = 200
"""A job this young is left to finish, even if no one wants it any more."""
_GRACE_MS = 4000
"""How long a worker has to give up a job before it is killed."""
_DEATHS = 3
"""In a row, after which the jobs are failed rather than tried again."""


@dataclass
class _Job:
    key: str
    call: Callable[[], Any]
    done: Callable[[Any], object]
    failed: Failed
    rank: int
    is_frame: bool
    is_wanted: bool = True


class Lane(QObject):
    """One worker process and the jobs that wait for it. Only the newest of each key counts."""

    busy_changed = Signal()

    def __init__(self, modules: Sequence[str] = (), niceness: int = 0) -> None:
        super().__init__()
        self._waiting: dict[str, _Job] = {}
        self._running: _Job | None = None
        self._ticket = self._deaths = 0
        self._is_ready = self._is_closed = False
        self._received = bytearray()
        self._patience = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._patience.timeout.connect(self._interrupt_if_in_the_way)

        self.process = process = QProcess(self)
        process.setProgram(sys.executable)
        # -P: a file in the user's folder must not stand in for a module.
        process.setArguments(["-P", "-m", f"{__package__}.worker", str(niceness), *modules])
        environment = QProcessEnvironment.systemEnvironment()
        environment.insert("OPENBLAS_NUM_THREADS", "1")  # Idle ones spin, and starve the plot.
        process.setProcessEnvironment(environment)
        process.setProcessChannelMode(QProcess.ProcessChannelMode.ForwardedErrorChannel)
        process.readyReadStandardOutput.connect(self._read)
        process.finished.connect(self._replace_worker)
        process.errorOccurred.connect(self._note_error)
        self._grace = QTimer(self, singleShot=True, interval=_GRACE_MS)
        self._grace.timeout.connect(process.kill)

    @property
    def keys(self) -> list[str]:
        """Of the jobs whose answers are still awaited."""
        running = self._running
        return [*self._waiting, *([running.key] if running and running.is_wanted else [])]

    @property
    def is_busy(self) -> bool:
        return bool(self.keys)

    def start(self) -> None:
        if self.process.state() == QProcess.ProcessState.NotRunning and not self._is_closed:
            self.process.start()

    def submit(
        self,
        key: str,
        call: Callable[[], T],
        done: Callable[[T], object],
        failed: Failed,
        rank: int = 0,
        is_frame: bool = False,
    ) -> None:
        """Runs `call` in the worker, in the place of any earlier job with this key.

        A lower rank goes first. A frame is one of a stream, as in a drag: the next frame does
        not make it stale, or nothing would be shown until the drag ended.
        """
        if self._running and self._running.key == key:
            self._running.is_wanted &= is_frame
        self._waiting[key] = _Job(key, call, done, failed, rank, is_frame)
        self._advance()

    def cancel(self, *keys: str) -> None:
        """Drops the jobs with these keys, or all of them."""
        self._waiting = {k: job for k, job in self._waiting.items() if keys and k not in keys}
        if self._running and (not keys or self._running.key in keys):
            self._running.is_wanted = False
        self._advance()

    def close(self) -> None:
        self._is_closed = True
        self._waiting.clear()
        if self._running:  # A moment to clear away a file that is half written.
            self._release()
            self.process.write(packed(Request(self._ticket, None)))
            self.process.waitForReadyRead(_PATIENCE_MS)
        self.process.kill()
        self.process.waitForFinished()

    def _advance(self) -> None:
        if self._running:
            self._interrupt_if_in_the_way()
        elif self._waiting and self._is_ready:
            self._running = min(self._waiting.values(), key=lambda job: job.rank)
            del self._waiting[self._running.key]
            self._ticket += 1
            self.process.write(packed(Request(self._ticket, self._running.call)))
            self._patience.start()
            self.process.waitForBytesWritten(0)  # Else it would be sent only after any painting.
        elif self._waiting:
            self.start()
        self.busy_changed.emit()

    def _interrupt_if_in_the_way(self) -> None:
        job = self._running
        if not job or self._patience.isActive() or self._grace.isActive():
            return
        if not job.is_wanted or any(other.rank < job.rank for other in self._waiting.values()):
            self.process.write(packed(Request(self._ticket, None)))
            self._grace.start()

    def _read(self) -> None:
        self._received += self.process.readAllStandardOutput().data()
        while len(self._received) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(self._received)[0]
            if len(self._received) < end:
                return
            body, self._received = self._received[LENGTH.size : end], self._received[end:]
            self._take(pickle.loads(body))

    def _take(self, reply: Reply) -> None:
        job = self._release()
        self._is_ready = True
        if job:
            self._deaths = 0
            if reply.kind == "cancelled":
                self._waiting.setdefault(job.key, job)
        self._advance()
        if job and reply.kind != "cancelled":
            (job.done if reply.kind == "done" else job.failed)(reply.value)

    def _release(self) -> _Job | None:
        """The job that was running, if it is still wanted."""
        job, self._running = self._running, None
        self._grace.stop()
        return job if job and job.is_wanted else None

    def _note_error(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._replace_worker()

    def _replace_worker(self) -> None:
        self._deaths += not self._grace.isActive()
        self._is_ready, self._received = False, bytearray()
        job = self._release()
        if self._is_closed:
            return
        doomed: list[_Job] = []
        if self._deaths >= _DEATHS:
            self._deaths = 0
            doomed = [job] if job else [self._waiting.pop(key) for key in list(self._waiting)]
        elif job:
            self._waiting.setdefault(job.key, job)
        QTimer.singleShot(0, self, self._advance)
        for each in doomed:
            each.failed("the background process keeps stopping; it may be out of memory")


class Workers:
    """A lane for each kind of work, so that none waits behind a slower kind."""

    def __init__(self) -> None:
        self.text = Lane([f"{__package__}.checking"])
        self.plot = Lane([f"{__package__}.easel"])
        self.analysis = Lane([f"{__package__}.analysing"], niceness=5)
        self.data = Lane(niceness=5)
        self.lanes = (self.text, self.plot, self.analysis, self.data)
        self.text.start()
        self.plot.start()

    @property
    def is_exporting(self) -> bool:
        return any(key.startswith("export ") for key in self.data.keys)

    def export(
        self, path: Path, call: Callable[[], T], done: Callable[[T], object], failed: Failed
    ) -> None:
        """Nothing outranks an export, so it is never started over."""
        self.data.submit(f"export {path}", call, done, failed, rank=-9)

    def close(self) -> None:
        for lane in self.lanes:
            lane.close()
