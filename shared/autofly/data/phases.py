"""Finds where each episode's seeking begins, as the paper does: at Grounding DINO's first confident detection."""

import json
from collections.abc import Iterator
from typing import Any

import torch
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

from autofly import folders
from autofly.arrays import Picture
from autofly.data.dataset import PHASES, DataSet
from autofly.errors import CheckpointError, describe
from autofly.model import backbones


class Detector:
    def __init__(self, name: str) -> None:
        try:
            self._processor = AutoProcessor.from_pretrained(name)
        except (OSError, ValueError, ImportError) as error:
            raise CheckpointError(f"cannot load the detector {name}: {describe(error):.200}") from None
        self._model: Any = backbones.load(AutoModelForZeroShotObjectDetection, name)
        self._model.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    @torch.inference_mode()
    def confidence(self, rgb: Picture, query: str) -> float:
        """Of the best box. The model was trained on phrases in lower case that end with a full stop."""
        text = query.lower().replace("_", " ").strip(" .") + "."
        inputs = self._processor(images=rgb, text=text, truncation=True, return_tensors="pt").to(self._model.device)
        return float(self._model(**inputs).logits.sigmoid().max())


def label(data: DataSet, name: str, threshold: float) -> Iterator[int]:
    """Yields each episode's index when it is done. It asks for the target's name, or else for the whole instruction."""
    detector, file = Detector(name), data.folder / PHASES
    found: dict[str, Any] = {"detector": name, "threshold": threshold, "first_seen": {}}
    if all(data.phases.get(key) == found[key] for key in ("detector", "threshold")):
        found = data.phases
    firsts: dict[str, int] = found["first_seen"]
    for index, flight in enumerate(data):
        if str(index) not in firsts:
            query = flight.about.target or flight.instruction
            with data.blaming(index):
                hits = (
                    step for step, rgb in enumerate(flight.pictures()) if detector.confidence(rgb, query) > threshold
                )
                firsts[str(index)] = next(hits, len(flight))
            folders.write(file, json.dumps(found).encode())
        yield index
