"""From what each pixel sees to its colour: texture, sun, shadow, sky, haze, then the sensor's blur and noise.

A row is painted in runs of pixels that see the same thing. The loops are in float32, have unsigned indices and keep
look-ups apart from arithmetic, so that they compile to whole vectors.
"""

import numpy as np

from autofly.arrays import Array, Floats, Picture
from autofly.world.look import Look
from autofly.world.raycast import GROUND, SKY, Lens
from autofly.world.solids import BOX, CONE, ELLIPSOID, jit
from autofly.world.textures import CLOUD, spot

f32, u32 = np.float32, np.uint32
SUN_DISTANCE = 1000.0
SHADOW_SIZE = 512
SHADOW_LENS = (SUN_DISTANCE * SHADOW_SIZE / 110, SHADOW_SIZE / 2, SHADOW_SIZE / 2)  # covers 110 m of ground
NORTH, EAST, UP, FROM_SUN, PATTERN, SUNWARD, SKYWARD, HAZE = range(3, 11)
"""The lines of a row's scratch array, after its three colours."""


@jit
def _unit(value: np.float32) -> np.float32:
    return min(max(value, f32(0)), f32(1))


@jit
def _locate(line: Floats, spots: Array, depth: Floats, eye: Floats, ray: Floats, step: Floats, sun: Floats) -> None:
    """The point that each pixel sees, and where that lies in the sun's view."""
    for axis in range(3):
        origin, first, change = eye[axis], ray[axis], step[axis]
        for i in range(u32(len(depth))):
            line[NORTH + axis, i] = origin + depth[i] * (first + f32(np.int32(i)) * change)
    (a, b, c), (d, e, f), (g, h, k) = sun[0], sun[1], sun[2]
    for i in range(u32(len(depth))):
        north, east, up = line[NORTH, i], line[EAST, i], line[UP, i]
        below = a * north + b * east + c * up + f32(SUN_DISTANCE)
        scale = f32(SHADOW_LENS[0]) / below
        u = f32(SHADOW_LENS[1]) + scale * (d * north + e * east + f * up)
        v = f32(SHADOW_LENS[2]) - scale * (g * north + h * east + k * up)
        mapped = (min(u, v) >= 0) & (max(u, v) < f32(SHADOW_SIZE))
        line[FROM_SUN, i] = below - f32(0.6) if mapped else f32(0)
        spots[2, i] = (np.int32(v) * np.int32(SHADOW_SIZE) + np.int32(u)) if mapped else np.int32(0)


@jit
def _ground(line: Floats, spots: Array, start: int, end: int, look: Look, texels: Floats, sunward: np.float32) -> None:
    scale, contrast = f32(1 / look.ground_repeat), f32(look.ground_contrast)
    for i in range(start, end):
        north, east = line[NORTH, i], line[EAST, i]
        spots[0, i] = spot(CLOUD, north * f32(1 / 40), east * f32(1 / 40))
        spots[1, i] = spot(look.ground_texture, north * scale, east * scale)
    for i in range(start, end):
        share = _unit(f32(0.5) + texels[spots[0, i]])
        for channel in range(3):
            plain = f32(look.ground[channel])
            line[channel, i] = plain + (f32(look.patches[channel]) - plain) * share
        line[PATTERN, i], line[SUNWARD, i], line[SKYWARD, i] = contrast * texels[spots[1, i]], sunward, 1


