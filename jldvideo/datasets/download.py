"""Fetching a large file so that an interrupted download goes on where it stopped."""

from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from jldvideo.errors import JldError
from jldvideo.progress import OnProgress, Progress

_PARTIAL_CONTENT, _RANGE_NOT_SATISFIABLE = 206, 416


def download(url: str, target: Path, on_progress: OnProgress) -> None:
    partial = target.with_name(f"{target.name}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    done = partial.stat().st_size if partial.exists() else 0
    try:
        with urlopen(Request(url, headers={"Range": f"bytes={done}-"} if done else {}), timeout=60) as response:
            done = done if response.status == _PARTIAL_CONTENT else 0
            total = done + int(length) if (length := response.headers["Content-Length"]) else None
            with partial.open("ab" if done else "wb") as file:
                while chunk := response.read(2**20):
                    done += file.write(chunk)
                    on_progress(Progress(f"Downloading {target.name}, MB", done // 10**6, total and total // 10**6))
        if total is not None and done != total:
            raise HTTPException(f"the connection closed after {done} of {total} bytes")
    except (OSError, HTTPException, ValueError) as error:
        whole = (
            isinstance(error, HTTPError)
            and error.code == _RANGE_NOT_SATISFIABLE
            and error.headers["Content-Range"] == f"bytes */{done}"
        )
        if not whole:
            raise JldError(f"{url}: {error}. Run again to go on from where it stopped") from error
    partial.replace(target)
