"""A flight as an animated GIF: the camera, the pseudo-depth, and the path from above."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from autofly import images
from autofly.arrays import Picture
from autofly.control import Odometry
from autofly.interface import Decision
from autofly.world import overhead
from autofly.world.scenes import Scene

PANEL = images.Camera(320, 180)
BAR = 24
MAP = 2 * PANEL.height
PERIOD = 0.4
SPEED_UP = 3


@dataclass(frozen=True)
class Shot:
    rgb: Picture
    decision: Decision
    pose: Odometry
    """From the start."""


def save(path: Path, scene: Scene, instruction: str, shots: list[Shot]) -> None:
    def spot(north: float, east: float) -> tuple[float, float]:
        return PANEL.width + MAP * (0.5 + east / overhead.METRES), BAR + MAP * (0.5 - north / overhead.METRES)

    font, frames = ImageFont.load_default(14), []
    sheet = Image.new("RGB", (PANEL.width + MAP, BAR + MAP), (18, 20, 24))
    sheet.paste(overhead.picture(scene, MAP), (PANEL.width, BAR))
    ImageDraw.Draw(sheet).text((6, 4), f'"{instruction}"', font=font)
    ImageDraw.Draw(sheet).circle(spot(*scene.centres[0, :2]), 13, outline=(255, 255, 255), width=2)
    trail = [spot(shot.pose.north + scene.start[0], shot.pose.east + scene.start[1]) for shot in shots]
    for index, shot in enumerate(shots):
        frame, action = sheet.copy(), shot.decision.action
        depth = Image.fromarray(images.heat(shot.decision.depth))
        frame.paste(Image.fromarray(shot.rgb), (0, BAR))
        frame.paste(depth.resize((PANEL.width, PANEL.height), Image.Resampling.BICUBIC), (0, BAR + PANEL.height))
        draw = ImageDraw.Draw(frame)
        draw.line(trail[: index + 1], (255, 220, 40), 3, "curve")
        draw.circle(trail[index], 5, (255, 255, 255), (0, 0, 0))
        captions = {
            (6, BAR + 4): f"{action.status.replace('_', ' ')}, {action.forward:.1f} m/s",
            (6, BAR + PANEL.height + 4): "pseudo-depth",
        }
        for place, caption in captions.items():
            draw.text(place, caption, font=font, stroke_width=2, stroke_fill=(0, 0, 0))
        frames.append(frame)

    # One palette for all frames: what does not change is then stored once.
    sample = Image.fromarray(
        np.vstack([np.asarray(frame) for frame in frames[:: max(1, len(frames) // 8)] + frames[-1:]])
    )
    palette = sample.quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [1000 * PERIOD / SPEED_UP] * len(rest) + [2000]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=durations if rest else 2000, loop=0)
