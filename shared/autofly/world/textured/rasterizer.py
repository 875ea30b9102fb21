"""Draws textured triangles into the buffers that the ray caster has filled."""

import numpy as np

from autofly.arrays import Array, Floats, Picture
from autofly.world.raycast import NEAR, Lens
from autofly.world.solids import jit

MESH = -3
"""The solid index of a pixel that shows a mesh."""


@jit
def rasterize_mesh(
    corners: Floats,
    uvs: Floats,
    texture: Picture,
    position: Floats,
    axes: Floats,
    lens: Lens,
    depth: Floats,
    solid_indices: Array,
    colors: Picture,
) -> None:
    """Update `depth`, `solid_indices` and `colors` where the mesh is nearer to the camera at `position` than `depth`.

    A triangle that crosses the near plane is skipped.
    """
    focal, center_column, center_row = lens
    height, width = depth.shape
    projected = np.empty((3, 3))
    for triangle in range(len(corners)):
        for corner in range(3):
            north = corners[triangle, corner, 0] - position[0]
            east = corners[triangle, corner, 1] - position[1]
            up = corners[triangle, corner, 2] - position[2]
            for axis in range(3):
                projected[corner, axis] = axes[axis, 0] * north + axes[axis, 1] * east + axes[axis, 2] * up
        if min(projected[0, 0], projected[1, 0], projected[2, 0]) < NEAR:
            continue
        for corner in range(3):
            inverse_depth = 1 / projected[corner, 0]
            projected[corner, 0] = inverse_depth
            projected[corner, 1] = center_column - 0.5 + focal * projected[corner, 1] * inverse_depth
            projected[corner, 2] = center_row - 0.5 - focal * projected[corner, 2] * inverse_depth
        w0, x0, y0 = projected[0, 0], projected[0, 1], projected[0, 2]
        w1, x1, y1 = projected[1, 0], projected[1, 1], projected[1, 2]
        w2, x2, y2 = projected[2, 0], projected[2, 1], projected[2, 2]
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        if area == 0:
            continue
        first_column = max(int(np.ceil(min(x0, x1, x2))), 0)
        last_column = min(int(np.floor(max(x0, x1, x2))), width - 1)
        for row in range(max(int(np.ceil(min(y0, y1, y2))), 0), min(int(np.floor(max(y0, y1, y2))), height - 1) + 1):
            for column in range(first_column, last_column + 1):
                # Barycentric weights, each times its corner's inverse depth for perspective-correct interpolation.
                b1 = ((column - x0) * (y2 - y0) - (x2 - x0) * (row - y0)) / area
                b2 = ((x1 - x0) * (row - y0) - (column - x0) * (y1 - y0)) / area
                b0, b1, b2 = (1 - b1 - b2) * w0, b1 * w1, b2 * w2
                distance = 1 / (b0 + b1 + b2)
                if min(b0, b1, b2) < 0 or distance >= depth[row, column]:
                    continue
                u = (b0 * uvs[triangle, 0, 0] + b1 * uvs[triangle, 1, 0] + b2 * uvs[triangle, 2, 0]) * distance
                v = (b0 * uvs[triangle, 0, 1] + b1 * uvs[triangle, 1, 1] + b2 * uvs[triangle, 2, 1]) * distance
                texel_row = int(np.floor((1 - v) * texture.shape[0])) % texture.shape[0]
                texel_column = int(np.floor(u * texture.shape[1])) % texture.shape[1]
                depth[row, column] = distance
                solid_indices[row, column] = MESH
                for channel in range(3):
                    colors[row, column, channel] = texture[texel_row, texel_column, channel]
