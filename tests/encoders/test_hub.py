"""A hub on loopback whose main branch has no safetensors, and whose pull request has."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import jldvideo
from tests.checkpoints import save_random
from tests.support import cli

COMMITS = {"main": "a" * 40, "refs/pr/7": "b" * 40}


def test_missing_safetensors_are_named_and_a_revision_supplies_them(source, tmp_path, monkeypatch):
    save_random("clip", tmp_path)

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            revision, _, name = unquote(self.path).partition("/resolve/")[2].rpartition("/")
            commit = COMMITS.get(revision, revision)
            there = name == "config.json" or (name == "model.safetensors" and commit != COMMITS["main"])
            data = (tmp_path / name).read_bytes() if there else b""
            self.send_response(200 if there else 404)
            headers = {"ETag": hashlib.sha1(data).hexdigest()} if there else {"X-Error-Code": "EntryNotFound"}
            for header in (headers | {"X-Repo-Commit": commit, "Content-Length": str(len(data))}).items():
                self.send_header(*header)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**9))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        command = "fit", source, "--encoder", "some/clip", "--probes", 1, "--out", tmp_path / "lens.safetensors"
        refused, fitted = cli(*command), cli(*command, "--revision", "refs/pr/7")
        server.shutdown()
    assert refused.returncode == 2 and "no model.safetensors" in refused.stderr and "--revision" in refused.stderr
    assert fitted.returncode == 0, fitted.stderr
    assert jldvideo.Lens.load(tmp_path / "lens.safetensors").origin.revision == COMMITS["refs/pr/7"]
