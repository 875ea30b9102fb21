"""One frame's round trip with no model work, through our transport, openpi's and Serve's handles.

From `tests`, after `pip install --no-deps openpi-client`: python -m support.transports
"""

import json
import threading
import time
from contextlib import ExitStack

import numpy as np

from autofly import Client, wire
from autofly.flow import FLOW, STAGES
from autofly.images import Camera
from autofly.processes import Child
from autofly.speed.percentiles import percentiles_ms
from autofly_services import cluster
from autofly_services.worker import Worker

SHAPES = {
    "nano": {"image": (144, 256, 3), "depth": (36, 64), "vision": (16, 51), "tokens": (32, 96)},
    "paper": {"image": (256, 256, 3), "depth": (64, 64), "vision": (256, 2176), "tokens": (512, 4096)},
}
TEXT, FRAMES = "fly to the red car", 300


def outputs(size, stage):
    fixed = {"action": np.zeros(4), "memory": np.zeros(21)}
    return {name: fixed[name] if name in fixed else np.ones(SHAPES[size][name], "f2") for name in FLOW[stage].gives}


def timed(call):
    seconds = []
    for _ in range(FRAMES + 20):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return percentiles_ms(seconds[20:])


def replica(size, stage, port):
    card = wire.Card(checkpoint=size, camera=Camera(*SHAPES[size]["image"][1::-1]), real_depth=False)
    given = outputs(size, stage)
    (worker := Worker(stage, lambda _: given, card, f"tcp://127.0.0.1:{port}")).start()
    yield
    worker.join()


def ours(size, image):
    with ExitStack() as stack:
        ports = stack.enter_context(Child("autofly_services.gateway.server:serve")).ready(60)
        for stage in STAGES:
            stack.enter_context(
                Child("support.transports:replica", size=size, stage=stage, port=ports["replicas"])
            ).ready(60)
        client = stack.enter_context(Client(f"tcp://127.0.0.1:{ports['drones']}"))
        return timed(lambda: client.act(image, TEXT))


def websocket_server():
    from openpi_client import msgpack_numpy
    from websockets.sync.server import serve

    def answer(socket):
        socket.send(msgpack_numpy.packb({}))
        for message in socket:
            msgpack_numpy.unpackb(message)
            socket.send(msgpack_numpy.packb({"actions": np.zeros(4)}))

    with serve(answer, "127.0.0.1", 0, compression=None, max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.socket.getsockname()[1]
        threading.Event().wait()


def openpi(_size, image):
    """Its protocol has one server, so nothing passes between stages."""
    from openpi_client.websocket_client_policy import WebsocketClientPolicy

    with Child("support.transports:websocket_server") as child:
        client = WebsocketClientPolicy("127.0.0.1", child.ready(60))
        return timed(lambda: client.infer({"image": image, "prompt": TEXT}))


def handles(size):
    with cluster.private(2):
        from ray import serve

        @serve.deployment(ray_actor_options={"num_cpus": 0.1}, logging_config={"enable_access_log": False})
        class Stage:
            def __init__(self, given):
                self.given = given

            async def __call__(self, *_):
                return self.given

        serve.start(proxy_location="Disabled")
        depth, vision, projector, decoder = (
            serve.run(Stage.bind(outputs(size, stage)), name=stage, route_prefix=None) for stage in STAGES
        )
        image = np.ones(SHAPES[size]["image"], np.uint8)
        yield timed(lambda: decoder.remote(projector.remote(depth.remote(image), vision.remote(image)), TEXT).result())


if __name__ == "__main__":
    for preset, shapes in SHAPES.items():
        figures = {way.__name__: way(preset, np.ones(shapes["image"], np.uint8)) for way in (ours, openpi)}
        with Child("support.transports:handles", grace=20, size=preset) as ray:
            print(json.dumps({preset: figures | {"serve handles": ray.ready(600)}}), flush=True)
