"""The four stages, each a function from arrays to arrays. Training, `Policy` and the services all run these.

What passes between stages is fp16 in every case, so a served action equals the in-process one bit for bit.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from tokenizers import Tokenizer

from autofly import observation
from autofly.arrays import Array, Arrays, Floats
from autofly.engines import Engine
from autofly.errors import CheckpointError
from autofly.flow import FLOW
from autofly.model.action_tokens import ActionTokenizer, Prediction
from autofly.model.config import ModelConfig
from autofly.model.depth_stage import DepthHeadStage
from autofly.model.memory import STATE_WIDTH, Situation
from autofly.model.prompt import KEPT_INSTRUCTIONS, Prompts
from autofly.model.seeking import Seeker

Stage = Callable[[Arrays], Arrays]


class Encoder:
    """`depth`, `vision` or `projector`: one network, and nothing around it."""

    def __init__(self, name: str, engine: Engine) -> None:
        needs, (self._gives,) = FLOW[name]
        self._needs = ("image",) if name == "vision" else needs
        self._engine = engine

    def __call__(self, arrays: Arrays) -> Arrays:
        return {self._gives: self._engine(**{name: arrays[name] for name in self._needs})[0].astype(np.float16)}


class Decoder:
    """The LLM and the de-tokenizer, with the mission's memory read before and written after."""

    def __init__(self, engine: Engine, config: ModelConfig, words: Tokenizer) -> None:
        self._engine, self._config, self._actions = engine, config, ActionTokenizer(config)
        self._prompts, self._prompt = Prompts(config, words), lru_cache(KEPT_INSTRUCTIONS)(self._read)

    def __call__(self, arrays: Arrays) -> Arrays:
        instruction, guidance, odometry = observation.unpack(arrays)
        situation = Situation.recall(self._config, arrays["memory"], guidance, odometry)
        prediction = situation.judged(self.predict(instruction, arrays["tokens"], situation, apply_rules=True))
        action, memory = situation.conclude(prediction)
        return {"action": observation.pack_action(action), "memory": memory}

    def _chosen(self, bins: Sequence[int] | None) -> Arrays:
        if self._config.switches.one_pass:
            return {}
        return {"chosen": np.array((bins or [0] * len(self._actions.slots))[:-1], np.int64)}

    def _read(self, instruction: str) -> Arrays:
        """The keys and values of all words but the last, which no picture changes."""
        words, config = self._prompts.encode(instruction), self._config
        self._prompts.validate_for_flight(instruction)
        if not config.keeps_instruction:
            return {"words": words}
        shapes = {"tokens": (config.tokens, config.llm.width), "state": (STATE_WIDTH,), "past": config.llm.past(0)}
        blank = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        return {"words": words[-1:], "past": self._engine(words=words[:-1], **blank, **self._chosen(None))[1]}

    def logits(self, instruction: str, tokens: Array, state: Floats, bins: Sequence[int] | None = None) -> Floats:
        """Of every slot. Token by token, each is given that the slots before it hold `bins`."""
        logits = self._engine(**self._prompt(instruction), tokens=tokens, state=state, **self._chosen(bins))[0]
        if not np.isfinite(logits).all():
            raise CheckpointError("the model gave values that are not finite")
        return logits

    def predict(self, instruction: str, tokens: Array, situation: Situation, apply_rules: bool = False) -> Prediction:
        """Token by token, the last action is a draft. Each pass settles it up to its first wrong token, and so ends
        where greedy decoding would. `apply_rules` turns on the config's `median_turn` and `mean_speed`."""
        state, one_pass = situation.state(), self._config.switches.one_pass
        bins = [] if one_pass else self._actions.draft(situation.memory._asdict())
        for _ in self._actions.slots:
            draft, logits = bins, self.logits(instruction, tokens, state, bins)
            bins = [self._actions.choose(slot, row) for slot, row in enumerate(logits)]
            if one_pass or bins[:-1] == draft[:-1]:
                break
        if apply_rules and self._config.median_turn and self._actions.decode(bins).sighting:
            bins = self._actions.with_median_turn(bins, logits)
        if apply_rules and self._config.mean_speed:
            bins = self._actions.limit_speed_to_mean(bins, logits)
        return self._actions.decode(bins)


def around(name: str, start: Callable[[str], Engine], config: ModelConfig, words: Tokenizer) -> Stage:
    """`start` gives the engine of a stage, or of one of its backbones."""
    if name == "depth" and config.depth_head:
        return DepthHeadStage(start)
    if name == "vision" and config.grounding:
        return Seeker(start, config, words)
    return Decoder(start(name), config, words) if name == "decoder" else Encoder(name, start(name))
