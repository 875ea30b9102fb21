"""A folder of secrets: the CURVE keys of the gateway, the drones and the stages, and the tokens for HTTP."""

import json
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal

import zmq
from zmq.auth.thread import ThreadAuthenticator

from autofly.errors import InputError

SERVER = "server.key"
AUTHORISED = "authorised"
STAGES = "services/stages.key"
CONSOLE_TOKEN, METRICS_TOKEN = "services/console.token", "services/metrics.token"
RAY_TOKEN = "services/auth_token"
"""By the name that KubeRay looks for in a Secret."""
SHORTEST_TOKEN = 16

Door = Literal["drones", "replicas"]


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        maker = "autofly keys --services" if file.parent.name == "services" else "autofly keys"
        raise InputError(f"cannot read the key {file}: {error.strerror}; `{maker}` makes keys") from None


def read(file: Path, *names: str) -> list[bytes]:
    content = _content(file)
    with suppress(ValueError, KeyError, TypeError, AttributeError, zmq.ZMQError):
        stored = json.loads(content)
        found: list[bytes] = [stored[name].encode() for name in names]
        if all(len(key) == 40 and zmq.curve_public(key) for key in found):
            return found
    raise InputError(f"{file} is not a key of this kind from `autofly keys`: it needs {', '.join(names)}")


def read_token(file: Path) -> str:
    token = _content(file).decode("utf-8-sig", "replace").strip()
    if len(token) < SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{file} must hold at least {SHORTEST_TOKEN} ASCII characters and no spaces, as UTF-8")
    return token


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
        out.write(text)


def _write_keys(file: Path, **keys: bytes) -> None:
    _write(file, json.dumps({name: key.decode() for name, key in keys.items()}, indent=2))


def _make_client(folder: Path, file: Path) -> bytes:
    """Gives its public key. The server's own is made the first time."""
    if not (folder / SERVER).exists():
        public, secret = zmq.curve_keypair()
        _write_keys(folder / SERVER, public=public, secret=secret)
    public, secret = zmq.curve_keypair()
    _write_keys(file, server=read(folder / SERVER, "public")[0], public=public, secret=secret)
    return public


def has_drone(folder: Path, drone: str) -> bool:
    return (folder / f"{drone}.key").exists() or (folder / AUTHORISED / f"{drone}.public").exists()


def make_drone(folder: Path, drone: str) -> Path:
    """Authorise a new drone, and give the file to copy to it."""
    file = folder / f"{drone}.key"
    if not re.fullmatch(r"\w[\w-]*", drone) or file.name == SERVER:
        raise InputError(f"a drone's name is letters, digits and hyphens, and not 'server'; {drone!r} will not do")
    if has_drone(folder, drone):
        raise InputError(f"{drone} already has a key in {folder}; keys are never overwritten")
    _write_keys(folder / AUTHORISED / f"{drone}.public", public=_make_client(folder, file))
    return file


def make_services(folder: Path) -> None:
    """What the stages, the console, Prometheus and Ray need between machines. What is there already is kept."""
    if not (folder / STAGES).exists():
        _make_client(folder, folder / STAGES)
    for token in (CONSOLE_TOKEN, METRICS_TOKEN, RAY_TOKEN):
        if not (folder / token).exists():
            _write(folder / token, secrets.token_hex(32))


class Guard:
    """Lets only the folder's keys connect. It is read at each connection, so a change needs no restart.

    A drone's key does not open the replicas' port: there it could answer for the other drones.
    """

    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", folder: Path) -> None:
        self._folder, self._own = folder, read(folder / SERVER, "public", "secret")
        self._authenticator = ThreadAuthenticator(context)
        self._authenticator.start()

    def watch(self, socket: "zmq.Socket[bytes]", door: Door) -> None:
        """Call it before the socket is bound."""
        if door == "replicas":
            read(self._folder / STAGES, "public")
        socket.curve_publickey, socket.curve_secretkey = self._own
        socket.curve_server, socket.zap_domain = True, door.encode()
        self._authenticator.configure_curve_callback(door, self)

    def callback(self, domain: str, key: bytes) -> bool:
        for file in (self._folder / AUTHORISED).glob("*.public") if domain == "drones" else [self._folder / STAGES]:
            with suppress(InputError):  # one damaged file must not lock the other drones out
                if read(file, "public") == [key]:
                    return True
        return False

    def close(self) -> None:
        self._authenticator.stop()
