"""Real photographs with a named thing on one side. Their names and sides are model-labelled."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pygame
import skimage
from PIL import Image, ImageOps

from autofly import images

SAMPLES = Path(skimage.data_dir)
# A photograph of one thing, to be set beside another.
PORTRAITS = {
    "the astronaut": ("astronaut.png", (0, 0, 512, 512)),
    "the cat": ("chelsea.png", (60, 0, 400, 300)),
    "the cup of coffee": ("coffee.png", (90, 0, 490, 400)),
    "the rocket": ("rocket.jpg", (160, 80, 480, 427)),
    "the motorcycle": ("motorcycle_left.png", (80, 0, 720, 500)),
    "the man with the camera": ("camera.png", (0, 0, 512, 512)),
    "the coins": ("coins.png", (0, 0, 303, 303)),
}


# One photograph, the part of it that is used, what is on its left, and what is on its right.
SCENES = [
    (SAMPLES / "astronaut.png", (0, 0, 512, 288), "the flag", "the space shuttle"),
    (SAMPLES / "astronaut.png", (60, 0, 512, 254), "the woman", "the model rocket"),
    (SAMPLES / "astronaut.png", (0, 224, 512, 512), "the orange suit", "the helmet"),
    (SAMPLES / "motorcycle_left.png", None, "the bench", "the cardboard boxes"),
    (SAMPLES / "motorcycle_right.png", (0, 0, 741, 416), "the wooden bench", "the shelves"),
    (SAMPLES / "camera.png", (0, 40, 512, 328), "the man", "the tower"),
    (SAMPLES / "camera.png", (0, 224, 430, 466), "the black coat", "the tripod"),
    (SAMPLES / "coffee.png", (130, 60, 480, 340), "the cup", "the spoon"),
    (Path(pygame.__file__).parent / "docs/generated/_images/camera_rgb.jpg", None, "the brick wall", "the tree"),
    ("first-person/rot_l.jpg", (0, 144, 640, 504), "the ferns", "the trail"),
    ("first-person/rot_r.jpg", None, "the path", "the bushes"),
    ("first-person/frame_00131.jpg", (0, 0, 200, 112), "the road", "the bushes"),
]


def _part(file, box):
    return Image.fromarray(images.read(file)).crop(box)


def cases(data):
    """Each picture, what is on its left, and what is on its right."""
    for file, box, left, right in SCENES:
        yield np.array(_part(data / file, box)), left, right
    halves = {text: ImageOps.fit(_part(SAMPLES / name, box), (320, 360)) for text, (name, box) in PORTRAITS.items()}
    for left, right in combinations(halves, 2):
        yield np.hstack([halves[left], halves[right]]), left, right


def turns(policy, rgb, left, right):
    """The yaw rates for the left thing, for it in the mirror, and for the right thing, each positive where right."""
    for picture, text, side in ((rgb, left, -1), (rgb[:, ::-1], left, 1), (rgb, right, 1)):
        policy.reset()
        yield side * policy.act(picture, f"fly to {text}").yaw_rate
