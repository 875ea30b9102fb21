"""Adds flight logs and RLDS records to a data set."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from autofly.data import logs, rlds, writer
from autofly.errors import InputError


def _is_log(path: Path) -> bool:
    return path.suffix.lower() == ".mcap"


def files_in(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        inside = sorted(file for file in path.rglob("*") if _is_log(file) or ".tfrecord" in file.name)
        if not (inside or path.is_file()):
            raise InputError(f"{path} holds no .mcap or .tfrecord files" if path.exists() else f"there is no {path}")
        files += inside or [path]
    return files


def add(
    folder: Path, files: Sequence[Path], flip_yaw: bool = False, flip_climb: bool = False
) -> Iterator[tuple[Path, int, int]]:
    """Yields each file, how many episodes it holds, and how many of them are new."""
    with writer.writing(folder, imported=True) as out:
        known = {source.partition(" ")[0]: source for source in out.sources}
        for file in files:
            found, before = 0, out.episodes
            try:
                for flight in logs.flights(file) if _is_log(file) else rlds.flights(file, flip_yaw, flip_climb):
                    source = flight.about.source
                    if (origin := source.partition(" ")[0]) not in known:
                        out.add(writer.pack(flight))
                    if known.setdefault(origin, source) != source:
                        raise InputError(f"{folder} already has it with other signs; choose a new folder")
                    found += 1
            except InputError as error:
                raise InputError(f"{file}, episode {found}: {error}") from None
            yield file, found, out.episodes - before
