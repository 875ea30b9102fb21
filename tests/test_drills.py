"""The fault drill's judges do find what they look for."""

import msgspec
import numpy as np
import pytest

from autofly import wire
from autofly.control import HOVER, Action
from drills import audit
from drills.link import Link
from support.commands import free_port
from support.stand_ins import card

MOVE = Action(0.3, 0.1, 0.0)
RECEIVED = Action(*np.float32([0.3, 0.1, 0]).tolist())


def test_a_setpoint_is_traced_to_its_frame_or_counted():
    log = [("/observation", {"frame": 1, "captured": 10.0})]
    log += [("/command/supervised", {"frame": 1, "age": age, **vars(MOVE)}) for age in (0.1, 0.7, 0.9)]
    ages, unexplained = audit.ages([(10.11, RECEIVED), (10.5, Action(2.0)), (10.71, RECEIVED), (10.8, HOVER)], log)
    assert (ages, unexplained) == (pytest.approx([0.11, 0.71]), 1)


@pytest.mark.parametrize(("flown", "took"), [("MMM-------", 0.3), ("MM----M---", 0.7), ("MMMMMMMMMM", np.inf)])
def test_a_hover_counts_from_the_last_movement(flown, took):
    setpoints = [(step / 10, MOVE if letter == "M" else HOVER) for step, letter in enumerate(flown)]
    assert audit.hovered_after(setpoints, 0.0, 1.0) == pytest.approx(took)


def test_a_gap_may_begin_before_the_fault_or_outlast_it():
    assert [audit.longest_gap(times, 1, 2) for times in ([0.25, 1.5, 1.75], [0.75, 1.25, 3])] == [1.25, 0.75]


@pytest.mark.parametrize(("client", "north", "foreign"), [("a", 1, 0), ("b", 1, 1), ("a", 2, 1)])
def test_an_answer_from_another_drones_pose_or_ticket_is_foreign(client, north, foreign):
    link, ticket = Link(free_port()), wire.Ticket(client="a", mission=1, frame=1, captured=0)
    link.audit(wire.Request(ticket=ticket, checkpoint=""), {"odometry": np.array([0, 1, 0, 2, 0])})
    answer = wire.Answer(msgspec.structs.replace(ticket, client=client), card("any"), {})
    link.audit(answer, {"memory": np.array([0, north, 0, 2, 0, 9])})
    link.close()
    assert link.foreign == foreign
