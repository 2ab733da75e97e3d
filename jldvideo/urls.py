"""URLs, and keeping their credentials out of results and logs."""

import re
from urllib.parse import unquote

# A password may hold a raw slash, as S3's do, and then runs to the @ whatever lies between. A port and a path are none.
_USER = re.compile(r"(?<=://)(?:[^/?#\s]*|(?:(?<=s3://)|(?<=s3a://)|(?![^/:]*:\d*[/?#]))[^/@\s:\[]*:[^@\s]*)@")
_QUERY = re.compile(r"(://[^\s?]*)\?([^\s'\"]*)")
_SENSITIVE = re.compile(r"sig|token|key|secret|pass|credential|auth|policy|hmac", re.IGNORECASE)


def is_url(name: str) -> bool:
    """fsspec chains protocols with `::`, which a file's name may hold too."""
    return re.match(r"(\w[\w+.-]+::)*\w[\w+.-]+://", name) is not None


def redacted(text: str, *, any_query: bool = True) -> str:
    """Without the user and query of any URL in it. Other columns' links keep a query that looks harmless."""
    if "://" not in text:
        return text
    return _QUERY.sub(lambda url: url[1] if any_query or _SENSITIVE.search(url[2]) else url[0], _USER.sub("", text))


def split_user(url: str) -> tuple[str, str, str]:
    """The URL without its user and password, and those two."""
    found = _USER.search(url)
    if not found or ("/" in found[0] and not url.startswith("s3")):
        return url, "", ""
    user, _, password = found[0][:-1].partition(":")
    return url.replace(found[0], "", 1), unquote(user), unquote(password)


def scrubbed(message: str, url: str) -> str:
    """A library's error may quote a URL's secrets apart from the URL."""
    _, user, password = split_user(url)
    query = [part.partition("=")[2] for part in url.partition("?")[2].split("&")]
    message = redacted(message)
    for secret in (user, password, *query, *map(unquote, query)):
        message = message.replace(secret, "***") if len(secret) > 3 else message
    return message
