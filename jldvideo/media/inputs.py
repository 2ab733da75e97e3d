"""Opening whatever a user passes."""

import os
from typing import Any

from jldvideo.media.arrays import ArraySource
from jldvideo.media.file import FileSource
from jldvideo.media.reel import Reel
from jldvideo.media.remote import Remote
from jldvideo.media.source import Source
from jldvideo.options import Options, Overrides

_MOST_DECODER_THREADS = 16  # FFmpeg's own ceiling for frame threads.


def cores(options: Options | None = None) -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (options and options.threads) or usable or 1


def open_source(given: Any, role: str, overrides: str, options: Options) -> Source:
    """`role` names frames in memory, which have no name of their own."""
    if isinstance(given, FileSource | Reel):
        return given
    if isinstance(given, str | os.PathLike | Remote):
        # One thread more than cores keeps them busy while a frame waits for the one that it refers to.
        threads = min(cores(options) + (cores(options) > 1), _MOST_DECODER_THREADS)
        return FileSource(
            given if isinstance(given, Remote) else os.fspath(given), Overrides.parse(overrides), options, threads
        )
    return ArraySource(f"<{role}>", given, Overrides.parse(overrides))
