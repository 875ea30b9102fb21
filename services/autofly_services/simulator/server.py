"""The simulator's process: msgpack-RPC, which has no authentication, on loopback by default."""

import asyncio
import inspect
import signal
import socket
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

import msgpack

from autofly import link
from autofly.images import Camera
from autofly.world import episodes
from autofly.world.seeds import Stream
from autofly_services.simulator.api import Api

MAX_REQUEST = 1 << 20


async def _answer(api: Api, writer: asyncio.StreamWriter, call: int, method: str, arguments: list[Any]) -> None:
    """Errors read as rpclib's do, since clients tell AirSim's versions apart by them."""
    handler, error, result = api.calls.get(method), None, None
    if handler is None:
        error = f"rpclib: server could not find function '{method}' with argument count {len(arguments)}."
    elif (expected := len(inspect.signature(handler).parameters)) != len(arguments):
        error = (
            f"rpclib: client error C0002: Function '{method}' was called with an invalid number of arguments. "
            f"Expected: {expected}, got: {len(arguments)}"
        )
    else:
        try:
            result = handler(*arguments)
            result = await result if inspect.isawaitable(result) else result
        except Exception as failure:  # the caller's fault, whatever it is, and the caller's to hear of
            error, result = (
                f"rpclib: function '{method}' (called with {len(arguments)} arg(s)) threw an exception. {failure}",
                None,
            )
    if not writer.is_closing():
        writer.write(msgpack.packb([1, call, error, result]))


async def _converse(api: Api, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """A long call does not hold up the ones behind it. Anything that is not a request ends the connection."""
    writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    requests, running = msgpack.Unpacker(max_buffer_size=MAX_REQUEST), set()
    with closing(writer), suppress(OSError, ValueError, TypeError, msgpack.BufferFull, asyncio.CancelledError):
        while received := await reader.read(1 << 16):
            requests.feed(received)
            for _, call, method, arguments in requests:
                running.add(task := asyncio.create_task(_answer(api, writer, call, str(method), list(arguments))))
                task.add_done_callback(running.discard)
            await writer.drain()


async def _run(api: Api, listener: socket.socket) -> None:
    # Not `async with`, which waits for every client to hang up.
    with closing(await asyncio.start_server(partial(_converse, api), sock=listener)):
        clock = asyncio.create_task(api.run_clock())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, clock.cancel)
        with suppress(asyncio.CancelledError):
            await clock


def serve(
    port: int = 0,
    suite: str = "seen",
    seed: int = 0,
    episode: int = 0,
    size: tuple[int, int] = (640, 480),
    host: str = "127.0.0.1",
) -> Iterator[dict[str, Any]]:
    """Yields its port and the episode's mission once it listens, and then runs for ever."""
    draw = partial(episodes.draw, episodes.suite_named(suite), Stream.BENCHMARK, seed)
    api = Api(draw, episode, Camera(*size))  # first, so that an open port means ready
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise link.cannot_listen(host, port, error.errno) from None
    with listener:
        yield {"port": listener.getsockname()[1], "scene_file": api.scene_file().text(), **api.mission()}
        asyncio.run(_run(api, listener))
