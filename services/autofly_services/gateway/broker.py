"""Admission, queues and leases. It knows no sockets and no clock: messages and the time are handed to it."""

from bisect import insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from autofly import images, wire
from autofly.arrays import Arrays
from autofly.errors import InputError
from autofly.flow import ANSWER, FLOW, OBSERVATION, STAGES
from autofly_services.gateway.metrics import Metrics

LEASE_SECONDS = 1.0
SILENCE_SECONDS = 2.0
"""An idle replica that sends no heartbeat for this long is forgotten."""
NEEDS = {stage: set(step.needs) for stage, step in FLOW.items()}
ENTRY = [stage for stage, needs in NEEDS.items() if needs <= set(OBSERVATION)]

Send = Callable[[bytes, wire.Body, Arrays], bool]
"""Sends to a peer, and says whether the peer was there."""


@dataclass(eq=False)
class Frame:
    drone: bytes
    ticket: wire.Ticket
    pipeline: Pipeline
    arrays: Arrays
    arrived: float
    queued: dict[str, float] = field(default_factory=dict)
    """When each stage's inputs were all there."""
    seconds: dict[str, float] = field(default_factory=dict)
    dropped: bool = False


@dataclass(eq=False)
class Replica:
    peer: bytes
    stage: str
    pipeline: Pipeline
    deployed: float
    lane: int
    deadline: float
    """Of its lease while it has a job, and of its next heartbeat otherwise."""
    job: tuple[int, Frame] | None = None
    leaving: bool = False


@dataclass(eq=False)
class Pipeline:
    """The queues of one checkpoint. A frame never leaves the pipeline that it came to."""

    card: wire.Card
    queues: dict[str, deque[Frame]] = field(default_factory=lambda: {stage: deque() for stage in STAGES})
    replicas: dict[str, list[Replica]] = field(default_factory=lambda: {stage: [] for stage in STAGES})
    """In the order of their lanes."""

    def idle(self, stage: str) -> Replica | None:
        """One that has nothing to do comes before one that would make a batch."""
        for replica in self.replicas[stage]:
            if replica.job is None:
                return replica
        return None

    def count(self, stage: str) -> int:
        return sum(replica.lane == 0 for replica in self.replicas[stage])

    @property
    def deployed(self) -> float:
        return max(replica.deployed for replicas in self.replicas.values() for replica in replicas)

    @property
    def has_room(self) -> bool:
        """A frame is admitted only when it can start at once, and none is held up further on."""
        return all(map(self.idle, ENTRY)) and not any(self.queues.values())


