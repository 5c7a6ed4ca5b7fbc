#!/usr/bin/python3
"""Writes what follows from the schema tables, and checks what people write about them.

It writes the models' properties in openapi.json, and the dashboard's models.ts. Both are committed,
because a cross-build cannot run the program that prints the tables.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

Schema = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
OPENAPI = ROOT / "adminsrv/api/openapi.json"
TYPESCRIPT = ROOT / "webui/src/api/models.ts"
DOCS = ROOT / "docs/reference/settings.md"
CONFIG_DOCS = ROOT / "docs/reference/configuration.md"
DOCS_SECTIONS = {"BrokerSettings": "broker", "Smtp": "smtp", "Alerts": "alerts"}
# These have their controls on a page about access, not in the settings form.
NOT_IN_FORM = {"allowAnonymous", "anonymousFrom", "unknownUsers", "anonymousAcl", "sharedAcl",
               "minPasswordLength"}
# What a property in openapi.json may say that no table knows.
HAND_WRITTEN = ("additionalProperties", "description")


def merged(written: Schema, table: Schema) -> Schema:
    """An object's schema with the table's properties, and those that only replies have."""
    old = written.get("properties", {})
    properties = {}
    for key, row in table["properties"].items():
        before = old.get(key, {})
        if "properties" in row:
            properties[key] = merged(before or row, row)
        else:
            properties[key] = {name: row[name] for name in row if not name.startswith("x-")}
            properties[key] |= {name: before[name] for name in HAND_WRITTEN if name in before}
    properties |= {key: row for key, row in old.items() if row.get("readOnly")}
    result = {**written, "properties": properties}
    # Without "required", a schema also describes a change that gives only some of the keys.
    if "required" in written:
        result["required"] = [key for key, row in table["properties"].items()
                              if row.get("x-required")]
    return result


def layout(value: Any, indent: str, expand: bool = False) -> str:
    """JSON with one property to a line, as in the rest of openapi.json."""
    if not expand and not (isinstance(value, dict) and "properties" in value):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    lines = [f'{inner}"{key}": {layout(item, inner, key == "properties")}'
             for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def openapi(models: dict[str, Schema]) -> str:
    text = OPENAPI.read_text()
    indent = " " * 6
    for name, table in models.items():
        label = f'\n{indent}"{name}": '
        if label not in text:
            sys.exit(f'{OPENAPI.name}: add "{name}": {{"type": "object"}} to components.schemas')
        start = text.index(label) + len(label)
        written, end = json.JSONDecoder().raw_decode(text, start)
        text = text[:start] + layout(merged(written, table), indent) + text[end:]
    return text


def typescript_type(row: Schema, indent: str = "") -> str:
    if "$ref" in row:
        return row["$ref"].rpartition("/")[2]
    if "enum" in row:
        return " | ".join(map(json.dumps, row["enum"]))
    if "items" in row:
        item = typescript_type(row["items"], indent)
        return f"({item})[]" if "enum" in row["items"] else f"{item}[]"
    if "properties" in row:
        inner = indent + "  "
        members = [f"{inner}{key}: {typescript_type(member, inner)};\n"
                   for key, member in row["properties"].items() if not member.get("readOnly")]
        return "{\n" + "".join(members) + indent + "}"
    values = row.get("additionalProperties")
    names = {"integer": "number",
             "object": f"Record<string, {typescript_type(values) if values else 'unknown'}>"}
    types = row["type"] if isinstance(row["type"], list) else [row["type"]]
    return " | ".join(names.get(name, name) for name in types)


def form_fields(settings: Schema) -> Iterator[Schema]:
    for key, row in settings["properties"].items():
        if "x-group" not in row:
            continue
        field = {"key": key, "group": row["x-group"]}
        if "enum" in row:
            choices = sorted(row["enum"], key=lambda choice: choice != row["default"])
            yield field | {"kind": "choice", "choices": choices}
        elif row["type"] == "integer":
            yield field | {"kind": "number", "unit": row.get("x-unit"), "minimum": row["minimum"]}
        elif row["type"] == ["integer", "null"]:
            yield field | {"kind": "automatic", "unit": row.get("x-unit"),
                           "minimum": row["minimum"]}
        else:
            yield field | {"kind": row["type"]}


def typescript(models: dict[str, Schema], schemas: dict[str, Schema]) -> str:
    parts = ["// Generated from the broker's schema tables by `tests/run generate`. Do not edit.\n"]
    parts += [f"export interface {name} {typescript_type(schemas[name])}\n"
              for name in ("AclRule", *models)]
    rows = "".join(f"  {json.dumps(field)},\n" for field in form_fields(models["BrokerSettings"]))
    parts.append("/** The controls of the settings form. A choice lists its default first. */\n"
                 f"export const BROKER_FIELDS = [\n{rows}] as const;\n")
    defaults = {
        key: {name: row["default"] for name, row in table["properties"].items() if "default" in row}
        for key, table in models["MqttAuth"]["properties"].items() if "properties" in table}
    parts.append("/** What the broker assumes for a key that a login source leaves out. */\n"
                 f"export const AUTH_DEFAULTS = {json.dumps(defaults, indent=2)} as const;\n")
    return "\n".join(parts)


def check_docs(models: dict[str, Schema]) -> Iterator[str]:
    for name, section in DOCS_SECTIONS.items():
        text = DOCS.read_text().partition(f"\n## settings.{section}\n")[2].partition("\n## ")[0]
        documented = dict(re.findall(r"^\| `(\w+)` \| `(.*?)` \|", text, re.MULTILINE))
        rows = models[name]["properties"]
        for key, row in rows.items():
            default = row["default"] if "enum" in row else json.dumps(row.get("default"))
            if documented.get(key) != default:
                yield f"{DOCS.name}: settings.{section} needs the row | `{key}` | `{default}` |"
        for key in documented.keys() - rows.keys():
            yield f"{DOCS.name}: settings.{section} has no key {key}"


def check_config_docs(config: Schema) -> Iterator[str]:
    text = CONFIG_DOCS.read_text()
    for key in config["properties"]:
        if f"`{key}`" not in text:
            yield f"{CONFIG_DOCS.name}: needs to describe `{key}`"


def check_form(settings: Schema) -> Iterator[str]:
    fields = list(form_fields(settings))
    for key in settings["properties"].keys() - {field["key"] for field in fields} - NOT_IN_FORM:
        yield f"{key}: its row needs a group, or the dashboard does not show it"
    wanted = set()
    for field in fields:
        label, group = f"broker.{field['key']}", f"broker.{field['group']}"
        wanted |= {label, group, f"{group}.text"}
        wanted |= {f"{label}.{choice}" for choice in field.get("choices", [])}
        if field["kind"] == "boolean":
            wanted.add(f"{label}.hint")
        elif field["kind"] not in ("number", "automatic", "choice"):
            yield f"{field['key']}: the settings form has no control for its type"
    for language in ("en", "ja", "ru"):
        path = f"webui/src/i18n/{language}/texts.json"
        for key in sorted(wanted - json.loads((ROOT / path).read_text()).keys()):
            yield f"{path}: needs the text {key}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    parser.add_argument("describe", help="the program built from describe.c")
    arguments = parser.parse_args()

    models = json.loads(subprocess.check_output([arguments.describe]))
    config = models.pop("config.json")
    document = openapi(models)
    schemas = json.loads(document)["components"]["schemas"]
    problems = [*check_docs(models), *check_config_docs(config),
                *check_form(models["BrokerSettings"])]
    for path, text in ((OPENAPI, document), (TYPESCRIPT, typescript(models, schemas))):
        if path.exists() and path.read_text() == text:
            continue
        if arguments.check:
            problems.append(f"{path.name} is out of date: run `tests/run generate`")
        else:
            path.write_text(text)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