@jit
def _solid(line: Floats, start: int, end: int, solid: Array, texels: Floats, sun: Floats) -> None:
    kind, centre, half, axes = solid["kind"], solid["centre"], solid["half"], solid["axes"]
    north, east, up = f32(centre[0]), f32(centre[1]), f32(centre[2])
    xn, xe, xu = f32(axes[0, 0]), f32(axes[0, 1]), f32(axes[0, 2])
    yn, ye, yu = f32(axes[1, 0]), f32(axes[1, 1]), f32(axes[1, 2])
    zn, ze, zu = f32(axes[2, 0]), f32(axes[2, 1]), f32(axes[2, 2])
    per_x, per_y, per_z = f32(1) / f32(half[0]), f32(1) / f32(half[1]), f32(1) / f32(half[2])
    sn, se, su = -sun[0, 0], -sun[0, 1], -sun[0, 2]
    sun_x, sun_y, sun_z = xn * sn + xe * se + xu * su, yn * sn + ye * se + yu * su, zn * sn + ze * se + zu * su
    slope = f32(half[0] * half[0] / 4) * per_z if kind == CONE else f32(0)
    red, green, blue = f32(solid["colour"][0]), f32(solid["colour"][1]), f32(solid["colour"][2])
    texture, contrast, scale = int(solid["texture"]), f32(solid["contrast"]), f32(1) / f32(solid["repeat"])
    for i in range(start, end):
        n, e, h = line[NORTH, i] - north, line[EAST, i] - east, line[UP, i] - up
        x, y, z = xn * n + xe * e + xu * h, yn * n + ye * e + yu * h, zn * n + ze * e + zu * h
        a, b, c = x * per_x, y * per_y, z * per_z
        u, v = (y if abs(a) > abs(b) else x), z
        if kind == ELLIPSOID:
            nx, ny, nz = a * per_x, b * per_y, c * per_z
        elif abs(c) > f32(0.9995):
            nx, ny, nz, u, v = f32(0), f32(0), c, x, y
        elif kind == BOX:
            nx, ny, nz = (a, f32(0), f32(0)) if abs(a) > abs(b) else (f32(0), b, f32(0))
        else:
            nx, ny, nz = x, y, (f32(1) - c) * slope
        shorten = f32(1) / np.sqrt(nx * nx + ny * ny + nz * nz + f32(1e-12))
        line[0, i], line[1, i], line[2, i] = red, green, blue
        line[PATTERN, i] = contrast * texels[spot(texture, u * scale, v * scale)]
        line[SUNWARD, i] = (nx * sun_x + ny * sun_y + nz * sun_z) * shorten
        line[SKYWARD, i] = (nx * xu + ny * yu + nz * zu) * shorten


@jit
def _illuminate(line: Floats, spots: Array, depth: Floats, look: Look, shadows: Floats) -> None:
    """A row's light from its paint."""
    fading, visibility, count = f32(look.fading), f32(look.visibility), u32(len(depth))
    for i in range(count):
        haze, sunward = depth[i] / (depth[i] + visibility), line[SUNWARD, i]
        line[PATTERN, i] = (f32(1) + line[PATTERN, i] / (f32(1) + depth[i] * depth[i] * fading)) * (f32(1) - haze)
        line[SKYWARD, i] = f32(0.92) + f32(0.14) * line[SKYWARD, i] + f32(0.1) * sunward
        line[HAZE, i], line[SUNWARD, i] = haze, max(sunward, f32(0))
    for i in range(count if look.shadow else u32(0)):
        # The sun, looking at the scene, may have seen something else in front of this point.
        line[SUNWARD, i] *= f32(shadows[spots[2, i]] >= line[FROM_SUN, i])
    for channel in range(3):
        ambient, sunlight, far = f32(look.ambient[channel]), f32(look.sunlight[channel]), f32(look.horizon[channel])
        for i in range(count):
            light = ambient * line[SKYWARD, i] + sunlight * line[SUNWARD, i]
            line[channel, i] = line[channel, i] * line[PATTERN, i] * light + far * line[HAZE, i]


