"""Writing files whole or not at all, and never over an input."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock
lazy from platformdirs import user_data_path

from jldvideo.errors import JldError


def data_folder() -> Path:
    """Where the user's lenses and cached scores are kept."""
    return Path(os.environ.get("JLDVIDEO_HOME") or user_data_path("jldvideo"))


class Guard:
    """The files that a command reads, under whatever name or link. Each write and delete asks here first."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._inputs = {identity: path for path in inputs if (identity := _identity(path))}

    def holds(self, path: Path) -> bool:
        return _identity(path) in self._inputs

    def spare(self, path: Path) -> None:
        if known := self._inputs.get(_identity(path) or ()):
            alias = "" if known.absolute() == path.absolute() else f" ({known})"
            raise JldError(f"{path}: is also an input{alias}, and would be lost; write elsewhere, or copy it first")

    def admit(self, target: Path) -> None:
        """For an output that the user names. Call it before any long work."""
        if target.is_dir() or not target.parent.is_dir():
            raise JldError(f"{target}: cannot be written: name a file in a folder that exists")
        self.spare(target)
        self.clear_leftovers(target.parent)

    def clear_leftovers(self, folder: Path) -> None:
        """Remove the scratch files of killed runs. A living run holds the lock beside its own."""
        for path in list(folder.glob(".p*")):
            lock = folder / f".{path.name.split('.')[1]}.lock"
            with suppress(OSError):  # It is in use, or another user's.
                if _is_scratch(path) and not any(map(self.holds, [path, *path.rglob("*")])):
                    FileLock(lock).acquire(timeout=0).lock.release()
                    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
                    lock.unlink(missing_ok=True)


def _identity(path: Path) -> tuple[int, ...]:
    with suppress(OSError, ValueError):
        return (status := path.stat()).st_dev, status.st_ino
    return ()


def _is_scratch(path: Path) -> bool:
    """Also by the names that 0.2.0 gave them."""
    if re.fullmatch(r"\.probes-\w{8}", path.name):
        return all(re.fullmatch(r"(\.part-[0-9a-f]{8}|[0-9a-f]{24})\.mp4", each.name) for each in path.iterdir())
    letter = r"\w" if path.parent.name == ".probes" else "[0-9a-f]"
    return bool(re.fullmatch(rf"\.part-{letter}{{8}}(\.\w+)?", path.name))


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder that is removed when the block ends or, if the run is killed, by the next run."""
    path = parent / f".part-{secrets.token_hex(4)}"
    lock = path.with_suffix(".lock")
    try:
        with FileLock(lock):
            path.mkdir(mode=0o700)
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        lock.unlink(missing_ok=True)


def settle(scratch: Path, target: Path) -> None:
    """Rename a finished file, once it is on the disk."""
    with scratch.open("rb+") as written:
        os.fsync(written.fileno())
    scratch.replace(target)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` only if the block finishes."""
    try:
        with scratch_folder(target.parent) as folder:
            yield folder / f"new{target.suffix}"
            settle(folder / f"new{target.suffix}", target)
    except OSError as error:
        raise JldError(f"{target}: cannot be written: {error.strerror or error}") from error


def write_text(target: Path, text: str) -> None:
    with replacing(target) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
