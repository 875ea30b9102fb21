"""`autofly up`, its two halves `gateway` and `stages`, `sim` and `keys`."""

import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from autofly.engines import Runtime
from autofly.errors import InputError
from autofly_services.cli import common, dialog
from autofly_services.cli.common import CheckpointName, DepthName, DeviceName, EngineName, Seed, SuiteName

LOOPBACK = "127.0.0.1"
Port = Annotated[int, typer.Option(min=0, max=65535, help="For drones.")]
HttpPort = Annotated[int, typer.Option(min=0, max=65535, help="For the console, /metrics and /readyz.")]
Keys = Annotated[Path | None, typer.Option(help="The folder from `autofly keys`. Off loopback it is required.")]
Lease = Annotated[float, typer.Option(min=0.01, help="Seconds that a stage may take over one frame.")]
Config = Annotated[Path | None, typer.Option(help="A Serve config in place of the built-in one. Edits apply at once.")]


def _until_interrupted(check: Callable[[], None]) -> None:
    while True:
        check()
        time.sleep(0.5)


def up(
    checkpoint: CheckpointName = "nano",
    depth: DepthName = None,
    host: Annotated[str, typer.Option(help="The address that drones connect to.")] = LOOPBACK,
    port: Port = 5555,
    http_host: Annotated[str, typer.Option(help="The address of the console and /metrics.")] = LOOPBACK,
    http_port: HttpPort = 8800,
    keys: Keys = None,
    lease: Lease = 1.0,
    device: DeviceName = "cpu",
    engine: EngineName = None,
    config: Config = None,
    map: Annotated[Path | None, typer.Option(help="An overhead map, for the console's dialog page.")] = None,
    bounds: dialog.Bounds = None,
    perceiver: dialog.PerceiverName = "siglip",
    parser: dialog.ParserName = "rules",
    url: dialog.Url = None,
    model: dialog.Model = None,
    boxes: dialog.BoxesName = None,
    view: dialog.ViewSide = 400.0,
) -> None:
    """Run the gateway and the four stages until interrupted.

    Example: autofly up --checkpoint nano
    """
    planner = None
    if map:
        setup = dialog.setup_from(**locals() | {"map": map.resolve()})
        setup.navigator(setup.open_map())  # so that a mistake, or a download, comes before Ray starts
        planner = setup.model_dump(mode="json")
    from autofly_services import stack

    gateway = {"host": host, "port": port, "http_host": http_host, "http_port": http_port, "keys": keys, "lease": lease}
    with (
        suppress(KeyboardInterrupt),
        stack.started(checkpoint, depth, Runtime(device, engine), config, planner, **gateway) as services,
    ):
        with common.status("Starting four Ray Serve deployments"):
            services.wait()
        ports = services.ports
        print(f"Ready. Drones: tcp://{host}:{ports['drones']}  HTTP: http://{http_host}:{ports['http']}", flush=True)
        _until_interrupted(services.check)


def gateway(
    host: Annotated[str, typer.Option(help="The address of all three ports.")] = LOOPBACK,
    port: Port = 5555,
    replica_port: Annotated[int, typer.Option(min=0, max=65535, help="For the stages.")] = 5556,
    http_port: HttpPort = 8800,
    keys: Keys = None,
    lease: Lease = 1.0,
) -> None:
    """Run the gateway alone, for stages that run elsewhere.

    Example: autofly gateway --host 0.0.0.0 --keys keys
    """
    from autofly_services.gateway.server import serve

    with suppress(KeyboardInterrupt):
        for ports in serve(host, port, host, replica_port, host, http_port, str(keys) if keys else None, lease):
            print(f"Listening on {host}: " + ", ".join(f"{name} {port}" for name, port in ports.items()), flush=True)


