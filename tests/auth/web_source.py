"""An authentication service whose answers a test scripts."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.login = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.login, self.headers, self.client_address))
        answer = self.server.answers.get(self.login["username"], self.server.otherwise)
        try:
            answer(self) if callable(answer) else self.reply(*answer)
        except ConnectionError:
            self.close_connection = True  # the broker gave up, as several tests want it to

    def do_GET(self):
        self.server.fetches += 1
        answer = self.server.document
        answer(self) if callable(answer) else self.reply(*answer)

    def reply(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """The requests are in WebSource.requests."""


class WebSource(ThreadingHTTPServer):
    """answers maps a user name to the arguments of Handler.reply(), or to a function of the
    handler. released is set when the server closes, for answers that hold on until then."""

    request_queue_size = 128

    def __init__(self, port, certificate_files=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"{'https' if certificate_files else 'http'}://127.0.0.1:{port}/login"
        self.answers = {}
        self.otherwise = (403,)
        self.requests = []
        self.document = (404,)  # the answer to any GET
        self.fetches = 0
        self.released = threading.Event()
        if certificate_files:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate_files)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def asked_about(self, username):
        return sum(login["username"] == username for login, _, _ in self.requests)

    def config(self, **settings):
        return {"backend": "http", "http": {"url": self.url, **settings}}

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()
