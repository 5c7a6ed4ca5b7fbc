"""A REST client for each way in: the ctl socket, a bearer token, the session cookie or nothing."""

import http.client
import json
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Optional
from urllib.parse import urlencode

from .wait import TIMEOUT


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body) if self.body else None

    @property
    def error(self) -> dict[str, str]:
        return self.json["error"]


class RestError(AssertionError):
    def __init__(self, request: str, reply: Reply) -> None:
        super().__init__(f"{request} answered {reply.status}: {reply.body[:1000]!r}")
        self.reply = reply


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: Path) -> None:
        super().__init__("localhost", timeout=TIMEOUT)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(str(self._path))


class Rest:
    """A path is under /api/ unless it starts with a slash. Further keywords are the query.

    request() returns any reply. get(), post() and the like insist on 2xx and return the JSON.
    """

    def __init__(self, connect: Callable[[], http.client.HTTPConnection],
                 headers: Optional[Mapping[str, str]] = None) -> None:
        self.connect = connect
        self.headers = dict(headers or {})

    def request(self, method: str, path: str, body: Any = None, *,
                headers: Optional[Mapping[str, str]] = None, **query: Any) -> Reply:
        """A body of bytes is sent as it is, any other as JSON."""
        connection = self.connect()
        try:
            response = self._send(connection, method, path, body, headers or {}, query)
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, **query: Any) -> Any:
        return self._succeed("GET", path, None, query)

    def post(self, path: str, body: Any = None, **query: Any) -> Any:
        return self._succeed("POST", path, body, query)

    def put(self, path: str, body: Any, **query: Any) -> Any:
        return self._succeed("PUT", path, body, query)

    def patch(self, path: str, body: Any, **query: Any) -> Any:
        return self._succeed("PATCH", path, body, query)

    def delete(self, path: str, **query: Any) -> Any:
        return self._succeed("DELETE", path, None, query)

    def items(self, path: str, **query: Any) -> list[Any]:
        """All pages of a list."""
        page = self.get(path, **query)
        items = page["items"]
        while page["next"]:
            page = self.get(path, **query, cursor=page["next"])
            items += page["items"]
        return items

    def stream(self, path: str, **query: Any) -> "EventStream":
        """Returns once the server has answered the request for server-sent events."""
        connection = self.connect()
        response = self._send(connection, "GET", path, None, {}, query)
        stream = EventStream(connection, response)
        if response.status != 200:
            with stream:
                raise RestError(path, Reply(response.status, response.headers, response.read()))
        return stream

    def _succeed(self, method: str, path: str, body: Any, query: Mapping[str, Any]) -> Any:
        reply = self.request(method, path, body, **query)
        if reply.status // 100 != 2:
            raise RestError(f"{method} {path}", reply)
        return reply.json

    def _send(self, connection: http.client.HTTPConnection, method: str, path: str, body: Any,
              headers: Mapping[str, str], query: Mapping[str, Any]) -> http.client.HTTPResponse:
        target = path if path.startswith("/") else f"/api/{path}"
        if query:
            target += "?" + urlencode({name: json.dumps(value) if isinstance(value, bool) else value
                                       for name, value in query.items()})
        if body is not None:
            headers = {"Content-Type": "application/json", **headers}
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, target, body, {**self.headers, **headers})
        return connection.getresponse()


class EventStream:
    """Iterates over server-sent events as (name, JSON data)."""

    def __init__(self, connection: http.client.HTTPConnection,
                 response: http.client.HTTPResponse) -> None:
        self._connection = connection
        self.response = response

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return self

    def __next__(self) -> tuple[str, Any]:
        fields = {}
        for line in self.response:
            name, _, value = line.decode().rstrip("\r\n").partition(":")
            if not line.strip() and "data" in fields:
                return fields.get("event", "message"), json.loads(fields["data"])
            fields[name] = value.removeprefix(" ")
        raise StopIteration

    def __enter__(self) -> "EventStream":
        return self

    def __exit__(self, *_: object) -> None:
        self.response.close()
        self._connection.close()
