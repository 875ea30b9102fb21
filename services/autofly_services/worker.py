"""The loop of a replica, the same for all four stages: connect to the gateway, take a job, answer it."""

import logging
import threading
import time
from collections import deque
from functools import partial
from pathlib import Path

import msgspec

from autofly import link, wire
from autofly.arrays import Arrays
from autofly.errors import AutoFlyError, InputError, WireError
from autofly.stages import Stage

log = logging.getLogger(__name__)
HEARTBEAT_SECONDS = 0.25
GOODBYE_SECONDS = 2.0
HUNG_SECONDS = 30.0
LOAD_SECONDS = 2.0


class Worker(threading.Thread):
    """It binds no port and holds no mission's state, so it may come and go."""

    def __init__(
        self,
        name: str,
        stage: Stage,
        card: wire.Card,
        gateway: str,
        key: Path | None = None,
        deployed: float = 0.0,
        lane: int = 0,
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._stage, self._socket = stage, link.connect(gateway, key)
        self._heartbeat = msgspec.convert(
            {"stage": name, "card": card, "deployed": deployed, "lane": lane}, wire.Heartbeat
        )
        self._leave_by: float | None = None
        self._turned = time.monotonic()
        self._recent: deque[tuple[float, float, int]] = deque()
        """Each recent job's start, end and backlog."""

    def run(self) -> None:
        with self._socket as socket:
            send = partial(link.send, socket)  # if the gateway is away, a heartbeat will register with the next one
            beat = 0.0
            while self._leave_by is None or time.monotonic() < self._leave_by:
                self._turned = time.monotonic()
                if self._turned >= beat:
                    send(self._heartbeat if self._leave_by is None else wire.Goodbye())
                    beat = time.monotonic() + HEARTBEAT_SECONDS
                if link.readable(socket, beat - time.monotonic()):
                    body, arrays = wire.decode(link.receive(socket))
                    if isinstance(body, wire.Goodbye):
                        socket.linger = 500  # for the last result
                        return
                    if isinstance(body, wire.Job):
                        started = time.monotonic()
                        send(*self._work(body.job, arrays))
                        self._recent.append((started, time.monotonic(), body.backlog))
                        while self._recent and self._recent[0][1] < started - LOAD_SECONDS:
                            self._recent.popleft()

    @property
    def healthy(self) -> bool:
        return self.is_alive() and time.monotonic() - self._turned < HUNG_SECONDS

    def load(self) -> dict[str, float]:
        """Over the last moments: the share of the time that it worked, and the frames held up meanwhile."""
        since = time.monotonic() - LOAD_SECONDS
        jobs = [(max(end - max(start, since), 0) / LOAD_SECONDS, held) for start, end, held in self._recent.copy()]
        return {
            "busy": float(sum(share for share, _ in jobs)),
            "backlog": float(sum(share * held for share, held in jobs)),
        }

    def drain(self) -> None:
        """Ask for no more work, finish what was already sent, and end."""
        self._leave_by = time.monotonic() + GOODBYE_SECONDS
        self.join(HUNG_SECONDS)

    def _work(self, job: int, arrays: Arrays) -> tuple[wire.Result, Arrays]:
        started = time.perf_counter()
        try:
            given = self._stage(arrays)
        except Exception as error:  # one bad frame must not take the replica from the other drones
            if not isinstance(error, AutoFlyError):
                log.exception("%s failed", self.name)
            result = wire.Result(
                job=job,
                seconds=time.perf_counter() - started,
                failure="bad_input" if isinstance(error, InputError | WireError) else "stage_error",
                detail=str(error)[:500] if isinstance(error, AutoFlyError) else f"{self.name} failed; see its log",
            )
            return result, {}
        return wire.Result(job=job, seconds=time.perf_counter() - started), given
