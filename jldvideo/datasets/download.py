"""Fetching a large file so that an interrupted download goes on where it stopped."""

from pathlib import Path

lazy import fsspec
lazy from aiohttp import ClientError, ClientTimeout

from jldvideo.errors import JldError
from jldvideo.progress import OnProgress, Progress


def download(url: str, target: Path, on_progress: OnProgress) -> None:
    web = fsspec.filesystem("http", client_kwargs={"trust_env": True, "timeout": ClientTimeout(sock_read=60)})
    partial = target.with_name(f"{target.name}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        size = web.size(url)
        # With no block size it is one request, which a server without ranges can answer too.
        with partial.open("ab") as file, web.open(url, block_size=2**24 if file.tell() else 0, size=size) as source:
            source.seek(file.tell())
            while file.write(source.read(2**20)):
                on_progress(Progress(f"Downloading {target.name}, MB", file.tell() // 10**6, size and size // 10**6))
            if size not in (None, file.tell()):
                raise ValueError(f"it has {size} bytes, and {file.tell()} came")
    except (OSError, ValueError, ClientError) as error:
        cause = error.__cause__ if isinstance(error, FileNotFoundError) else error  # fsspec calls any refusal that.
        raise JldError(f"{url}: {cause}. Run again to go on, or delete {partial} to start afresh") from error
    partial.replace(target)