class Broker:
    def __init__(
        self,
        to_drone: Send,
        to_replica: Send,
        metrics: Metrics,
        lease: float = LEASE_SECONDS,
        on_answer: Callable[[Frame, float], None] = lambda *_: None,
    ) -> None:
        self._on_answer = on_answer
        self._to_drone, self._to_replica, self._metrics, self._lease = to_drone, to_replica, metrics, lease
        self._pipelines: dict[str, Pipeline] = {}
        self._replicas: dict[bytes, Replica] = {}
        self._waiting: dict[bytes, Frame] = {}
        """Each drone's newest frame, in the order of their turns."""
        self._decided: dict[bytes, tuple[Frame, float]] = {}
        """Each drone's newest answered frame and when, for a moment. Only a cache: the client owns the memory."""
        self._jobs = count()
        self.active: Pipeline | None = None
        """The newest checkpoint that has all four stages."""

    def from_drone(self, drone: bytes, body: wire.Body, arrays: Arrays, now: float) -> None:
        if not isinstance(body, wire.Hello | wire.Request):
            self.refuse(drone, None, "bad_message", f"a drone may not send {body.kind!r}")
        elif self.active is None:
            ticket = body.ticket if isinstance(body, wire.Request) else None
            self.refuse(drone, ticket, "not_ready", "not every stage has a replica yet")
        elif isinstance(body, wire.Hello):
            self._to_drone(drone, self.active.card, {})
        elif body.checkpoint != self.active.card.checkpoint:
            self.refuse(drone, body.ticket, "checkpoint_changed")
        else:
            try:
                frame = Frame(drone, body.ticket, self.active, _observation(arrays, self.active.card.camera), now)
            except InputError as error:
                self.refuse(drone, body.ticket, "bad_input", str(error))
                return
            if older := self._waiting.get(drone):
                self._drop(older, "superseded")
            self._waiting[drone] = frame

    def from_replica(self, peer: bytes, body: wire.Body, arrays: Arrays, now: float) -> None:
        replica = self._replicas.get(peer)
        if isinstance(body, wire.Goodbye):
            self._to_replica(peer, body, {})
            if replica:
                self._retire(replica)
        elif isinstance(body, wire.Heartbeat) and replica is None:
            pipeline = self._pipelines.setdefault(body.card.checkpoint, Pipeline(body.card))
            self._replicas[peer] = Replica(peer, body.stage, pipeline, body.deployed, body.lane, now + SILENCE_SECONDS)
            insort(pipeline.replicas[body.stage], self._replicas[peer], key=lambda replica: replica.lane)
            self._recount()
        elif replica and replica.job is None:
            replica.deadline = now + SILENCE_SECONDS
        elif isinstance(body, wire.Result) and replica and replica.job and replica.job[0] == body.job:
            frame = replica.job[1]
            replica.job, replica.deadline = None, now + SILENCE_SECONDS
            self._finish(frame, replica.stage, body, arrays, now)
            if replica.leaving:
                self._retire(replica)

    def expire(self, now: float) -> None:
        """End what has run out of time."""
        for replica in [replica for replica in self._replicas.values() if now > replica.deadline]:
            # It gets no more work until it answers: its next heartbeat registers it again.
            if replica.job:
                self._drop(replica.job[1], "lease_expired", f"{replica.stage} took over {self._lease:g} s")
                replica.job = None
            self._retire(replica)
        self._decided = {drone: last for drone, last in self._decided.items() if now - last[1] < self._lease}
        for drone, frame in list(self._waiting.items()):
            if not all(frame.pipeline.replicas.values()):
                self._drop(self._waiting.pop(drone), "not_ready", "a stage has no replica")
            elif now - frame.arrived > self._lease:
                self._drop(self._waiting.pop(drone), "stale")

    def start(self, now: float) -> None:
        """Start all that can start."""
        for pipeline in list(self._pipelines.values()):
            self._dispatch(pipeline, now)
            while self._waiting and pipeline.has_room and (frame := self._next_for(pipeline)):
                self._admit(self._waiting.pop(frame.drone), now)

    def _next_for(self, pipeline: Pipeline) -> Frame | None:
        return next((frame for frame in self._waiting.values() if frame.pipeline is pipeline), None)

    def refuse(self, drone: bytes, ticket: wire.Ticket | None, reason: wire.Reason, detail: str = "") -> None:
        if ticket or reason == "bad_message":
            self._metrics.drops.labels(reason).inc()
        self._to_drone(drone, wire.Refusal(ticket=ticket, reason=reason, detail=detail[:500]), {})

    def _admit(self, frame: Frame, now: float) -> None:
        """A JPEG is decoded only now: under load, most frames are superseded."""
        if (jpeg := frame.arrays.pop("jpeg", None)) is not None:
            try:
                frame.arrays["image"] = images.from_jpeg(jpeg.tobytes(), frame.pipeline.card.camera)
            except InputError as error:
                self._drop(frame, "bad_input", str(error))
                return
        self._enqueue(frame, frame.arrived)
        self._dispatch(frame.pipeline, now)

    def _enqueue(self, frame: Frame, since: float) -> None:
        for stage, needs in NEEDS.items():
            if stage not in frame.queued and frame.arrays.keys() >= needs:
                frame.queued[stage] = since
                frame.pipeline.queues[stage].append(frame)

    def _dispatch(self, pipeline: Pipeline, now: float) -> None:
        for stage, queue in pipeline.queues.items():
            while queue and (replica := pipeline.idle(stage)):
                frame, job = queue[0], next(self._jobs)
                if "memory" in FLOW[stage].needs:
                    self._catch_up(frame)
                needs = {name: frame.arrays[name] for name in FLOW[stage].needs}
                # Frames wait for admission because of the slowest stage, which is one that this frame waited for.
                backlog = len(queue) - 1 + len(self._waiting) if frame.queued[stage] < now else 0
                if not self._to_replica(replica.peer, wire.Job(job=job, backlog=backlog), needs):
                    self._retire(replica)
                    continue
                replica.job, replica.deadline = (job, queue.popleft()), now + self._lease
                self._metrics.due.append((self._metrics.queue[stage], now - frame.queued[stage]))
            while queue and not pipeline.replicas[stage]:
                self._drop(queue[0], "not_ready", f"{stage} has no replica")

    def _catch_up(self, frame: Frame) -> None:
        """A pipelined frame left its drone before the last answer got there, and so carries an older memory."""
        last, _ = self._decided.get(frame.drone, (frame, 0.0))
        if (last.pipeline, last.ticket.mission) == (frame.pipeline, frame.ticket.mission):
            frame.arrays["memory"] = last.arrays["memory"]

    def _finish(self, frame: Frame, stage: str, result: wire.Result, arrays: Arrays, now: float) -> None:
        self._metrics.due.append((self._metrics.compute[stage], result.seconds))
        if result.failure or set(arrays) != set(FLOW[stage].gives):
            self._drop(frame, result.failure or "stage_error", result.detail)
        if frame.dropped:
            return
        frame.arrays |= arrays
        frame.seconds[stage] = result.seconds
        if len(frame.seconds) < len(STAGES):
            self._enqueue(frame, now)
            return
        self._decided[frame.drone] = frame, now
        answer = wire.Answer(ticket=frame.ticket, card=frame.pipeline.card, stage_seconds=frame.seconds)
        self._to_drone(frame.drone, answer, {name: frame.arrays[name] for name in ANSWER})
        self._metrics.due.append((self._metrics.latency, now - frame.arrived))
        self._on_answer(frame, now)

    def _drop(self, frame: Frame, reason: wire.Reason, detail: str = "") -> None:
        if not frame.dropped:
            frame.dropped = True
            for queue in frame.pipeline.queues.values():
                if frame in queue:
                    queue.remove(frame)
            self.refuse(frame.drone, frame.ticket, reason, detail)

    def _retire(self, replica: Replica) -> None:
        """Give it no more work. A job that it holds may still finish."""
        if replica.job is None:
            del self._replicas[replica.peer]
        if not replica.leaving:
            replica.leaving = True
            replica.pipeline.replicas[replica.stage].remove(replica)
        self._recount()

    def _recount(self) -> None:
        for digest, pipeline in list(self._pipelines.items()):
            in_use = any(replica.pipeline is pipeline for replica in self._replicas.values())
            if not in_use and not any(pipeline.queues.values()):
                del self._pipelines[digest]
        whole = [pipeline for pipeline in reversed(self._pipelines.values()) if all(pipeline.replicas.values())]
        self.active = max(whole, key=lambda pipeline: pipeline.deployed, default=None)
        for stage in STAGES:
            self._metrics.replicas.labels(stage).set(sum(one.count(stage) for one in self._pipelines.values()))


def _observation(arrays: Arrays, camera: images.Camera) -> Arrays:
    """A request's arrays, checked, and nothing else of it: a drone cannot stand in for a stage."""
    picture = "jpeg" if "jpeg" in arrays else "image"
    limits = {name: wire.MAX_SMALL_ARRAY for name in OBSERVATION if name != "image"} | {picture: wire.MAX_PICTURE}
    if missing := [name for name in limits if name not in arrays]:
        raise InputError(f"the request lacks {', '.join(missing)}")
    shape = camera.height, camera.width, 3
    if picture == "image" and (arrays[picture].shape != shape or arrays[picture].dtype != "u1"):
        raise InputError(f"the image must be uint8 of shape {camera.height}x{camera.width}x3")
    if large := [name for name, most in limits.items() if arrays[name].nbytes > most]:
        raise InputError(f"{large[0]} is over the limit of {limits[large[0]]} bytes")
    return {name: arrays[name] for name in limits}
