"""Loads an asset directory: `textures/` and `panoramas/` hold images, `objects/` and `obstacles/` glTF meshes."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from autofly import images
from autofly.arrays import Array, Floats, Picture
from autofly.errors import InputError, describe
from autofly.world import textures

TEXTURE_SIZE = 512
MIPMAP_LEVEL_COUNT = 7
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
GAMMA = 2.2
FIRST_PHOTO_TEXTURE = textures.COUNT
"""Texture indices below this are the embedded world's procedural patterns."""


@dataclass(frozen=True)
class Mesh:
    """Textured triangles: `corners` is [triangles, 3, 3] in meters with z up, and `uvs` is [triangles, 3, 2]."""

    corners: Floats
    uvs: Floats
    texture: Picture


@dataclass(frozen=True)
class AssetLibrary:
    mipmaps: Floats
    """[textures, texels, 3]: all levels of each texture, largest first, in linear light divided by its mean color."""
    mean_colors: Floats
    """[textures, 3], gamma-encoded."""
    photo_count: int
    """The number of tiling photographs. They follow the procedural patterns, and precede the posters."""
    panoramas: tuple[Picture, ...]
    objects: tuple[Mesh, ...]
    obstacles: tuple[Mesh, ...]
    """Each mesh is centered on the origin, stands on z = 0, and has a longest side of 1."""


def _list_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    paths = sorted(path for path in directory.glob("[!.]*") if path.suffix.lower() in suffixes)
    if not paths:
        raise InputError(f"the asset directory {directory} has no {' or '.join(suffixes)} file")
    return paths


def list_asset_files(directory: Path) -> dict[str, list[Path]]:
    """Return the files in each subdirectory of the asset directory `directory`. None may be empty."""
    suffixes = {"textures": IMAGE_SUFFIXES, "panoramas": IMAGE_SUFFIXES, "objects": (".glb",), "obstacles": (".glb",)}
    return {name: _list_files(directory / name, suffixes[name]) for name in suffixes}


def _read_mesh(path: Path) -> Mesh:
    import trimesh

    try:
        source: Any = trimesh.load_mesh(path)
        texture = np.array(source.visual.material.baseColorTexture.convert("RGB"))
        uvs = source.visual.uv[source.faces]
    except Exception as error:  # trimesh has no error class of its own
        raise InputError(f"{path} is not a glTF mesh with a color texture: {describe(error):.200}") from None
    corners = source.triangles[..., [2, 0, 1]]  # glTF has y up
    lower, upper = corners.min((0, 1)), corners.max((0, 1))
    origin = np.append((lower + upper)[:2] / 2, lower[2])
    return Mesh(((corners - origin) / (upper - lower).max()).astype(np.float32), uvs.astype(np.float32), texture)


def _build_mipmaps(image: Picture) -> Array:
    source = Image.fromarray(image)
    sizes = [TEXTURE_SIZE >> level for level in range(MIPMAP_LEVEL_COUNT)]
    levels = [np.asarray(source.resize((size, size), Image.Resampling.BILINEAR)).reshape(-1, 3) for size in sizes]
    return np.asarray((np.concatenate(levels) / np.float32(255)) ** GAMMA)


def _crop_poster(panorama: Picture) -> Picture:
    """Return a square around the horizon of `panorama`, for posters and the views from windows."""
    height = len(panorama)
    return panorama[height // 4 : height * 5 // 8, : height * 3 // 8]


@lru_cache(1)
def load_assets(directory: Path) -> AssetLibrary:
    """Read every asset in `directory`."""
    paths = list_asset_files(directory)
    patterns = textures.atlas().reshape(textures.COUNT, textures.SIZE, textures.SIZE, 1).repeat(3, 3)
    photos = [images.read(path) for path in paths["textures"]]
    panoramas = tuple(images.read(path) for path in paths["panoramas"])
    sources = [*(140 + 100 * patterns).astype(np.uint8), *photos, *map(_crop_poster, panoramas)]
    mipmaps = np.stack([_build_mipmaps(source) for source in sources])
    mean_colors = mipmaps.mean(1, dtype=np.float64) + 1e-4
    return AssetLibrary(
        mipmaps=(mipmaps / mean_colors[:, None]).astype(np.float32),
        mean_colors=mean_colors ** (1 / GAMMA),
        photo_count=len(photos),
        panoramas=panoramas,
        objects=tuple(map(_read_mesh, paths["objects"])),
        obstacles=tuple(map(_read_mesh, paths["obstacles"])),
    )
