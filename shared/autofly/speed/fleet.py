"""Many drones at once, each sending frames at its own steady rate whatever comes back."""

import time
from collections.abc import Sequence
from typing import Any

from autofly import images
from autofly.arrays import Picture
from autofly.client import Client
from autofly.speed import timing
from autofly.speed.percentiles import percentiles_ms

RATE = 15
WARM_SECONDS = DRAIN_SECONDS = 1.0


def fly(drones: Sequence[Client], pictures: Sequence[Picture], seconds: float) -> dict[str, Any]:
    """Their frames are evenly staggered, and come resized, as they would from machines of their own.

    `least_share` is the worst served drone's answers, over the mean.
    """
    fitted = [images.fit(rgb, drone.card.camera) for drone in drones[:1] for rgb in pictures]
    for drone in drones:
        drone.check(timing.INSTRUCTION)
    pace, start, ages, answers = RATE * len(drones), time.monotonic(), [], dict.fromkeys(drones, 0)
    warm, count = round(WARM_SECONDS * pace), round(seconds * pace)
    heard, end = Client.watch(drones), start + (warm + count) / pace

    def listen(until: float) -> None:
        while True:
            for drone in heard(until - time.monotonic()):
                if (decision := drone.poll()) and start + warm / pace <= decision.captured < end:
                    ages.append(time.monotonic() - decision.captured)
                    answers[drone] += 1
            if time.monotonic() >= until:
                return

    for index in range(warm + count + warm):  # the load goes on around the frames that count
        # Asking a crowd's sockets after every frame would make these drones late, and their answers seem old.
        if (due := start + index / pace) > time.monotonic() or index % (len(drones) // 10 + 1) == 0:
            listen(due)
        rgb = fitted[index % len(fitted)]
        drones[index % len(drones)].submit(rgb, timing.INSTRUCTION, timing.GUIDANCE, captured=due)
    listen(time.monotonic() + DRAIN_SECONDS)
    return {
        "drones": len(drones),
        "actions_per_second": round(len(ages) / seconds, 1),
        "answered": round(100 * len(ages) / count, 1),
        "least_share": round(min(answers.values()) * len(drones) / max(len(ages), 1), 2),
        "age_ms": percentiles_ms(ages),
    }
