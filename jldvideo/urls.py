"""URLs, and keeping their credentials out of results and logs."""

import posixpath
import re
from urllib.parse import unquote, urljoin, urlsplit

# A password may hold a raw slash, as S3's do, and then runs to the @ whatever lies between. A port and a path are none.
_USER = re.compile(r"(?<=://)(?:[^/?#\s]*|(?:(?<=s3://)|(?<=s3a://)|(?![^/:]*:\d*[/?#]))[^/@\s:\[]*:[^@\s]*)@")
_QUERY = re.compile(r"(://[^\s?]*)\?([^\s'\"#]*)")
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


def is_web(url: str) -> bool:
    return re.match(r"(\w[\w+.-]+::)*https?://", url) is not None


def web_scheme(url: str) -> str | None:
    """Of the link in a chain of protocols that reaches a web server, as in `zip://a.mp4::https://host/a.zip`."""
    return found[1] if (found := re.search("(?:^|::)(https?)://", url)) else None


def split_fragment(url: str) -> tuple[str, str | None]:
    """In an object store, `#` may be part of a name, so there it counts only after a playlist's suffix."""
    _, end = found.span() if (found := _USER.search(url)) else (0, 0)
    mark = re.compile("#" if is_web(url) else r"\.(?:m3u8?|mpd)(?:::[^#]*)?#", re.IGNORECASE).search(url, end)
    return (url[: mark.end() - 1], url[mark.end() :]) if mark else (url, None)


def beside(url: str, address: str) -> str | None:
    """Where an address in the file at `url` leads, with that URL's credentials. None if that is another server."""
    parts = re.fullmatch(r"(?s)(.*?)([\w+.-]+)://(.*?)(::[\w+.-]+(?:://|::).*)?", url)
    assert parts
    before, scheme, rest, after = parts.groups("")
    user = found[0] if (found := _USER.match(f"{scheme}://{rest}", len(scheme) + 3)) else ""
    rest = rest.removeprefix(user)
    if is_web(f"{scheme}://"):
        base, target = urlsplit(f"{scheme}://{rest}"), urlsplit(urljoin(f"{scheme}://{rest}", address))
        if (target.scheme, target.netloc.lower()) != (base.scheme, base.netloc.lower()):
            return None
        # A token that is good for a whole folder comes with the first address alone.
        rest = target._replace(query=target.query or base.query, fragment="").geturl().partition("://")[2]
    else:
        bucket, _, key = ("", "", rest) if after else rest.partition("/")  # An archive has no bucket.
        if is_url(address):
            if not address.startswith(f"{scheme}://{bucket}/"):
                return None
            address = address.removeprefix(f"{scheme}://{bucket}")
        key = posixpath.normpath(posixpath.join("/", posixpath.dirname(key), address))
        rest = key.lstrip("/") if after else bucket + key
    return f"{before}{scheme}://{user}{rest}{after}"


def scrubbed(message: str, url: str) -> str:
    """A library's error may quote a URL's secrets apart from the URL."""
    _, user, password = split_user(url)
    query = [part.partition("=")[2] for part in url.partition("?")[2].partition("#")[0].split("&")]
    message = redacted(message)
    for secret in (user, password, *query, *map(unquote, query)):
        message = message.replace(secret, "***") if len(secret) > 3 else message
    return message
