"""The surface outside Python: commands, HTTP routes and bus subjects."""

import json
import re

import click

from bidproof.protocol import subjects
from bidproof_cli import asyncapi
from bidproof_cli.main import bidproof
from bidproof_gateway.app import create_app
from compatibility.python_names import python_names
from compatibility.surface import item


def whole_surface():
    return dict([*python_names(), *commands(), *routes(), *bus()])


def commands(command=bidproof, path="command bidproof"):
    yield item(path)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        is_argument = each in arguments
        names = [f"argument {arguments.index(each) + 1}"] if is_argument else each.opts
        plain = isinstance(each.default, str | int | float)
        for name in [*names, *each.secondary_opts]:
            yield item(
                f"{path} > {name}",
                takes="nothing" if getattr(each, "is_flag", False) else each.type.name,
                choices=sorted(map(str, getattr(each.type, "choices", ()))),
                repeats=each.multiple or each.nargs == -1,
                default=plain and each.default is not False and str(each.default),
                required=each.required,
            )
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def routes():
    document = create_app(gateway=None).openapi()
    sent, answered = [], []
    for address, operations in document["paths"].items():
        for method, operation in operations.items():
            path = f"http {method.upper()} {address}"
            body, responses = operation.get("requestBody", {}), operation["responses"]
            sent.append(body)
            answered.append(responses)
            yield item(path)
            for each in operation.get("parameters", []):
                name = f"{path} > {each['in']} {each['name']}"
                yield item(name, types=_types(each["schema"]), required=each.get("required"))
            if body:
                yield item(f"{path} > body", types=_content(body), required=body.get("required"))
            for status, response in responses.items():
                if status.startswith("2"):  # every refusal has the one schema
                    yield item(f"{path} > {status}", types=_content(response))
    yield from _schemas("http", document["components"]["schemas"], sent, answered)


def bus():
    document = asyncapi.document(asyncapi.services())
    channels, sent, heard = document["channels"], [], []
    schemas = document["components"]["schemas"]
    yield item(f"bus {subjects.inbox_of('{name}')}")
    heard.append(channels["inbox"])
    for key, operation in document["operations"].items():
        messages = channels[key]["messages"]
        path = f"bus {channels[key]['address']}"
        (sent if operation["action"] == "send" else heard).append(messages)
        replies = [_last(each) for each in operation.get("reply", {}).get("messages", [])]
        if any("ok" in schemas.get(reply, {}).get("properties", ()) for reply in replies):
            replies = list(dict.fromkeys([*replies, "Done"]))  # a reply may add fields to it
        yield item(
            path,
            body=sorted(messages),
            roles=[tag["name"] for tag in operation.get("tags", [])],
            replies=replies,
        )
        if any("headers" in message for message in messages.values()):
            yield item(f"{path} > {asyncapi.SIGNATURE_HEADER}", required=True)
    yield from _schemas("bus", schemas, sent, heard)


def _schemas(kind, schemas, sent, received):
    """What a program sends may need no new field, and what it receives may lose none."""
    sent, received = _reached(sent, schemas), _reached(received, schemas)
    for name, schema in schemas.items():
        yield item(f"{kind} schema {name}")
        for field, described in schema.get("properties", {}).items():
            required = field in schema.get("required", ())
            yield item(
                f"{kind} schema {name} > {field}",
                types=_types(described),
                default=described.get("default") is not None and json.dumps(described["default"]),
                required=required and name in sent,
                always=required and name in received,
            )


def _reached(start, schemas):
    found, todo = set(), [start]
    while todo:
        names = set(re.findall(r"#/components/schemas/([^\"]+)", json.dumps(todo.pop()))) - found
        found |= names
        todo += [schemas[name] for name in names]
    return found


def _content(message):
    content = message.get("content", {})
    types = {name for each in content.values() for name in _types(each.get("schema", {}))}
    return sorted({*content, *types} - {"Any"})


def _types(schema):
    if "$ref" in schema:
        return [_last(schema)]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return sorted({name for option in options for name in _types(option)})
    if "enum" in schema or "const" in schema:
        return sorted(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if isinstance(inner := schema.get("items") or schema.get("additionalProperties"), dict):
        return [f"{schema['type']} of {name}" for name in _types(inner)]
    return [str(schema.get("type", "Any"))]


def _last(reference):
    return reference["$ref"].rpartition("/")[2]
