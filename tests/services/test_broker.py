import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly import images, observation, wire
from autofly.flow import FLOW, STAGES
from autofly_services.gateway.broker import Broker
from autofly_services.gateway.metrics import Metrics
from support.stand_ins import card

IMAGE = np.zeros((144, 256, 3), np.uint8)


class Bench:
    """A broker with a clock that the test moves, and replicas that answer when the test says."""

    def __init__(self):
        self.now, self.replies, self.jobs, self.gone, self.metrics = 0.0, [], {}, set(), Metrics()
        self.broker = Broker(self._to_drone, self._to_replica, self.metrics)
        self.join(*STAGES)

    def _to_drone(self, drone, body, arrays):
        self.replies.append((drone.decode(), body.ticket and body.ticket.frame, getattr(body, "reason", body.kind)))
        if isinstance(body, wire.Answer):
            assert arrays["action"][0] == body.ticket.frame
        return True

    def _to_replica(self, peer, body, arrays):
        if isinstance(body, wire.Job) and peer.decode() not in self.gone:
            assert peer.decode() not in self.jobs, "a replica has credit for one job"
            self.jobs[peer.decode()] = body.job, arrays
        return peer.decode() not in self.gone

    def say(self, name, body, arrays=None):
        self.broker.from_replica(name.encode(), body, arrays or {}, self.now)
        self.wait(0)

    def join(self, *names, served="first"):
        for name in names:
            self.say(name, wire.Heartbeat(stage=name.split("-")[0], card=card(served)))

    def send(self, drone, frame, served="first", **changes):
        arrays = observation.pack("go", None, None) | {"image": IMAGE + frame, "memory": np.zeros(0)} | changes
        request = wire.Request(ticket=wire.Ticket(client=drone, mission=1, frame=frame, captured=0), checkpoint=served)
        self.broker.from_drone(drone.encode(), request, arrays, self.now)
        self.wait(0)

    def finish(self, *names):
        """Each stage passes on its frame's number, and checks that its inputs are of one frame."""
        for name in names:
            (job, arrays), step = self.jobs.pop(name), FLOW[name.split("-")[0]]
            (frame,) = {int(arrays[key].flat[0]) for key in arrays if key in ("image", "depth", "vision", "tokens")}
            self.say(name, wire.Result(job=job, seconds=0.001), {key: np.full(1, frame, float) for key in step.gives})

    def finish_all(self):
        while self.jobs:
            self.finish(next(iter(self.jobs)))

    def wait(self, seconds):
        self.now += seconds
        self.broker.expire(self.now)
        self.broker.start(self.now)
        self.metrics.settle()


@pytest.fixture
def bench():
    return Bench()


def test_the_next_frame_is_encoded_while_one_is_decoded(bench):
    bench.send("a", 1)
    assert set(bench.jobs) == {"depth", "vision"}
    bench.finish("depth", "vision", "projector")
    bench.send("a", 2)
    assert set(bench.jobs) == {"decoder", "depth", "vision"}


def test_the_newest_frame_of_each_drone_is_admitted_in_turn(bench):
    for drone, frame in [("a", 1), ("a", 2), ("b", 3), ("a", 4), ("c", 5), ("a", 6)]:
        bench.send(drone, frame)
    bench.finish_all()
    assert bench.replies[:2] == [("a", 2, "superseded"), ("a", 4, "superseded")]
    assert bench.replies[2:] == [("a", 1, "answer"), ("a", 6, "answer"), ("b", 3, "answer"), ("c", 5, "answer")]
    assert bench.metrics.registry.get_sample_value("autofly_drops_total", {"reason": "superseded"}) == 2


def test_frames_do_not_pile_up_behind_a_slow_decoder(bench):
    for frame in (1, 2):
        bench.send("a", frame)
        bench.finish("depth", "vision", "projector")
    bench.send("a", 3)
    assert set(bench.jobs) == {"decoder"}


