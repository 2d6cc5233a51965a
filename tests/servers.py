"""Servers on loopback: the publishers of data, and a judge."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import requests

from apasi.records.files import file_digest


class _Handler(BaseHTTPRequestHandler):
    def reply(self, status, body=b"", headers=None, length=None):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def _serving(handler, **state):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, url=f"http://127.0.0.1:{server.server_port}")
        server.handle_error = lambda *_: None  # a client may hang up
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Files(_Handler):
    def do_GET(self):
        server, path = self.server, self.server.root / self.path.lstrip("/")
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, str):
            return self.reply(200, fault.encode(), {"Content-Type": "text/html"})
        if not path.is_file() or fault == 503:
            return self.reply(fault or 404)
        headers, start = {"ETag": file_digest(path)}, 0
        if self.headers["Range"] and self.headers["If-Range"] == headers["ETag"] and server.ranges:
            start = int(re.search(r"\d+", self.headers["Range"])[0])
        server.starts.append(start)
        rest = path.read_bytes()[start:]
        self.reply(206 if start else 200, rest[: server.most], headers, len(rest))

    do_HEAD = do_GET


@contextmanager
def publishers(root, monkeypatch):
    """Every address leads to the file `server.path(address)`. A reply ends after `most` bytes."""
    with _serving(_Files, root=root, faults=[], starts=[], most=None, ranges=True) as server:

        def local(url):
            return "{0.netloc}{0.path}".format(urlsplit(url))

        def path(url):
            (root / local(url)).parent.mkdir(parents=True, exist_ok=True)
            return root / local(url)

        def redirected(send):
            return lambda url, **options: send(f"{server.url}/{local(url)}", **options)

        server.path = path
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("apasi.data.transfer.PAUSES", (0, 0, 0))
        for method in ("get", "head"):
            monkeypatch.setattr(requests, method, redirected(getattr(requests, method)))
        yield server


class _Judge(_Handler):
    def do_POST(self):
        server = self.server
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.calls.append(call)
            server.keys.add(self.headers["Authorization"])
            server.under_way += 1
            server.most_at_once = max(server.most_at_once, server.under_way)
            found = server.answer(call)
        time.sleep(server.seconds)
        with server.lock:
            server.under_way -= 1
        headers = {"Content-Type": "application/json", "retry-after-ms": 1}
        if isinstance(found, int):
            error = {"error": {"message": f"No, {self.headers['Authorization']}."}}
            return self.reply(found, json.dumps(error).encode(), headers)
        if isinstance(found, bytes):
            return self.reply(200, found, headers)
        choice = {"message": {"role": "assistant", "content": found}}
        body = {"model": f"{call['model']}-0613", "choices": [choice]}
        self.reply(200, json.dumps(body).encode(), headers)


def judge(answer):
    """`answer(call)` gives the reply's text, or an error's status, or the bytes of a whole body."""
    state = {"calls": [], "keys": set(), "under_way": 0, "most_at_once": 0, "seconds": 0}
    return _serving(_Judge, answer=answer, lock=threading.Lock(), **state)


def mark(call):
    """A readable reply for each benchmark of the stand-in data."""
    text = call["messages"][-1]["content"]
    return "8 6" if "[System]" in text else "0.5" if "Mark this" in text else "A"
