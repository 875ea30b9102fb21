"""From what a user chose to a navigator."""

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import PositiveFloat

from autofly.dialog.geo import Place
from autofly.dialog.maps import Map
from autofly.dialog.navigator import Navigator
from autofly.dialog.parse import Parser, by_rules
from autofly.dialog.perceiver import Perceiver
from autofly.dialog.settings import Boxes, Settings
from autofly.errors import InputError
from autofly.model.config import Frozen

if TYPE_CHECKING:
    from autofly.dialog.chat import Chat


class Setup(Frozen):
    map: Path | None = None
    bounds: tuple[Place, Place] | None = None
    perceiver: Literal["none", "siglip", "openai"] = "siglip"
    parser: Literal["rules", "llm"] = "rules"
    url: str | None = None
    model: str | None = None
    """The server's name for it; or for `siglip` without a server, other weights."""
    boxes: Boxes | None = None
    timeout: PositiveFloat = 120.0
    cache: Path | None = None
    settings: Settings = Settings()

    @cached_property
    def chat(self) -> "Chat":
        if not (self.url and self.model):
            raise InputError("a language model needs --url, such as http://127.0.0.1:8000/v1, and --model")
        from autofly.dialog.chat import Chat

        return Chat(self.url, self.model, self.timeout, self.cache)

    @property
    def tokens(self) -> dict[str, int]:
        return dict(self.chat.tokens) if self.perceiver == "openai" or self.parser == "llm" else {}

    def open_map(self) -> Map | None:
        return Map(self.map, self.bounds) if self.map else None

    def navigator(self, ground: Map | None) -> Navigator:
        parser: Parser = by_rules
        perceiver: Perceiver | None = None
        if self.parser == "llm":
            from autofly.dialog.llm_parser import by_model

            parser = partial(by_model, self.chat)
        if self.perceiver == "openai":
            from autofly.dialog.vlm import Vlm

            perceiver = Vlm(self.chat, self.boxes)
        elif self.perceiver == "siglip":
            from autofly.dialog.siglip import MODEL, Siglip

            perceiver = Siglip(MODEL if self.url else self.model or MODEL)
        return Navigator(ground, perceiver, parser, self.settings)