def stages(
    gateway: Annotated[str, typer.Option(help="The gateway's port for the stages.")] = "tcp://127.0.0.1:5556",
    key: Annotated[Path | None, typer.Option(help="services/stages.key, for a gateway off loopback.")] = None,
    checkpoint: Annotated[
        str, typer.Option(envvar="AUTOFLY_CHECKPOINT", help="A preset, a folder or a Hugging Face id.")
    ] = "nano",
    depth: Annotated[
        str | None, typer.Option(envvar="AUTOFLY_DEPTH", help="Another depth generator's checkpoint.")
    ] = None,
    device: DeviceName = "cpu",
    engine: EngineName = None,
    config: Config = None,
) -> None:
    """Run the four stages alone, on a Ray cluster of their own.

    Example: autofly stages --gateway tcp://gateway:5556 --key keys/services/stages.key
    """
    from autofly_services import stack

    with (
        suppress(KeyboardInterrupt),
        stack.cluster(gateway, checkpoint, depth, Runtime(device, engine), key, config) as cluster,
    ):
        with common.status("Starting four Ray Serve deployments"):
            cluster.ready(stack.START_SECONDS)
        print(f"Ready, and working for {gateway}", flush=True)
        _until_interrupted(cluster.check)


def sim(
    host: Annotated[str, typer.Option(help="Whoever reaches it can fly it: AirSim's protocol has no keys.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535)] = common.AIRSIM_PORT,
    suite: SuiteName = "seen",
    seed: Seed = 0,
    episode: Annotated[int, typer.Option(min=0, help="Which of the suite's episodes to lay out.")] = 0,
    resolution: Annotated[str, typer.Option(help="The camera's.")] = "640x480",
    describe: Annotated[Path | None, typer.Option(help="Write the layout as a scene file, for --scene.")] = None,
    overhead: Annotated[Path | None, typer.Option(help="Write the layout as a GeoTIFF, for `autofly dialog`.")] = None,
) -> None:
    """Run the simulator until interrupted. It speaks AirSim's protocol.

    Example: autofly sim --suite village --seed 3
    """
    from autofly_services.simulator.server import serve

    if overhead:
        from autofly.dialog import embedded
        from autofly.world.overhead import HOME
        from autofly.world.seeds import Stream

        overhead = common.unused(overhead)
        embedded.write_map(common.venue(suite, None, None).episode(Stream.BENCHMARK, seed, episode).scene, overhead)
        print(f"The map: --map {shlex.quote(str(overhead))} --view {embedded.VIEW:g} --start {HOME[0]},{HOME[1]}")
    with suppress(KeyboardInterrupt):
        for ready in serve(port, suite, seed, episode, common.size(resolution), host):
            if describe and not (describe.exists() and describe.read_bytes() == ready["scene_file"].encode()):
                with describe.open("x", encoding="utf-8") as file:
                    file.write(ready["scene_file"])
            objects = ", ".join(sorted(ready["objects"]))
            where = "" if ready["port"] == common.AIRSIM_PORT else f" --airsim 127.0.0.1:{ready['port']}"
            print(f"Ready on {host}:{ready['port']}. In the {ready['scene']} scene: {objects}.")
            print(
                f"Try: autofly fly {shlex.quote(ready['instruction'])} --camera airsim --vehicle airsim{where}",
                flush=True,
            )


def keys(
    folder: Annotated[Path, typer.Argument(help="Made if it is not there. It stays on the server.")],
    drone: Annotated[str, typer.Option(help="The name of the drone to authorise.")] = "drone",
    services: Annotated[
        bool,
        typer.Option("--services", help="Also make the stages' key and the tokens. This makes only what is missing."),
    ] = False,
) -> None:
    """Make the keys that encrypt the link to a drone, and authorise that drone.

    Example: autofly keys keys --drone hawk
    """
    from autofly import keys

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the keys need a folder")
    if not (services and keys.has_drone(folder, drone)):
        file = keys.make_drone(folder, drone)
        print(f"On the server: autofly up --host 0.0.0.0 --keys {shlex.quote(str(folder))}")
        print(f"Move {file} to the drone, and add to `autofly fly` there: --server tcp://SERVER:5555 --key {file.name}")
    if services:
        keys.make_services(folder)
        print(f"The console: http://127.0.0.1:8800/#token={keys.read_token(folder / keys.CONSOLE_TOKEN)}")
