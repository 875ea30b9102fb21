"""`autofly bench`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from autofly.engines import Runtime
from autofly_services.cli import common
from autofly_services.cli.common import CheckpointName, DepthName, DeviceName, EngineName, Json

LEASE_SECONDS = 30.0
"""A slow machine is to be timed, and not given up on."""


def bench(
    checkpoint: CheckpointName = "nano",
    depth: DepthName = None,
    device: DeviceName = "cpu",
    engine: EngineName = None,
    frames: Annotated[int | None, typer.Option(min=1, help="For each way: 200, or 20 with pretrained parts.")] = None,
    photo: Annotated[
        list[Path] | None, typer.Option(help="A picture to mix in with the rendered ones. May repeat.")
    ] = None,
    drones: Annotated[int, typer.Option(min=0, max=200, help="Then fly this many at 15 Hz through the services.")] = 10,
    seconds: Annotated[float, typer.Option(min=1, max=3600, help="For the drones.")] = 10.0,
    as_json: Json = False,
) -> None:
    """Time a checkpoint in plain PyTorch, on our engine, and through the services, side by side.

    Example: autofly bench --checkpoint nano
    """
    from autofly import images
    from autofly.checkpoint import Checkpoint

    opened, runtime = Checkpoint.open(checkpoint, depth).adapt_to_device(device), Runtime(device, engine)
    photographs = [images.read(file) for file in photo or ()]
    import psutil

    from autofly import loading
    from autofly.client import Client
    from autofly.engines.torch import precision
    from autofly.interface import BasePolicy
    from autofly.model.network import Network
    from autofly.policy import Policy
    from autofly.speed import fleet, floor, timing
    from autofly.speed.baselines import Baselines
    from autofly_services import stack

    about = {"checkpoint": opened.card().checkpoint, "engine": runtime.name(opened), "hardware": timing.hardware()}
    with ExitStack() as running:
        with common.status("Starting the services, and loading the checkpoint"):
            services = running.enter_context(stack.started(checkpoint, depth, runtime, lease=LEASE_SECONDS))
            dtype, words = precision(opened, runtime), opened.tokenizer()
            generator = Network.load(opened.generator, dtype) if opened.generator else None
            plain = Baselines(Network.load(opened, dtype), words, device, generator)
            if device == "cpu" and opened.has_graphs():
                plain.ways["graphs"] = loading.load(opened, Runtime(engine="onnx"))
            policies: dict[str, BasePolicy] = {way: Policy(opened, loaded=stages) for way, stages in plain.ways.items()}
            policies["tuned"], pictures = Policy(opened, runtime), timing.frames(photographs)
            services.wait()
        address = f"tcp://127.0.0.1:{services.ports['drones']}"
        clients = [running.enter_context(Client(address, timeout=LEASE_SECONDS)) for _ in range(drones + 1)]
        policies["served"], count = clients.pop(), frames or (20 if opened.config.large else 200)
        samples = common.counted(timing.interleaved(policies, pictures, count), "Frames", count * len(policies))
        summary = timing.summarise(samples)
        summary["floor"] = floor.measure(policies["cached"], plain.modules(), pictures[0])
        with common.status(f"Flying {drones} drones"):
            summary["fleet"] = fleet.fly(clients, pictures, seconds) if drones else None
        used = sum(child.memory_full_info().pss for child in psutil.Process().children(recursive=True))
        summary["services_mb"] = round(used / 1e6)
    if not as_json:
        latency, stages = summary.pop("latency_ms"), summary.pop("stage_ms")
        rows = (
            [way, *latency[way].values(), *(stages[way][name]["p50"] for name in stages["plain"])] for way in policies
        )
        common.table(["ms", *latency["plain"], *stages["plain"]], rows)
    common.result(summary | about, as_json)
