import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from offbench.catalog import download


class Host(BaseHTTPRequestHandler):
    """Serves `server.files`, after misbehaving in each of the ways in `server.faults`, one a request."""

    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = self.server.files.get(self.path.removeprefix("/moved"))
        if body is None or isinstance(fault, int):
            return self.answer(fault or 404, {"Retry-After": "7"})
        if fault == "redirect":
            return self.answer(302, {"Location": f"/moved{self.path}"})
        body = b"<html>Please sign in</html>" if fault == "page" else body
        self.answer(200, {} if fault == "cut, no length" else {"Content-Length": len(body)})
        self.wfile.write(body[: len(body) // 2])
        if fault in ("stall", "slow"):
            threading.Event().wait(1 if fault == "stall" else 0.3)
        if fault not in ("cut", "cut, no length", "stall"):
            self.wfile.write(body[len(body) // 2 :])
        return None

    def answer(self, status, headers):
        self.send_response(status)
        for key, value in headers.items():
            self.send_header(key, str(value))
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def host(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.files, server.faults, server.requests, server.pauses = {}, [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for variable in ("OFFBENCH_D4RL_URL", "OFFBENCH_MINARI_URL"):
            monkeypatch.setenv(variable, server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "time", SimpleNamespace(sleep=server.pauses.append))
        yield server
        server.shutdown()
