"""A web server on loopback, which fails when it is told to."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(files, fault=lambda method, name, start: None, headers=None, ranges=True):
    """Yields the address of `files`, a dict of bytes by name. `fault` may return a status, "cut" or "drop"."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:].partition("?")[0]
            asked = ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            start, stop = (int(asked[1]), int(asked[2] or 2**60) + 1) if asked else (0, None)
            trouble = fault(self.command, name, start) if name in files else 404
            if isinstance(trouble, int):
                self.send_error(trouble)
            elif trouble != "drop":
                data = files[name][start:stop]
                self.send_response(206 if asked else 200)
                for header in ({"Content-Length": str(len(data))} | (headers or {})).items():
                    self.send_header(*header)
                self.end_headers()
                with suppress(ConnectionError):
                    self.wfile.write(b"" if self.command == "HEAD" else data[: len(data) // 2] if trouble else data)

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
