"""All else that users wait for, at a small and a large size, in seconds. From `tests`: python -m support.waits"""

import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from autofly.flight.log import FlightLog
from autofly.images import Camera
from autofly.world import episodes
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation
from autofly_services import stack
from support import maps
from support.commands import run

TEXT = "fly to the red car"
RECIPE = "{{init: nano, validation_episodes: 0, rounds: [{{episodes: 0, steps: {}, rate: 0.0002}}]}}"


def timed(name, call):
    started = time.perf_counter()
    call()
    print(f"{name}: {time.perf_counter() - started:.2f}", flush=True)


def command(*arguments):
    timed(" ".join(map(str, arguments)), lambda: run(*arguments, timeout=900).check_returncode())


def up():
    with stack.started("nano", None) as services:
        services.wait()


def render(worlds, camera):
    return [world.view(camera) for world in worlds for _ in range(10)]


def write_log(path, views, frames):
    with closing(FlightLog(path, TEXT, "policy")) as log:
        for frame in range(frames):
            log.add("/observation", frame / 15, frame=frame, mission=1, captured=frame / 15)
            log.add("/camera", frame / 15, frame=frame, rgb=views[frame % len(views)].rgb)
            time.sleep(0.01)  # a log drops what comes faster than it can write


def main():
    worlds = [Simulation(episodes.draw(episodes.SUITES["seen"], Stream.VALIDATION, 9, index)) for index in range(10)]
    views = render(worlds, Camera(640, 480))
    command("--help")
    for name, size in (("vga.jpg", (640, 480)), ("12-megapixels.jpg", (4000, 3000))):
        Image.fromarray(np.asarray(skimage.data.astronaut())).resize(size).save(name)
        command("act", name, TEXT, "--checkpoint", "nano")
        command("act", name, TEXT)
    timed("up, until ready", up)
    for camera in (Camera(256, 144), Camera(1280, 720)):
        timed(f"100 renderings at {camera.width}x{camera.height}", lambda camera=camera: render(worlds, camera))
    for count in (2, 16):
        command("collect", f"data-{count}", "--episodes", count)
        command("data", "check", f"data-{count}")
    for steps in (5, 105):
        Path(recipe := f"{steps}-steps.yaml").write_text(RECIPE.format(steps))
        command("train", "--out", f"run-{steps}", "--config", recipe, "--data", "data-2:1")
    for count in (2, 40):
        command("eval", "--episodes", count, "--seed", 9)
    for frames in (100, 2000):
        write_log(log := Path(f"{frames}-frames.mcap"), views, frames)
        command("replay", log, "--checkpoint", "nano")
    for pixels in (600, 10_000):
        ground = maps.write(Path(f"{pixels}-pixels.tif"), [], pixels=pixels, tiled=True)
        command("dialog", "go north to the barn", "--map", ground, "--start=48,11", "--heading=0", "--perceiver=none")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
