"""Holds replies to what openapi.json says of them."""

import json
from typing import Any, Iterator, NamedTuple

from jsonschema import Draft202012Validator

from .broker import ROOT
from .rest import Reply

DOCUMENT = json.loads((ROOT / "adminsrv/api/openapi.json").read_text())


class Operation(NamedTuple):
    method: str
    path: str

    @property
    def spec(self) -> dict[str, Any]:
        return DOCUMENT["paths"][self.path][self.method.lower()]

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def operations() -> Iterator[Operation]:
    for path, methods in DOCUMENT["paths"].items():
        for method in methods:
            yield Operation(method.upper(), path)


def validate(value: Any, schema: dict[str, Any]) -> None:
    Draft202012Validator({**schema, "components": DOCUMENT["components"]}).validate(value)


def validate_as(value: Any, name: str) -> None:
    validate(value, {"$ref": f"#/components/schemas/{name}"})


def check_request(operation: Operation, body: Any) -> None:
    if isinstance(body, bytes):
        assert "text/csv" in operation.spec["requestBody"]["content"]
    elif body is not None:
        validate(body, operation.spec["requestBody"]["content"]["application/json"]["schema"])


def check_reply(operation: Operation, reply: Reply) -> None:
    if reply.status >= 400:
        validate_as(reply.json, "Error")
        return
    described = operation.spec["responses"][str(reply.status)]
    if "content" not in described:
        assert reply.body == b""
        return
    media = reply.headers.get_content_type()
    schema = described["content"][media]["schema"]
    if media == "application/json":
        validate(reply.json, schema)
