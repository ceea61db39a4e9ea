"""A loopback HTTP server for the stand-ins."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: dict


class Reply(NamedTuple):
    status: int
    body: object  # text is sent as an event stream, and bytes as AWS's binary one
    headers: dict | None = None


def encoded(body):
    """Its content type and its bytes."""
    if isinstance(body, bytes):
        return "application/vnd.amazon.eventstream", body
    if isinstance(body, str):
        return "text/event-stream", body.encode()
    return "application/json", json.dumps(body).encode()


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients are killed mid-request on purpose."""


@contextlib.contextmanager
def serve(handle, port=0, tls=None):
    """Yields the base URL of a server that answers each Request with `handle`'s Reply."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        wbufsize = -1

        def answer(self):
            raw = self.rfile.read(int(self.headers.get("content-length", 0)))
            url = urlsplit(self.path)
            headers = {name.lower(): value for name, value in self.headers.items()}
            query = dict(parse_qsl(url.query))
            reply = handle(Request(self.command, url.path, query, headers, json.loads(raw or "{}")))
            kind, content = encoded(reply.body)
            self.send_response_only(reply.status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            for name, value in (reply.headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = answer

    server = _Server(("127.0.0.1", port), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
