"""A file in an object store or on a web server, read in place through fsspec."""

from typing import IO

from jldvideo.errors import JldError
from jldvideo.urls import redacted, scrubbed, split_user

BLOCK_BYTES = 8 * 2**20
_VERSION_KEYS = ("ETag", "etag", "md5Hash", "Content-MD5", "Last-Modified", "LastModified", "mtime", "updated")


class Remote:
    def __init__(self, url: str) -> None:
        from fsspec.core import url_to_fs

        self.name = redacted(url)
        plain, user, password = split_user(url)
        try:
            # fsspec takes the user from the URL for web and SSH servers, but not for S3.
            settings = {"key": user, "secret": password} if user and url.startswith("s3") else {}
            self._files, self._path = url_to_fs(plain if settings else url, **settings)
            self._files.invalidate_cache()
            info = self._files.info(self._path)
        except FileNotFoundError:
            raise JldError(f"{self.name}: no such file, or it cannot be reached") from None
        except Exception as error:  # Each store's client has errors of its own.
            raise JldError(f"{self.name}: {scrubbed(str(error), url)}") from None
        if info["type"] != "file" or not info.get("size"):
            raise JldError(f"{self.name}: is a folder, is empty, or has no known size")
        self.size: int = info["size"]
        self.version = [str(info[key]) for key in _VERSION_KEYS if key in info]

    def open(self, block_bytes: int = BLOCK_BYTES) -> IO[bytes]:
        file: IO[bytes] = self._files.open(self._path, "rb", block_size=block_bytes)
        return file
