"""Holds what an autopilot received to the promises. Setpoints are pairs of a time and an action."""

from bisect import bisect
from itertools import pairwise

import numpy as np

from autofly.control import HOVER
from autofly.flight.authority import RESUME_SECONDS

DEADLINE = 0.5
TICKS = 0.15
"""The pilot sees a fault's start and its end up to a tick late, and then needs one to speed up."""


def ages(setpoints, log):
    """From its frame's capture to its arrival, of each setpoint that moves; and how many the log does not explain."""
    captured, sent = {}, []
    for topic, record in log:
        if topic == "/observation":
            captured[record["frame"]] = record["captured"]
        elif topic == "/command/supervised" and record.get("frame") in captured:
            rates = np.float32([record["forward"], record["yaw_rate"], record["climb"]]).tolist()
            sent.append((captured[record["frame"]] + record["age"], rates, captured[record["frame"]]))
    found, unexplained = [], 0
    for at, setpoint in setpoints:
        if setpoint != HOVER and at < sent[-1][0]:  # a full disk, or a kill, ends the log before the flight
            rates, last = [setpoint.forward, setpoint.yaw_rate, setpoint.climb], bisect(sent, (at,))
            frames = [taken for _, logged, taken in sent[max(last - 10, 0) : last] if logged == rates]
            found += [at - taken for taken in frames[-1:]]
            unexplained += not frames
    return found, unexplained


def longest_gap(times, start, end):
    marks = [max(at for at in times if at <= start), *(at for at in times if start < at < end), end]
    return max(after - before for before, after in pairwise(marks))


def moves(setpoints):
    return [at for at, setpoint in setpoints if setpoint != HOVER]


def hovered_after(setpoints, began, mended):
    """Seconds until the zeros began that lasted to the fault's end."""
    last = max(at for at in moves(setpoints) if at < mended)
    return next((at for at, _ in setpoints if at > last), np.inf) - began


def resumed_in_time(setpoints, began, end):
    return longest_gap(moves(setpoints), began, end) <= RESUME_SECONDS + TICKS
