import pytest

from jldvideo.urls import is_url, redacted, split_user


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://host:8080/titles/clip@2x.mp4", None),
        ("http://[::1]:8080/clip@2x.mp4", None),
        ("https://host/10:30@home.mp4", None),
        ("s3://bucket/a:b@2x.mp4", None),
        ("http://host:8080?owner=a@b", "http://host:8080"),
        ("http://me:pass@host:8080/clip@2x.mp4?token=1", "http://host:8080/clip@2x.mp4"),
        ("https://me@work.example:p@ss@host/a.mp4", "https://host/a.mp4"),
        ("https://me:pa/ss@host/a.mp4", "https://host/a.mp4"),
        ("s3://KEY:123/secret@bucket/clip@2x.mp4", "s3://bucket/clip@2x.mp4"),
        ("simplecache::s3://KEY:secret@bucket/a.mp4", "simplecache::s3://bucket/a.mp4"),
    ],
)
def test_only_credentials_are_removed(url, shown):
    assert is_url(url) and redacted(f"{url} failed") == f"{shown or url} failed"
    assert shown or split_user(url) == (url, "", "")


@pytest.mark.parametrize("name", ["take::2.mp4", "a/b::c.mp4", "C://videos/a.mp4", "10:30.mp4"])
def test_a_local_name_is_no_url(name):
    assert not is_url(name)
