"""A scene from straight above, with north up."""

import math

import numpy as np
from PIL import Image

from autofly.images import Camera
from autofly.world.renderer import Renderer
from autofly.world.scenes import HALF_SIZE, Scene
from autofly.world.solids import rotation

METRES = 2 * HALF_SIZE + 6
HEIGHT = 400.0
HOME = (47.641468, -122.140165, 122.0)
"""The latitude, longitude and height of every start, as in AirSim."""


def picture(scene: Scene, pixels: int) -> Image.Image:
    look = scene.look._replace(visibility=1e9, noise=0.0, blur=0.0, ground_contrast=0.0)
    camera = Camera(2 * pixels, 2 * pixels, 2 * math.atan(METRES / 2 / HEIGHT))
    renderer = Renderer(look, np.random.default_rng(0))
    view = renderer.render(scene.solids, np.array([0, 0, HEIGHT]), rotation(0.0, -math.pi / 2, 0.0), camera)
    return Image.fromarray(view.rgb).reduce(2)