@jit
def _sky(
    line: Floats, spots: Array, start: int, end: int, look: Look, texels: Floats, ray: Floats, step: Floats
) -> None:
    n, e, h, dn, de, dh = ray[0], ray[1], ray[2], step[0], step[1], step[2]
    hills, clouds, wind = f32(look.hills), f32(look.clouds), f32(look.sun_azimuth)
    for i in range(start, end):
        column = f32(np.int32(i))
        north, east = n + column * dn, e + column * de
        level = f32(1) / np.sqrt(north * north + east * east + f32(1e-9))
        north, east, up = north * level, east * level, max((h + column * dh) * level, f32(0))
        reach = f32(0.15) / (up + f32(0.2))
        spots[0, i] = spot(CLOUD, north * f32(0.3), east * f32(0.3))
        spots[1, i], line[UP, i] = spot(CLOUD, north * reach + wind, east * reach), up
    for i in range(start, end):
        line[HAZE, i], line[PATTERN, i] = texels[spots[0, i]], texels[spots[1, i]]
    for channel in range(3):
        horizon, zenith, cloud = f32(look.horizon[channel]), f32(look.zenith[channel]), f32((0.93, 0.93, 0.95)[channel])
        hill = f32(look.patches[channel])
        hill += (horizon - hill) * _unit(f32(0.35 + 40 / look.visibility))
        for i in range(start, end):
            up = line[UP, i]
            clear = horizon + (zenith - horizon) * min(up * f32(2.2), f32(1))
            sky = clear + (cloud - clear) * _unit(line[PATTERN, i] * clouds * min(up * f32(6), f32(1)))
            line[channel, i] = hill if up < hills * f32(0.6) * (f32(1) + line[HAZE, i]) else sky


@jit
def shade(
    solids: Array,
    texels: Floats,
    look: Look,
    shadows: Floats,
    sun_axes: Floats,
    eye: Floats,
    axes: Floats,
    lens: Lens,
    depth: Floats,
    seen: Array,
) -> Floats:
    """The light that reaches each pixel, as RGB with 1 for white. `shadows` is the sun's depth map, flattened."""
    height, width = depth.shape
    light, line, spots = np.empty((height, width, 3), f32), np.zeros((HAZE + 1, width), f32), np.empty((3, width), u32)
    origin, sun, step, ray = eye.astype(f32), sun_axes.astype(f32), (axes[1] / lens[0]).astype(f32), np.empty(3, f32)
    ends = np.zeros(width + 1, u32)
    for row in range(height):
        for axis in range(3):
            aside = (0.5 - lens[1]) * axes[1, axis] + (lens[2] - row - 0.5) * axes[2, axis]
            ray[axis] = axes[0, axis] + aside / lens[0]
        _locate(line, spots, depth[row], origin, ray, step, sun)
        runs = 1
        for i in range(u32(1), u32(width)):
            if seen[row, i] != seen[row, i - u32(1)]:
                ends[runs], runs = i, runs + 1
        ends[runs] = width
        for run in range(runs):
            index = seen[row, ends[run]]
            if index == GROUND:
                _ground(line, spots, ends[run], ends[run + 1], look, texels, -sun[0, 2])
            elif index != SKY:
                _solid(line, ends[run], ends[run + 1], solids[index], texels, sun)
        _illuminate(line, spots, depth[row], look, shadows)
        for run in range(runs):
            if seen[row, ends[run]] == SKY:
                _sky(line, spots, ends[run], ends[run + 1], look, texels, ray, step)
        for i in range(u32(width)):
            light[row, i, 0], light[row, i, 1], light[row, i, 2] = line[0, i], line[1, i], line[2, i]
    return light


@jit
def expose(light: Floats, blur: float, noise: float, grain: Floats) -> Picture:
    """The sensor's picture. `blur` is each neighbour's share; `grain` holds a standard normal sample for each value."""
    height, width, _ = light.shape
    values = light.reshape(height, width * 3)
    picture = np.empty((height, width * 3), np.uint8)
    line = np.empty(width * 3 + 6, f32)
    side, middle, spread = f32(blur), f32(1 - 2 * blur), f32(noise)
    for row in range(height):
        above, here, below = values[max(row - 1, 0)], values[row], values[min(row + 1, height - 1)]
        for i in range(width * 3):
            line[i + 3] = (side * (above[i] + below[i]) + middle * here[i]) * f32(255)
        for i in range(3):
            line[i], line[width * 3 + 3 + i] = line[i + 3], line[width * 3 + i]
        samples = grain[row * width * 3 :]
        for i in range(width * 3):
            value = side * (line[i] + line[i + 6]) + middle * line[i + 3] + spread * samples[i]
            picture[row, i] = np.uint8(min(max(value, f32(0)), f32(255)))
    return picture.reshape(height, width, 3)
