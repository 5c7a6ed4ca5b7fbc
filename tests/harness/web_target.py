"""A web service that takes a sink's requests, and answers as a test says."""

import json
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from .wait import wait_until


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(self.connection)
        with suppress(ConnectionError, ssl.SSLError):  # tests kill the broker, and this server
            super().handle()

    def do_POST(self):
        target, size = self.server.target, int(self.headers["Content-Length"])
        request = Request(self.command, self.path, self.headers, self.rfile.read(size))
        if len(request.body) < size:
            return
        status = target.answer(request)
        (target.taken if status == 200 else target.refused).append(request)
        if status is None:
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", len(target.reply))
        self.end_headers()
        self.wfile.write(target.reply)

    do_PUT = do_POST

    def log_message(self, *_):
        """The requests are in taken and refused."""


class WebTarget:
    """answer gives the status for a request, or None to hang up."""

    def __init__(self, port, certificate_files=None):
        self.port = port
        self.url = f"{'https' if certificate_files else 'http'}://127.0.0.1:{port}"
        self.answer = lambda request: 200
        self.reply = b"because"
        self.taken, self.refused = [], []
        self._certificate_files = certificate_files
        self._server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        server = self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        server.target, server.connections, server.block_on_close = self, [], False
        if self._certificate_files:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self._certificate_files)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        server, self._server = self._server, None
        if not server:
            return
        server.shutdown()
        server.server_close()
        for connection in server.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def rows(self):
        """Of a sink without a template."""
        return [row for request in list(self.taken) for row in json.loads(request.body)]

    def wait_rows(self, count):
        wait_until(lambda: len(self.rows()) >= count, f"{count} rows")
        return self.rows()
