import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly.images import Camera
from autofly.world import planner, scenes
from autofly.world.look import random_look
from autofly.world.quadrotor import RADIUS
from autofly.world.renderer import Renderer, trace
from autofly.world.shading import SUN_DISTANCE
from autofly.world.solids import (
    BOX,
    CONE,
    CYLINDER,
    ELLIPSOID,
    Body,
    Paint,
    Part,
    assemble,
    distance,
    nearest,
    rotation,
)

RED = Paint((0.9, 0.05, 0.05))
CAMERA = Camera(64, 48)
ANGLES = st.floats(-math.pi, math.pi)


def view(solids, yaw=0.0, eye=(0.0, 0.0, 2.0)):
    rng = np.random.default_rng(0)
    return Renderer(random_look(rng, scenes.GRASS, False), rng).render(
        solids, np.array(eye), rotation(yaw, 0.0, 0.0), CAMERA
    )


@given(
    st.sampled_from([BOX, CYLINDER, ELLIPSOID, CONE]),
    st.floats(0.4, 1.5),
    st.floats(0.4, 2),
    ANGLES,
    ANGLES,
    st.floats(3, 6),
)
def test_what_is_seen_is_what_is_hit(kind, radius, height, pitch, yaw, ahead):
    solids = assemble([Body([Part(kind, (0, 0, 10), (radius, radius, height), RED, pitch=pitch)], ahead, 0, yaw)])
    seen = view(solids, eye=(0.0, 0.0, 10.0))
    rows, columns = np.mgrid[:48, :64]
    rays = np.dstack([np.ones((48, 64)), (columns - 31.5) / CAMERA.focal, (23.5 - rows) / CAMERA.focal])
    hit = seen.owners == 0
    assert hit.any()
    for ray, depth in zip(rays[hit][::7], seen.depth[hit][::7], strict=True):
        assert abs(distance(solids[0], *(ray * depth + (0, 0, 10)))) < 1e-3
        assert distance(solids[0], *(ray * (depth - 0.05) + (0, 0, 10))) > 0
    for ray in rays[~hit][::37]:
        assert all(distance(solids[0], *(ray * depth + (0, 0, 10))) > 0 for depth in np.linspace(1, 8, 30))


@given(st.sampled_from([BOX, CYLINDER, ELLIPSOID, CONE]), st.floats(0.04, 0.3), ANGLES)
def test_a_thin_solid_keeps_its_outline_from_as_far_as_the_sun(kind, radius, yaw):
    def outline(away):
        solids = assemble([Body([Part(kind, (0, 0, 10), (radius, radius, 2 * radius), RED)], away, 0, yaw)])
        lens = Camera(64, 64, 2 * math.atan(3 * radius / away))
        return trace(solids, np.array([0.0, 0, 10]), rotation(0.0, 0.0, 0.0), lens)[1] == 0

    near, far = outline(30.0), outline(SUN_DISTANCE)
    assert near.sum() > 300
    assert (near != far).sum() < 0.08 * near.sum()


def test_a_shadow_falls_away_from_the_sun(rng):
    look = random_look(rng, scenes.GRASS, False)._replace(
        sun_azimuth=math.pi / 2, sun_elevation=0.5, sunlight=(0.5,) * 3
    )
    solids = assemble([Body([Part(BOX, (0, 0, 2), (1, 0.2, 2), RED)], 5, 0, 0)])
    lit, shaded = (
        Renderer(look._replace(shadow=shadow, noise=0.0, blur=0.0), rng)
        .render(solids, np.array([0.0, 0, 2]), rotation(0.0, 0.0, 0.0), CAMERA)
        .rgb.sum(2, int)
        for shadow in (0.0, 1.0)
    )
    rows, columns = np.nonzero(shaded < lit - 20)
    assert len(rows) > 80
    assert rows.min() > 32
    assert columns.max() < 32


def test_east_is_right_of_north_and_yaw_is_clockwise():
    solids = assemble([Body([Part(BOX, (0, 0, 2), (0.5, 0.5, 0.5), RED)], 6, 3, 0)])
    assert np.nonzero(view(solids).owners == 0)[1].min() > 32
    turned = view(solids, yaw=math.atan2(3, 6))
    red, green, blue = turned.rgb[24, 32].tolist()
    assert turned.owners[24, 32] == 0
    assert red > 2 * max(green, blue)


def test_a_wall_that_reaches_behind_the_camera_is_drawn():
    seen = view(assemble([Body([Part(BOX, (0, 0, 2), (20, 0.2, 2), RED)], 0, 1.2, 0)]))
    assert seen.depth[24, 63] == pytest.approx(CAMERA.focal / 31.5)


@pytest.mark.parametrize(
    ("bottom", "top", "check"), [(0, 2.4, lambda z: z.max() > 2.7), (1.9, 6, lambda z: z.min() < 1.6)]
)
def test_the_shortest_path_climbs_or_dives_where_it_must(bottom, top, check):
    solids = assemble([Body([Part(BOX, (0, 0, (bottom + top) / 2), (0.2, 40, (top - bottom) / 2), RED)], 0, 0, 0)])
    path = planner.shortest_path(solids, np.array([-20.0, -7, 2]), np.array([20.0, 6, 2]), 5.0)
    assert check(path[:, 2])
    assert planner.length_of(path) == pytest.approx(math.hypot(40, 13) - 5, abs=0.7)
    for start, end in pairwise(path):
        assert min(nearest(solids, *point, 9.0)[0] for point in np.linspace(start, end, 400)) >= RADIUS


def test_the_ceiling_leaves_no_way_over_a_tall_wall():
    solids = assemble([Body([Part(BOX, (0, 0, 2.1), (0.2, 40, 2.1), RED)], 0, 0, 0)])
    assert planner.shortest_path(solids, np.array([-20.0, 0, 2]), np.array([20.0, 0, 2]), 5.0) is None
