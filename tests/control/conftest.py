"""Holds replies to the shapes in openapi.json."""

import json

import jsonschema
import pytest

from harness import ROOT

COMPONENTS = json.loads((ROOT / "adminsrv/api/openapi.json").read_text())["components"]


@pytest.fixture(scope="session")
def shaped():
    """Returns a value, or a list of them, once it has proved to follow the named schema."""
    def check(name, value):
        validator = jsonschema.Draft202012Validator(
            {"$ref": f"#/components/schemas/{name}", "components": COMPONENTS})
        for item in value if isinstance(value, list) else [value]:
            validator.validate(item)
        return value

    return check
