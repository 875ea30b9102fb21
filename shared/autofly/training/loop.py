"""The optimiser loop that every part is trained with. It saves as it goes, and goes on exactly from what it saved."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, InitProcessGroupKwargs
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from autofly.arrays import Arrays
from autofly.training import sharding
from autofly.training.muon import Muon

log = logging.getLogger(__name__)

Batch = dict[str, Tensor]
Losses = dict[str, Tensor]
Precision = Literal["fp32", "bf16"]
SAVE_SECONDS = 60
SAVING_SHARE = 0.1
"""Of the time, at most. A large model is saved less often."""


@dataclass(frozen=True)
class Schedule:
    """The rate warms up, holds, and falls to nothing over the last 60% of the steps."""

    steps: int
    rate: float
    depth_rate: float | None = None
    """The depth projector's, where it has its own."""
    muon: bool = True
    as_depth: tuple[str, ...] = ("depth_projector",)
    """In the names of the weights that learn at `depth_rate`."""

    def share(self, step: int) -> float:
        return min(step / min(100, self.steps / 10), 1.0, (self.steps - step + 1) / (0.6 * self.steps))


def engine(precision: Precision | None = None) -> Accelerator:
    """A GPU if there is one, and as many processes as the launcher started. By default, bf16 where it is native."""
    gpu = torch.cuda.is_available()
    native = torch.cuda.is_bf16_supported(False) if gpu else torch.cpu.get_capabilities().get("avx512_bf16", False)
    handlers = [
        DistributedDataParallelKwargs(find_unused_parameters=True),
        InitProcessGroupKwargs(None, timeout=timedelta(days=1)),  # they meet between long jobs
    ]
    half = precision == "bf16" or (precision is None and native)
    return Accelerator(cpu=not gpu, mixed_precision="bf16" if half else "no", kwargs_handlers=handlers)


def _optimisers(model: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    weights = {id(layer.weight) for layer in model.modules() if isinstance(layer, nn.Linear | nn.Conv2d)}
    groups: dict[tuple[bool, float], list[Tensor]] = defaultdict(list)
    for name, parameter in (named for named in model.named_parameters() if named[1].requires_grad):
        matrix = schedule.muon and id(parameter) in weights and min(parameter.flatten(1).shape) >= 24
        rate = (any(part in name for part in schedule.as_depth) and schedule.depth_rate) or schedule.rate
        groups[matrix, rate].append(parameter)
    return [
        Muon(group, rate, weight_decay=0.05) if matrix else torch.optim.AdamW(group, rate, (0.9, 0.98), weight_decay=0)
        for (matrix, rate), group in groups.items()
    ]


def _add(totals: dict[str, list[float]], losses: Losses, group: str) -> None:
    for name, loss in losses.items():
        totals[f"{group}/{name}"].append(loss.item())


def _restore(model: nn.Module, file: Path) -> dict[str, Any]:
    saved: dict[str, Any] = torch.load(file, "cpu", weights_only=True, mmap=True) if file.exists() else {"step": 0}
    if saved["step"]:
        model.load_state_dict(model.state_dict() | saved["model"])
    return saved


def _save(model: nn.Module, optimisers: list[torch.optim.Optimizer], step: int, file: Path, main: bool) -> None:
    frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
    weights = {name: value for name, value in model.state_dict().items() if name not in frozen}
    state = {"model": weights, "optimisers": [optimiser.state_dict() for optimiser in optimisers], "step": step}
    state = sharding.gathered(state, main)
    if main:
        torch.save(state, file.with_suffix(".part"))
        file.with_suffix(".part").replace(file)


def optimise(
    accelerator: Accelerator,
    model: nn.Module,
    batches_from: Callable[[int, int], Iterator[Arrays]],
    schedule: Schedule,
    file: Path,
    validation: Sequence[Arrays] = (),
    shard: bool = False,
) -> None:
    """Minimise the sum of the losses that `model` gives for a batch.

    `batches_from(step, rank)` yields a process's batches from that step on, the same however the step was reached.
    """
    saved, main = _restore(model, file), accelerator.is_main_process
    shard = shard and accelerator.num_processes > 1
    if saved["step"] < schedule.steps:
        # Accelerate moves a model only the first time that it prepares it.
        own = sharding.sharded(model, accelerator.device) if shard else model.to(accelerator.device)
        learner = own if shard else accelerator.prepare_model(model)
        optimisers = _optimisers(own, schedule)
        for optimiser, state in zip(optimisers, saved.get("optimisers", ()), strict=False):
            optimiser.load_state_dict(sharding.scattered(state, optimiser))

        def losses_of(module: nn.Module, batch: Arrays) -> Losses:
            with accelerator.autocast():
                placed = {key: torch.from_numpy(value).to(accelerator.device) for key, value in batch.items()}
                losses: Losses = module(placed)
            return losses

        recent: dict[str, list[float]] = defaultdict(list)
        save_at, steps = time.monotonic() + SAVE_SECONDS, range(saved["step"] + 1, schedule.steps + 1)
        for step, batch in zip(steps, batches_from(saved["step"], accelerator.process_index), strict=False):
            learner.train().zero_grad()
            losses = losses_of(learner, batch)
            accelerator.backward(torch.stack(list(losses.values())).sum())
            nn.utils.clip_grad_norm_(own.parameters(), 1.0)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * schedule.share(step)
                with accelerator.autocast():
                    optimiser.step()
            _add(recent, losses, "train")
            due = main and (step == schedule.steps or time.monotonic() > save_at)
            if accelerator.reduce(torch.tensor(int(due), device=accelerator.device)) if shard else due:
                started = time.monotonic()
                with torch.no_grad():
                    for held_out in validation:
                        _add(recent, losses_of(own.eval(), held_out), "validation")
                _save(own, optimisers, step, file, main)
                if main:
                    report(file.parent, file.stem, step, {name: fmean(values) for name, values in recent.items()})
                recent.clear()
                spent = time.monotonic() - started
                save_at = time.monotonic() + (SAVE_SECONDS and max(SAVE_SECONDS, spent / SAVING_SHARE))
        accelerator.wait_for_everyone()
        if shard:
            _restore(model, file)
        else:
            accelerator.unwrap_model(learner, keep_fp32_wrapper=False).zero_grad()
        accelerator.free_memory()
    model.cpu().eval()


def narrate() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("autofly").setLevel(logging.INFO)


def report(run: Path, name: str, step: int, values: dict[str, float]) -> None:
    """To the log, and to TensorBoard."""
    with SummaryWriter(run / "tensorboard" / name) as board:
        for tag, value in values.items():
            board.add_scalar(tag, value, step)
    lines: dict[str, str] = defaultdict(str)
    for tag, value in values.items():
        group, _, loss = tag.partition("/")
        lines[group] += f" {loss} {value:.3f}"
    for group, line in lines.items():
        log.info("%s, step %d, %s:%s", name, step, group, line)