def test_a_replica_whose_lease_ran_out_gets_no_work_until_it_answers(bench):
    bench.join("depth-spare")
    bench.send("a", 1)
    bench.finish("vision")
    bench.wait(1.1)
    assert bench.replies == [("a", 1, "lease_expired")]
    bench.send("a", 2)
    bench.finish("depth", "depth-spare", "vision", "projector", "decoder")
    assert bench.replies[1:] == [("a", 2, "answer")]
    bench.join("depth")
    assert bench.metrics.registry.get_sample_value("autofly_replicas", {"stage": "depth"}) == 2


def test_a_replica_that_is_gone_costs_no_frame_when_there_is_another(bench):
    bench.join("decoder-spare")
    bench.gone.add("decoder")
    bench.send("a", 1)
    bench.finish_all()
    assert bench.replies == [("a", 1, "answer")]


def test_a_leaving_replica_finishes_its_job(bench):
    bench.send("a", 1)
    bench.say("depth", wire.Goodbye())
    bench.finish_all()
    bench.send("a", 2)
    assert bench.replies == [("a", 1, "answer"), ("a", 2, "not_ready")]


def test_admission_moves_to_a_new_checkpoint_only_when_it_is_whole(bench):
    bench.join("depth-new", "vision-new", "projector-new", served="second")
    bench.send("a", 1)
    bench.join("decoder-new", served="second")
    bench.finish(*STAGES)
    bench.send("a", 2)
    bench.send("a", 3, served="second")
    bench.finish(*(f"{stage}-new" for stage in STAGES))
    assert bench.replies == [("a", 1, "answer"), ("a", 2, "checkpoint_changed"), ("a", 3, "answer")]


@pytest.mark.parametrize(
    "changes",
    [
        {"image": IMAGE[:8]},
        {"image": IMAGE.astype(float)},
        {"memory": np.zeros(513)},
        {"jpeg": np.zeros(9, np.uint8)},
        {"jpeg": np.frombuffer(images.to_jpeg(IMAGE) + bytes(wire.MAX_PICTURE), np.uint8)},
        {"jpeg": np.frombuffer(images.to_jpeg(IMAGE[:8]), np.uint8)},
    ],
)
def test_a_bad_request_reaches_no_replica(bench, changes):
    bench.send("a", 1, **changes)
    assert (bench.replies, bench.jobs) == ([("a", 1, "bad_input")], {})


def test_a_superseded_jpeg_is_never_decoded(bench):
    bench.send("a", 1)
    bench.send("a", 2, jpeg=np.zeros(9, np.uint8))
    bench.send("a", 3, jpeg=np.frombuffer(images.to_jpeg(IMAGE + 3), np.uint8))
    bench.finish_all()
    assert bench.replies == [("a", 2, "superseded"), ("a", 1, "answer"), ("a", 3, "answer")]


NAMES = st.sampled_from([*STAGES, "decoder-spare", "depth-spare"])
EVENTS = st.tuples(
    st.sampled_from(["send", "send", "finish", "finish", "finish", "wait", "beat", "leave"]),
    NAMES,
    st.sampled_from("abc"),
)


@given(st.lists(EVENTS, min_size=30, max_size=150))
def test_whatever_happens_each_frame_gets_one_reply_and_its_own(events):
    bench, sent = Bench(), []
    for frame, (event, replica, drone) in enumerate(events):
        if event == "send":
            sent.append((drone, frame))
            bench.send(drone, frame)
        elif event == "finish" and bench.jobs:
            bench.finish(replica if replica in bench.jobs else next(iter(bench.jobs)))
        elif event == "beat" and replica not in bench.jobs:
            bench.join(replica)
        elif event == "leave":
            bench.say(replica, wire.Goodbye())
        elif event == "wait":
            bench.wait(0.4)
    for _ in range(5):
        bench.wait(1.1)
    assert sorted(reply[:2] for reply in bench.replies) == sorted(sent)


def test_a_pipelined_frame_gets_the_memory_of_the_frame_before_it(bench):
    bench.send("a", 1)
    bench.finish("depth", "vision", "projector")
    bench.send("a", 2)
    bench.send("b", 3)
    bench.finish("decoder", "depth", "vision", "projector")
    assert bench.jobs["decoder"][1]["memory"].tolist() == [1]
    bench.finish("decoder", "depth", "vision", "projector")
    assert bench.jobs["decoder"][1]["memory"].tolist() == []
