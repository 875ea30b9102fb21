"""The embedded perceiver: frozen SigLIP, whose pooling head is run on each 3x3 window of a tile's patches."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from rasterio.features import shapes
from shapely.geometry import Point, shape
from torch import Tensor
from torch.nn import functional
from transformers import AutoTokenizer, SiglipModel

from autofly.arrays import Array, Floats
from autofly.dialog.geo import View
from autofly.dialog.maps import Map
from autofly.dialog.perceiver import UNLIKELY, Candidate, Look, Perceiver
from autofly.images import Camera
from autofly.model.frozen import Pictures
from autofly.model.sources import Source

MODEL = "siglip-base"
PIXELS, PATCHES = 224, 14
CELLS = PATCHES - 2
"""On a tile's side: one for each whole window."""
TILE = 0.28
"""Of the main view."""
FRAMES = ("an aerial photo of {}.", "a satellite image of {}.")
BACKGROUND = (
    "trees", "a forest", "bare ground", "grass", "a road", "houses", "a building", "a parking lot", "a field",
    "shadows", "sand", "an empty grey area",
)  # fmt: skip
SURROUNDINGS = r",| (?:with|next to|near|by|beside|behind|past|beyond|in|on|at|between|opposite|across|surrounded)\b"
PEAKS = 4
SOFTENING = 2.0
"""Divides SigLIP's logits, which are too sure on pictures from above."""
EDGES = (0.3, 0.45, 0.6)
"""A thing ends where its heat has fallen by these shares of the way to the usual. Their boxes are averaged."""
USUAL_SIDE = 0.16
"""Of the main view. Heat tells a size only roughly, so each is drawn halfway to this."""
LEAST_EVIDENCE = -1.5


