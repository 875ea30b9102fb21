"""Stages whose answers a test chooses, and a relay that can cut or slow a link."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np

from autofly import wire
from autofly.flow import FLOW
from autofly.images import Camera
from autofly_services.worker import Worker

CAMERA = Camera(256, 144)


def card(name="first", real_depth=True):
    return wire.Card(checkpoint=name, camera=CAMERA, real_depth=real_depth)


class Model:
    """Its pseudo-depth is the picture's red, and its action is `action`."""

    def __init__(self, action=(1.5, 0.25, 0.0, 0)):
        self.action, self.before = action, {}

    def stage(self, name):
        def run(arrays):
            self.before.get(name, lambda: None)()
            if name == "depth":
                return {"depth": (arrays["image"][2::4, 2::4, 0] / 255).astype(np.float16)}
            if name == "decoder":
                return {"action": np.array(self.action, float), "memory": np.append(arrays["memory"][-3:], 1.0)}
            return {FLOW[name].gives[0]: np.zeros(4, np.float16)}

        return run

    @contextmanager
    def replicas(self, port, served=None, stages=tuple(FLOW), key=None):
        address = f"tcp://127.0.0.1:{port}" if isinstance(port, int) else f"tcp://{port}"
        workers = [Worker(name, self.stage(name), served or card(), address, key) for name in stages]
        for worker in workers:
            worker.start()
        try:
            yield workers
        finally:
            draining = [threading.Thread(target=worker.drain) for worker in workers]
            for step in (threading.Thread.start, threading.Thread.join):
                for thread in draining:
                    step(thread)


class Relay:
    """Forwards a loopback port. While `cut` is set nothing passes and nothing closes, as when Wi-Fi fades."""

    def __init__(self, target, bytes_per_second=float("inf")):
        self._target, self._rate, self._listener = target, bytes_per_second, socket.create_server(("127.0.0.1", 0))
        self.port, self.cut, self.seen = self._listener.getsockname()[1], False, bytearray()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                with suppress(ConnectionError):
                    far = socket.create_connection(("127.0.0.1", self._target))
                    for pair in ((near, far), (far, near)):
                        pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        threading.Thread(target=self._pump, args=pair, daemon=True).start()
                    continue
                near.close()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 14):
                while self.cut:
                    time.sleep(0.01)
                time.sleep(len(data) / self._rate)
                self.seen += data[: max(0, (1 << 20) - len(self.seen))]
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()

    def close(self):
        self.cut = False
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
