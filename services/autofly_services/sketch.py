"""One decision as a picture: the frame with the target's place, the pseudo-depth, and the command."""

import math

from PIL import Image, ImageDraw, ImageFont

from autofly import images
from autofly.arrays import Picture
from autofly.control import Guidance
from autofly.interface import Decision

ZOOM, BAR = 2, 28
MARK = (255, 220, 40)


def draw(seen: Picture, decision: Decision, target: Guidance | None) -> Image.Image:
    """`seen` is the frame as the checkpoint got it."""
    camera, action, font = decision.card.camera, decision.action, ImageFont.load_default(15)
    width, height = camera.width * ZOOM, camera.height * ZOOM
    sheet = Image.new("RGB", (2 * width, height + BAR), (18, 20, 24))
    for left, panel in ((0, seen), (width, images.heat(decision.depth))):
        sheet.paste(Image.fromarray(panel).resize((width, height), Image.Resampling.BICUBIC), (left, 0))
    pen = ImageDraw.Draw(sheet)
    caption = f"{action.status.replace('_', ' ')}: forward {action.forward:.2f} m/s, "
    caption += f"yaw {action.yaw_rate:+.2f} rad/s, climb {action.climb:+.2f} m/s"
    if target:
        column = min(max(width / 2 + ZOOM * camera.focal * math.tan(target.bearing), 1), width - 2)
        pen.line((column, 0, column, height), MARK, 3)
        caption += f"; target at {target.distance:.0f} m"
    pen.text((6, height + 5), caption, font=font)
    return sheet
