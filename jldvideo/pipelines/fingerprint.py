"""Telling whether an input's content has changed, without reading it whole each time.

A local input is known by the SHA-256 of its bytes, so a copy keeps its scores. As in git, that is taken again only when
the input's status changes: its size, inode, times or sampled bytes. No program can set a file's ctime back.
"""

import hashlib
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from jldvideo.errors import JldError
from jldvideo.media.read.members import files_of, locate
from jldvideo.media.read.remote import BLOCK_BYTES, Remote
from jldvideo.media.read.renditions import Rendition, rendition_of
from jldvideo.progress import OnProgress, Progress, ignore
from jldvideo.store import key_of
from jldvideo.urls import redacted

_SAMPLES, _SAMPLE_BYTES = 16, 2**16
_REMOTE_SAMPLES = 3  # Each is a request.


@dataclass(frozen=True)
class Fingerprint:
    name: str  # Without credentials.
    status: str  # Cheap to take, and changes whenever the content may have.
    digest: str  # Of the content. For one local file, its SHA-256.


def fingerprint(
    name: str, known: Fingerprint | None = None, *, skim: bool = False, on_progress: OnProgress = ignore
) -> Fingerprint:
    """`known` spares the reading, if it still holds. With `skim`, the status stands for the content.

    Skimming a copy again costs less than reading it whole.
    """
    file, choice = locate(name)
    if isinstance(file, Remote):
        address, rendition = redacted(name, any_query=False), rendition_of(name)
        digest = _of_remote(rendition or file, address, on_progress)
        return Fingerprint(redacted(name), digest, digest)
    try:
        # One rendition of several is its own segments, so that no other is read for it, or has it scored again.
        segments = rendition.segments if choice is not None and (rendition := rendition_of(name)) else ()
        ranges = [[os.path.relpath(str(each.file), file.parent), each.start, each.size] for each in segments]
        files = list(dict.fromkeys(Path(str(each.file)) for each in segments)) or (
            files_of(name) if name != "-" else []
        )
        if not files:
            if name != "-":
                file.stat()
            raise JldError(f"{name}: is a folder, a pipe or a device, and not a file")
        status = key_of(_status(files), ranges) if ranges else _status(files)
        if skim:
            return Fingerprint(name, status, status)
        if known and known.status == status != known.digest:
            return Fingerprint(name, status, known.digest)
        digests = [file_digest(path, on_progress) for path in files]
    except OSError as error:
        raise JldError(f"{error.filename or name}: {error.strerror}") from error
    names: list[Any] = ranges or [path.name for path in files[1:]]
    return Fingerprint(name, status, key_of(digests, names) if names else digests[0])


def file_digest(path: Path, on_progress: OnProgress = ignore) -> str:
    with path.open("rb") as file:
        return _digest(file, range(0, path.stat().st_size, BLOCK_BYTES), BLOCK_BYTES, on_progress)


def _status(files: list[Path]) -> str:
    statuses = [path.stat() for path in files]
    # A second write within one tick of the file system's clock would leave the same ctime, so let that tick pass.
    changed_ns = max(status.st_ctime_ns for status in statuses)
    tick_s = 0.02 if changed_ns % 10**7 else 2
    if (age_s := abs(time.time() - changed_ns / 1e9)) < tick_s:
        time.sleep(tick_s - age_s)
    # The samples are for file systems that keep no ctime.
    step, samples = -(-len(files) // _SAMPLES), []
    for path, status in zip(files[::step], statuses[::step], strict=True):
        with path.open("rb", _SAMPLE_BYTES) as file:
            samples.append(_digest(file, _spread(status.st_size, max(_SAMPLES // len(files), 2)), _SAMPLE_BYTES))
    return key_of([(each.st_size, each.st_ino, each.st_mtime_ns, each.st_ctime_ns) for each in statuses], samples)


def _version(remote: Remote | Rendition) -> list[Any]:
    """Empty unless the server states one for every file."""
    if isinstance(remote, Remote):
        return remote.version
    stated = [(each.file.version, each.start, each.size) for each in remote.segments if isinstance(each.file, Remote)]
    return stated if all(version for version, *_ in stated) else []


def _of_remote(remote: Remote | Rendition, address: str, on_progress: OnProgress) -> str:
    """By the version that its server states, and samples. A small file, or one with no version, is read whole."""
    if remote.size <= BLOCK_BYTES or not (version := _version(remote)):
        with remote.open() as file:
            return _digest(file, range(0, remote.size, BLOCK_BYTES), BLOCK_BYTES, on_progress)
    with remote.open(_SAMPLE_BYTES) as file:
        samples = _digest(file, _spread(remote.size, _REMOTE_SAMPLES), _SAMPLE_BYTES)
    return key_of(address, remote.size, version, samples)


def _spread(size: int, count: int) -> list[int]:
    """Where `count` samples start, from the first byte to the last."""
    return sorted({max(size - _SAMPLE_BYTES, 0) * number // (count - 1) for number in range(count)})


def _digest(file: IO[bytes], starts: Iterable[int], length: int, on_progress: OnProgress = ignore) -> str:
    digest = hashlib.sha256()
    for start in starts:
        file.seek(start)
        digest.update(file.read(length))
        on_progress(Progress("Reading", start >> 20, None))
    return digest.hexdigest()
