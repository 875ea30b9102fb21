"""Small flights and data sets, made without a simulator."""

import json
import math

import numpy as np

from autofly.data import writer
from autofly.data.flight import ACTION, STATE, About, Flight


def picture(step, size=(64, 48)):
    """Its green counts the steps, and its left half is red."""
    rgb = np.full((size[1], size[0], 3), (0, 20 + 5 * step % 200, 60), np.uint8)
    rgb[:, : size[0] // 2, 0] = 220
    return rgb


def arc(text="fly to the red car", frames=20, action=(1.5, 0.4, 0.3), state=True, size=(64, 48), source=""):
    """A climbing turn to the right."""
    forward, yaw_rate, climb = 1.5, 0.4, 0.3
    times = np.arange(frames) * 0.2
    headings, radius = yaw_rate * times, forward / yaw_rate
    path = [
        radius * np.sin(headings),
        radius * (1 - np.cos(headings)),
        2 + climb * times,
        0 * times,
        0 * times,
        headings,
    ]
    columns = {ACTION: np.tile(np.array(action, float), (frames, 1))} | (
        {STATE: np.column_stack(path)} if state else {}
    )
    return Flight(text, columns, lambda: (picture(i, size) for i in range(frames)), 5, math.pi / 2, About(source))


def write(folder, flights):
    with writer.writing(folder) as out:
        for flight in flights:
            out.add(writer.pack(flight))
    return folder


def episodes_in(folder):
    info = folder / "meta/info.json"
    return json.loads(info.read_bytes())["total_episodes"] if info.exists() else 0
