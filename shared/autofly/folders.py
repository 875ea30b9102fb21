"""Folders of long work, which can be interrupted at any moment and taken up again."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autofly.errors import InputError


def cache() -> Path:
    """For what can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "autofly"


def write(path: Path, content: bytes) -> None:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.part")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def json_lines(file: Path) -> tuple[list[Any], bytes]:
    """The rows of a file that is appended to, and a last line that was cut off. Raises ValueError."""
    *lines, cut = file.read_bytes().split(b"\n") if file.exists() else [b""]
    return [json.loads(line) for line in lines], cut


def write_json_lines(file: Path, rows: list[Any]) -> None:
    write(file, "".join(f"{json.dumps(row)}\n" for row in rows).encode())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another command is writing to {folder}") from None
        yield
    finally:
        os.close(descriptor)


def claim(folder: Path, name: str, settings: dict[str, Any]) -> None:
    """A folder holds the work of one set of settings and nothing else. They are kept in its file `name`."""
    file, text = folder / name, json.dumps(settings, indent=2, default=str)
    if file.exists():
        try:
            before, now = json.loads(file.read_bytes()), json.loads(text)
        except ValueError as error:
            raise InputError(f"{file} is corrupt: {error}") from None
        if changed := sorted(key for key in before.keys() | now.keys() if before.get(key) != now.get(key)):
            raise InputError(
                f"{folder} was begun with other settings ({', '.join(changed)}; see {file}); "
                "repeat them, or choose a new folder"
            )
    elif folder.is_file() or any(path.is_file() and path.suffix != ".part" for path in folder.rglob("*")):
        raise InputError(f"{folder} holds other things; choose a new folder")
    else:
        write(file, text.encode())
