"""Trains a new depth head from its recipe, and writes a checkpoint that flies behind it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from autofly import folders, pulled
from autofly.arrays import Arrays
from autofly.checkpoint import Checkpoint
from autofly.errors import InputError
from autofly.model import export, frozen
from autofly.model.config import ModelConfig
from autofly.model.depth_head import DepthHead
from autofly.model.network import Network
from autofly.model.sources import Source
from autofly.training import loop
from autofly.training.depth.optimization import optimize_head
from autofly.training.depth.synthetic_images import RenderJob, count_shards, render_shard
from autofly.training.recipe import DepthRecipe
from autofly.training.student import share_out
from autofly.world.textured.assets import list_asset_files


def save_with_head(source: Checkpoint, config: ModelConfig, head: DepthHead, output_directory: Path) -> Checkpoint:
    """Write a copy of `source` whose depth generator is `head`, which has not been validated on real images."""
    network = Network.load(source)
    network.config = config.model_copy(update={"depth_validation": None})
    network.depth = head
    return export.save(network, source.tokenizer(), output_directory, export.read_training_heads(source), graphs=True)


@dataclass(frozen=True)
class DepthTrainer:
    """A run in `run_directory`. Rendered images and the optimizer's state stay there, so that it can resume."""

    run_directory: Path
    recipe: DepthRecipe
    workers: int
    precision: loop.Precision | None = None

    def create_config(self, source: Checkpoint) -> ModelConfig:
        """Return the config of `source` with the recipe's depth head in place of its generator."""
        if not source.config.grounding:
            raise InputError(f"init must be small or a checkpoint trained from it, and {self.recipe.init} is neither")
        backbone = Source.of(self.recipe.depth_head.backbone)
        pinned = {"backbone": backbone.pinned, "backbone_width": backbone.config().hidden_size}
        changes = {
            "depth_head": self.recipe.depth_head.model_copy(update=pinned),
            "grounding": source.config.grounding.model_copy(update={"depth": None}),
            "depth_domain": "embedded simulator",
        }
        return source.config.model_copy(update=changes)

    def _render_images(self, accelerator: Accelerator, config: ModelConfig) -> Arrays:
        recipe = self.recipe
        shard_indices = range(count_shards(recipe.scaled(recipe.image_count)))
        paths = [self.run_directory / "images" / f"{index:05}.npz" for index in shard_indices]
        jobs = [RenderJob(config, recipe.assets, recipe.seed, index, path) for index, path in enumerate(paths)]
        share_out(accelerator, render_shard, jobs, self.workers, "Rendering shards of images")
        return {name: np.concatenate([np.load(path)[name] for path in paths]) for name in ("image", "inverse_depth")}

    def train_head(self, accelerator: Accelerator, config: ModelConfig) -> DepthHead:
        """Return the trained head that `config` describes."""
        assert config.depth_head
        recipe = self.recipe
        torch.set_num_threads(self.workers)
        torch.manual_seed(recipe.seed)
        head = DepthHead(config.camera, config.depth_head)
        optimize_head(
            accelerator,
            frozen.load(config, pulled.DEPTH_FEATURES, torch.float32),
            head,
            load_samples=lambda: self._render_images(accelerator, config),
            schedule=loop.Schedule(recipe.scaled(recipe.steps), recipe.learning_rate),
            batch_size=recipe.batch_size,
            seed=recipe.seed,
            state_path=self.run_directory / "depth-head.pt",
        )
        return head

    def train_checkpoint(self) -> Path:
        """Train or resume, and return the directory of the finished checkpoint."""
        source, accelerator = Checkpoint.open(self.recipe.init), loop.engine(self.precision)
        asset_names = [path.name for paths in list_asset_files(self.recipe.assets).values() for path in paths]
        config = self.create_config(source)
        with accelerator.main_process_first():
            inputs = {"start": source.card().checkpoint, "asset_files": asset_names}
            folders.claim(self.run_directory, "recipe.json", self.recipe.model_dump(mode="json") | inputs)
        checkpoint_directory = self.run_directory / "checkpoint"
        if not checkpoint_directory.exists():
            head = self.train_head(accelerator, config)
            if accelerator.is_main_process:
                save_with_head(source, config, head, checkpoint_directory)
        return checkpoint_directory
