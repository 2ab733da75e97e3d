"""Writing files whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jldvideo.errors import JldError


def data_folder() -> Path:
    """Where the user's lenses and cached scores are kept."""
    from platformdirs import user_data_path

    return Path(os.environ.get("JLDVIDEO_HOME") or user_data_path("jldvideo"))


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` only if the block finishes."""
    scratch = target.with_name(f".part-{secrets.token_hex(4)}{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise JldError(f"{target}: cannot be written: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with replacing(target) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def check_writable(target: Path, inputs: list[str]) -> None:
    """Refuse, before any long work, an output that has no folder or would replace an input."""
    if target.is_dir() or not target.parent.is_dir():
        raise JldError(f"{target}: cannot be written: name a file in a folder that exists")
    if target.exists() and any(Path(name).exists() and target.samefile(name) for name in inputs):
        raise JldError(f"{target}: is also an input, and would be overwritten")
