"""Per-pixel surface properties of a rendered view: normal, albedo and ambient occlusion."""

import math

import numpy as np

from autofly.arrays import Array, Floats
from autofly.world.solids import along, jit
from autofly.world.textured.assets import MIPMAP_LEVEL_COUNT, TEXTURE_SIZE

OCCLUSION_SAMPLE_COUNT = 10
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


@jit
def _subtract_points(points: Floats, row: int, column: int, other_row: int, other_column: int) -> tuple[float, ...]:
    return (
        points[other_row, other_column, 0] - points[row, column, 0],
        points[other_row, other_column, 1] - points[row, column, 1],
        points[other_row, other_column, 2] - points[row, column, 2],
    )


@jit
def _select_neighbor(depths: Floats, index: int) -> int:
    """Return the index beside `index` whose depth is closer, and so more likely on the same surface."""
    if index == 0 or index == len(depths) - 1:
        return 1 if index == 0 else index - 1
    return index - 1 if abs(depths[index - 1] - depths[index]) < abs(depths[index + 1] - depths[index]) else index + 1


@jit
def compute_normals(points: Floats, depth: Floats) -> Floats:
    """Return the unit normal that faces the camera for each pixel. `points` is relative to the camera."""
    normals = np.empty_like(points)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            ax, ay, az = _subtract_points(points, row, column, row, _select_neighbor(depth[row], column))
            bx, by, bz = _subtract_points(points, row, column, _select_neighbor(depth[:, column], row), column)
            x, y, z = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
            facing = x * points[row, column, 0] + y * points[row, column, 1] + z * points[row, column, 2]
            scale = (-1 if facing > 0 else 1) / (math.sqrt(x * x + y * y + z * z) + 1e-20)
            normals[row, column, 0], normals[row, column, 1], normals[row, column, 2] = x * scale, y * scale, z * scale
    return normals


@jit
def _sample_texture(mipmaps: Floats, u: float, v: float, footprint: float, color: Floats) -> None:
    """Write the bilinear sample at (`u`, `v`) to `color`. `footprint` is the pixel's size in texture repeats."""
    offset, size = 0, TEXTURE_SIZE
    for _ in range(MIPMAP_LEVEL_COUNT - 1):
        if footprint * size > 1.5:
            offset, size = offset + size * size, size // 2
    row, column = int(np.floor(v * size)), int(np.floor(u * size))
    down, right = v * size - row, u * size - column
    top, bottom = offset + (row & (size - 1)) * size, offset + ((row + 1) & (size - 1)) * size
    first, second = column & (size - 1), (column + 1) & (size - 1)
    for channel in range(3):
        upper = mipmaps[top + first, channel] * (1 - right) + mipmaps[top + second, channel] * right
        lower = mipmaps[bottom + first, channel] * (1 - right) + mipmaps[bottom + second, channel] * right
        color[channel] = upper * (1 - down) + lower * down


@jit
def texture_solids(
    solids: Array, mipmaps: Floats, indices: Array, position: Floats, points: Floats, normals: Floats, focal: float
) -> Floats:
    """Return the linear albedo of each pixel whose entry in `indices` is not negative.

    A solid's texture is projected along the axis of the solid that is closest to the surface normal.
    """
    albedo, color = np.zeros_like(points), np.empty(3, np.float32)
    for row in range(indices.shape[0]):
        for column in range(indices.shape[1]):
            if indices[row, column] < 0:
                continue
            solid = solids[indices[row, column]]
            px, py, pz = points[row, column, 0], points[row, column, 1], points[row, column, 2]
            nx, ny, nz = normals[row, column, 0], normals[row, column, 1], normals[row, column, 2]
            x = px + position[0] - solid["centre"][0]
            y = py + position[1] - solid["centre"][1]
            z = pz + position[2] - solid["centre"][2]
            along_x, along_y = abs(along(solid, 0, nx, ny, nz)), abs(along(solid, 1, nx, ny, nz))
            if abs(along(solid, 2, nx, ny, nz)) > max(along_x, along_y):
                u, v = along(solid, 0, x, y, z), along(solid, 1, x, y, z)
            else:
                u, v = along(solid, 1 if along_x > along_y else 0, x, y, z), -along(solid, 2, x, y, z)
            distance = math.sqrt(px * px + py * py + pz * pz)
            incidence = max(abs(px * nx + py * ny + pz * nz) / distance, 0.02)
            scale = 1 / solid["repeat"]
            footprint = scale * distance / (focal * math.sqrt(incidence))
            _sample_texture(mipmaps[solid["texture"]], u * scale + 0.5, v * scale + 0.5, footprint, color)
            for channel in range(3):
                modulation = max(1 + solid["contrast"] * (color[channel] - 1), 0.02)
                albedo[row, column, channel] = solid["colour"][channel] ** 2 * modulation
    return albedo


@jit
def compute_ambient_occlusion(points: Floats, normals: Floats, depth: Floats, focal: float, radius: float) -> Floats:
    """Return the fraction of each pixel's hemisphere that surfaces within about `radius` meters cover."""
    height, width = depth.shape
    occlusion = np.zeros_like(depth)
    # A spiral of offsets, rotated differently for each pixel of a 3 x 3 tile.
    offsets = np.empty((9, OCCLUSION_SAMPLE_COUNT, 2))
    for phase in range(9):
        for sample in range(OCCLUSION_SAMPLE_COUNT):
            angle = sample * GOLDEN_ANGLE + phase * math.tau / 9
            length = ((sample + (phase * 4 % 9 + 0.5) / 9) / OCCLUSION_SAMPLE_COUNT) ** 1.5
            offsets[phase, sample, 0], offsets[phase, sample, 1] = length * math.sin(angle), length * math.cos(angle)
    for row in range(height):
        for column in range(width):
            pixel_radius, phase, total = radius * focal / depth[row, column], row % 3 * 3 + column % 3, 0.0
            for sample in range(OCCLUSION_SAMPLE_COUNT):
                other_row = min(max(row + int(offsets[phase, sample, 0] * pixel_radius), 0), height - 1)
                other_column = min(max(column + int(offsets[phase, sample, 1] * pixel_radius), 0), width - 1)
                x, y, z = _subtract_points(points, row, column, other_row, other_column)
                squared_distance = x * x + y * y + z * z + 1e-8
                elevation = x * normals[row, column, 0] + y * normals[row, column, 1] + z * normals[row, column, 2]
                total += max(elevation / math.sqrt(squared_distance) - 0.1, 0) / (1 + squared_distance / radius**2)
            occlusion[row, column] = total / OCCLUSION_SAMPLE_COUNT
    return occlusion
