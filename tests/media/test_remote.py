import random
import zipfile

import pytest

from jldvideo import JldError
from jldvideo.media.read import remote
from jldvideo.media.read.remote import Remote
from jldvideo.pipelines.fingerprint import fingerprint
from tests.server import serving

DATA = random.Random(0).randbytes(9_000_000)


@pytest.mark.parametrize(
    ("trouble", "requests", "cause"),
    [(503, 5, "status 503"), (429, 5, "status 429"), ("cut", 5, ""), (403, 1, "status 403"), (404, 1, "no such file")],
)
def test_only_what_may_pass_is_tried_again_and_not_for_ever(trouble, requests, cause, monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES_S", [0.001] * 4)
    seen = []

    def fault(method, name, start):
        seen.append(start)
        return trouble if start else None

    with serving({"a.mp4": DATA}, fault) as address, pytest.raises(JldError, match=rf"a\.mp4: .*{cause}") as raised:
        Remote(f"{address}/a.mp4?token=hush-hush").read(7, 1000)
    assert seen.count(7) == requests and "hush" not in str(raised.value)


def test_a_server_without_ranges_serves_small_files():
    with serving({"small": DATA[:5000], "large": DATA}, headers={"ETag": "1"}, ranges=False) as address:
        (file := Remote(f"{address}/small").open()).seek(-10, 2)
        assert file.read() == DATA[4990:5000]
        with pytest.raises(JldError, match="large: its server does not serve ranges"):
            fingerprint(f"{address}/large")


def test_chained_protocols(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.mp4", DATA)
    (file := Remote(f"zip://a.mp4::file://{tmp_path}/a.zip").open()).seek(100)
    assert file.read(2**23 + 5) == DATA[100 : 2**23 + 105]
    with serving({"a.zip": (tmp_path / "a.zip").read_bytes()}) as address:
        assert Remote(f"zip://a.mp4::{address}/a.zip").read(7, 100) == DATA[7:107]


@pytest.mark.parametrize(("etags", "changed_at"), [("12", 3_000_000), ("11", 0), ("", 3_000_000)])
def test_a_changed_file_has_another_fingerprint(etags, changed_at):
    files, headers = {"a.mp4": DATA}, {"ETag": etags[:1]}
    with serving(files, headers=headers) as address:
        first = fingerprint(f"{address}/a.mp4?Signature=1")
        assert fingerprint(f"{address}/a.mp4?Signature=2", first) == first
        files["a.mp4"] = DATA[:changed_at] + bytes([DATA[changed_at] ^ 1]) + DATA[changed_at + 1 :]
        headers["ETag"] = etags[1:]
        assert fingerprint(f"{address}/a.mp4", first).digest != first.digest