class Siglip(Perceiver):
    thorough = True

    def __init__(self, model: str = MODEL) -> None:
        source = Source.of(model)
        self._model: Any = source.model(SiglipModel, source.config())
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        with source.blamed():
            self._words = AutoTokenizer.from_pretrained(source.name, revision=source.revision)
        self._pictures = Pictures(Camera(PIXELS, PIXELS), source.input(), self._model.vision_model, neighbour=1.0)
        for module in (self._model, self._pictures):
            module.to(self._device).eval()
        self._seen, self._text = lru_cache(512)(self._see), lru_cache(256)(self._read)

    @torch.inference_mode()
    def _read(self, *phrases: str) -> Tensor:
        texts = [frame.format(phrase.lower()) for phrase in phrases for frame in FRAMES]
        ids = self._words(texts, padding="max_length", max_length=64, truncation=True, return_tensors="pt").input_ids
        pooled = functional.normalize(self._model.text_model(ids.to(self._device)).pooler_output, dim=1)
        return functional.normalize(pooled.view(len(phrases), len(FRAMES), -1).mean(1), dim=1)

    @torch.inference_mode()
    def _see(self, ground: Map, view: View) -> tuple[Tensor, Array] | None:
        """The embedding of each window, and which cells are on the map."""
        picture = ground.render(view, PIXELS)
        known = np.array(picture.getchannel("A").resize((PATCHES, PATCHES), Image.Resampling.BOX))[1:-1, 1:-1] > 127
        if not known.any():
            return None
        rgb = torch.from_numpy(np.array(picture.convert("RGB"))).to(self._device)
        return self._pictures(rgb[None])[0, 1:-1, 1:-1, 1].flatten(0, 1).half(), known

    @torch.inference_mode()
    def _odds(self, look: Look, view: View) -> Floats:
        """For each cell: the logarithm of the description's odds against ordinary ground."""
        if not (seen := self._seen(look.memory.ground, view)):
            return np.full((CELLS, CELLS), -np.inf)
        thing = re.split(SURROUNDINGS, look.description)[0]  # or the desert around a bush outweighs the bush
        wanted = functional.normalize(self._text(look.description, thing).mean(0, keepdim=True), dim=1)
        texts = torch.cat([wanted, self._text(*BACKGROUND)])
        logits = seen[0].float() @ texts.T * self._model.logit_scale.exp()
        odds = (logits[:, 0] - logits[:, 1:].logsumexp(1)).cpu().numpy()
        return np.where(seen[1], odds.reshape(CELLS, CELLS) / SOFTENING, -np.inf)

    def _heat(self, look: Look) -> tuple[View, Floats, Array]:
        """A north-up mosaic around the look, and its cells' points. Tiles keep to one lattice, and so serve again."""
        tile = TILE * look.view.side
        stride, reach = tile * CELLS / PATCHES, 4
        middle = stride * complex(round(look.view.centre.real / stride), round(look.view.centre.imag / stride))
        area, count = View(middle, (2 * reach + 1) * stride), (2 * reach + 1) * CELLS
        points = area.cells(count)
        wanted = np.any([view.holds(points) for view in (*look.memory.views, look.view)], 0)
        wanted &= look.prior(points) > UNLIKELY
        heat = np.full((count, count), -np.inf)
        for row, column in np.ndindex(2 * reach + 1, 2 * reach + 1):
            cells = np.s_[row * CELLS : (row + 1) * CELLS, column * CELLS : (column + 1) * CELLS]
            if wanted[cells].mean() > 0.05:
                centre = middle + stride * complex(reach - row, column - reach)
                heat[cells] = self._odds(look, View(complex(np.round(centre, 3)), tile))
        return area, heat, points

    def search(self, look: Look) -> list[Candidate]:
        area, heat, points = self._heat(look)
        prior = look.prior(points)
        prior[(prior <= UNLIKELY) | ~look.view.holds(points)] = -np.inf
        for square in look.memory.rejected:
            prior[square.holds(points)] = -np.inf
        usual = USUAL_SIDE * look.view.side
        blobs = _blobs(area, heat, prior)
        return [blob._replace(square=View(blob.square.centre, np.sqrt(blob.square.side * usual))) for blob in blobs]

    def confirm(self, look: Look, candidate: Candidate) -> Candidate | None:
        """A closer look, with the candidate in the middle of the picture."""
        square, least = candidate.square, look.memory.settings.least_side
        # Rounded, so that the same candidate of another search finds its picture in the cache.
        side = least * 1.5 ** max(1, round(np.log(1.8 * square.side / least) / np.log(1.5)))
        view = View(complex(np.round(square.centre / least * 5) * least / 5), side)
        area = View(view.centre, side * CELLS / PATCHES)
        central = -0.5 * (abs(area.cells(CELLS) - square.centre) / (0.5 * square.side)) ** 2
        closer = next(_blobs(area, self._odds(look, view), central), None)
        evidence = (candidate.evidence + closer.evidence) / 2 if closer else -np.inf
        return candidate._replace(evidence=evidence) if evidence > LEAST_EVIDENCE else None


def _blobs(area: View, heat: Floats, prior: Floats) -> Iterator[Candidate]:
    """The warm patches around the best peaks."""
    known = np.isfinite(heat)
    if not known.any():
        return
    usual = np.median(heat[known])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(np.where(known, heat, usual), 1, mode="edge"), (3, 3))
    smooth = (windows * np.outer([1, 2, 1], [1, 2, 1]) / 16).sum((2, 3))
    left = np.where(known, smooth + prior, -np.inf)
    for _ in range(PEAKS):
        row, column = np.unravel_index(left.argmax(), left.shape)
        if left[row, column] == -np.inf:
            return
        peak = smooth[row, column]
        boxes = [_extent(known & (smooth >= peak - edge * max(peak - usual, 0)), row, column) for edge in EDGES]
        west, north, east, south = box = np.mean(boxes, 0)
        left[int(north) : int(np.ceil(south)), int(west) : int(np.ceil(east))] = -np.inf
        yield Candidate(area.boxed(*box / len(heat)), float(peak))


def _extent(warm: Array, row: np.intp, column: np.intp) -> tuple[float, ...]:
    """The bounds of the patch that holds a cell."""
    outlines = (shape(outline) for outline, _ in shapes(warm.astype(np.uint8), warm))
    return next(one for one in outlines if one.contains(Point(column + 0.5, row + 0.5))).bounds
