"""`torch.compile` for a model's repeated blocks. They share one compilation, so depth adds nothing to start-up."""

import logging
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from autofly.errors import describe

log = logging.getLogger(__name__)

INDUCTOR_OPTIONS: dict[str, Any] = {
    "deterministic": True,  # autotuned reductions could round differently in each replica
    "compile_threads": 1,  # a block has few kernels, and a pool of workers would outlive the compilation
}


def compile_blocks(blocks: Iterable[nn.Module], device: str) -> None:
    """Compile `blocks` on their first call. If no kernel can be built for `device`, log a warning and leave them."""
    try:
        torch.compile(lambda value: value + 1, options=INDUCTOR_OPTIONS)(torch.zeros(2, device=device))
    except RuntimeError as error:
        log.warning("Running uncompiled: torch.compile needs a C compiler and Python's headers (%s)", describe(error))
        return
    for block in blocks:
        block.compile(options=INDUCTOR_OPTIONS)
