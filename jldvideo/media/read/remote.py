"""A file in an object store or on a web server, read in place through fsspec."""

import io
import time
from collections.abc import Callable
from functools import cached_property
from typing import IO, Any
from urllib.parse import unquote

lazy from fsspec.core import url_to_fs
lazy from fsspec.spec import AbstractBufferedFile

from jldvideo.errors import JldError
from jldvideo.urls import beside, is_web, redacted, scrubbed, split_user, web_scheme

BLOCK_BYTES = 8 * 2**20
AT_ONCE = 16  # Requests, where many small ones are needed.
_VERSION_KEYS = ("ETag", "etag", "md5Hash", "Content-MD5", "Last-Modified", "LastModified", "mtime", "updated")
_PAUSES_S = (0.2, 0.8, 2, 4)  # Between the tries of one request.
_LASTING = (FileNotFoundError, PermissionError, NotADirectoryError, ValueError, TypeError, ImportError)


class NoSuchFile(JldError):
    pass


class Remote:
    """Each request is tried again if its failure may pass. Errors name this file, and hold no credentials."""

    def __init__(self, url: str) -> None:
        """Makes no request."""
        self.name, self._url = redacted(url), url
        plain, user, password = split_user(url)
        # fsspec takes the user from the URL for web and SSH servers, but not for S3.
        login = {"key": user, "secret": password} if user and url.startswith("s3") else {}
        web = web_scheme(url)
        settings: dict[str, Any] = {web: {"retries": 0}} if web else login  # Its tries would multiply ours.
        self._files, self._path = self._request(lambda: url_to_fs(plain if login else url, **settings))
        self._files.invalidate_cache()

    def __str__(self) -> str:
        return self.name

    @cached_property
    def _info(self) -> dict[str, Any]:
        stated: dict[str, Any] = self._request(lambda: self._files.info(self._path))
        if stated["type"] != "file" or not stated.get("size"):
            raise JldError(f"{self.name}: is a folder, is empty, or has no known size")
        return stated

    @property
    def size(self) -> int:
        return int(self._info["size"])

    @property
    def version(self) -> list[str]:
        return [str(self._info[key]) for key in _VERSION_KEYS if key in self._info]

    def beside(self, address: str) -> Remote:
        """What an address in this playlist names. Credentials go with it, so it must not lead elsewhere."""
        if url := beside(self._url, address if is_web(self._url) else unquote(address.partition("?")[0])):
            return Remote(url)
        raise JldError(f"{self.name}: points to {redacted(address)}, on another server; only its own is read")

    def files_within(self) -> list[str] | None:
        """If this is a folder of an object store: all files in and below it, relative to it."""
        if is_web(self._url) or not self._request(lambda: self._files.isdir(self._path)):
            return None
        names = self._request(lambda: self._files.find(self._path))
        return [name.removeprefix(self._path.rstrip("/")).lstrip("/") for name in names]

    def open(self, block_bytes: int = BLOCK_BYTES) -> IO[bytes]:
        class Blocks(AbstractBufferedFile):
            def _fetch_range(_, start: int, end: int) -> bytes:
                return self.read(start, end - start)

        if self.size <= BLOCK_BYTES:
            return io.BytesIO(self._whole)
        return Blocks(self._files, self._path, "rb", block_bytes, size=self.size)

    def read(self, start: int, length: int) -> bytes:
        def attempt() -> bytes:
            with self._files.open(self._path, "rb", cache_type="none", size=self.size) as file:
                file.seek(start)
                data: bytes = file.read(length)
            if len(data) != length:
                raise ConnectionError(f"the transfer was cut at byte {start + len(data)} of {self.size}")
            return data

        length = min(length, self.size - start)
        return self._request(attempt) if length > 0 else b""

    @cached_property
    def _whole(self) -> bytes:
        return self.read(0, self.size)

    def _request[Value](self, attempt: Callable[[], Value]) -> Value:
        pauses_s = iter(_PAUSES_S)
        while True:
            try:
                return attempt()
            except Exception as error:  # Each store's client has errors of its own.
                # To fsspec, a web server that gives no answer has no such file.
                hidden = isinstance(error, FileNotFoundError) and self._url.startswith("http") and error.__cause__
                cause = hidden or error
                if not (_may_pass(cause) and (pause_s := next(pauses_s, 0))):
                    kind = NoSuchFile if _is_missing(cause) else JldError
                    raise kind(f"{self.name}: {scrubbed(_in_words(cause), self._url)}") from None
                time.sleep(pause_s)


def _may_pass(error: BaseException) -> bool:
    if isinstance(status := getattr(error, "status", None), int):
        return status in (408, 429) or status >= 500
    return not isinstance(error, _LASTING)


def _is_missing(error: BaseException) -> bool:
    return isinstance(error, FileNotFoundError) or getattr(error, "status", None) == 404


def _in_words(error: Any) -> str:
    status = getattr(error, "status", None)
    if _is_missing(error):
        return "no such file"
    if "range requests" in str(error):
        return f"its server does not serve ranges, which a file of over {BLOCK_BYTES >> 20} MiB needs"
    return f"its server answers with status {status}" if isinstance(status, int) else str(error) or type(error).__name__
