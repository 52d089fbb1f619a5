"""Requests and replies on the wire, spelt as botocore's service model says.

A reply with a field, a type or an enumerated value that the model lacks raises `ModelError`, so
the stand-in cannot say what AWS never would.
"""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from botocore.model import OperationModel, ServiceModel, Shape
from botocore.session import get_session

Record = dict[str, Any]

_TYPES = {
    "structure": dict,
    "map": dict,
    "list": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "long": int,
    "double": float,
    "timestamp": datetime,
}


class ModelError(Exception):
    """A mistake in the stand-in or in a test's data, never in bayplan."""


class RefusalError(Exception):
    """An error that AWS would answer with."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code, self.message, self.status = code, message, status


@cache
def service_model(service: str) -> ServiceModel:
    return get_session().get_service_model(service)


def read_request(
    model: ServiceModel, method: str, target: str, body: bytes
) -> tuple[OperationModel, Record]:
    if model.protocol == "rest-json":
        return _read_rest(model, method, target)
    form = dict(parse_qsl(body.decode(), keep_blank_values=True))
    operation = model.operation_model(form["Action"])
    return operation, _read_form(operation.input_shape, form, "", model.protocol) or {}


def _read_form(shape: Shape, form: Mapping[str, str], key: str, protocol: str) -> Any:
    """`Filter.1.Value.2=x` in EC2's protocol, `Filters.member.1.Values.member.2=x` in the older."""
    if shape.type_name == "structure":
        keys = {name: _form_name(name, member) for name, member in shape.members.items()}
        read = {
            name: _read_form(member, form, f"{key}.{keys[name]}".lstrip("."), protocol)
            for name, member in shape.members.items()
        }
        return {name: value for name, value in read.items() if value is not None} or None
    if shape.type_name == "list":
        stem = key if protocol == "ec2" else f"{key}.member"
        items: list[Any] = []
        while item := _read_form(shape.member, form, f"{stem}.{len(items) + 1}", protocol):
            items.append(item)
        return items or None
    return _read_scalar(shape, form[key]) if key in form else None


def _form_name(name: str, shape: Shape) -> str:
    given = shape.serialization.get("queryName") or shape.serialization.get("name", name)
    return given[0].upper() + given[1:]


def _read_scalar(shape: Shape, text: str) -> Any:
    if shape.type_name == "boolean":
        return text == "true"
    return int(text) if shape.type_name in ("integer", "long") else text


def _read_rest(model: ServiceModel, method: str, target: str) -> tuple[OperationModel, Record]:
    url = urlsplit(target)
    for operation in map(model.operation_model, model.operation_names):
        pattern = re.sub(r"\{(\w+)\+?\}", r"(?P<\1>[^/]+)", operation.http["requestUri"])
        if operation.http["method"] == method and (match := re.fullmatch(pattern, url.path)):
            given = dict(parse_qsl(url.query))
            given |= {name: unquote(value) for name, value in match.groupdict().items()}
            return operation, {
                name: _read_scalar(member, given[member.serialization["name"]])
                for name, member in operation.input_shape.members.items()
                if member.serialization.get("name") in given
            }
    raise ModelError(f"{model.service_name} has no operation at {method} {url.path}")


def write_reply(operation: OperationModel, reply: Record) -> bytes:
    check(operation.output_shape, reply, operation.name)
    protocol, name = operation.service_model.protocol, operation.name
    if protocol == "rest-json":
        return json.dumps(reply, default=datetime.timestamp).encode()
    members = _xml(operation.output_shape, reply)
    inside = members if protocol == "ec2" else _element(f"{name}Result", members)
    namespace = operation.metadata["xmlNamespace"]
    return f'<{name}Response xmlns="{namespace}">{inside}</{name}Response>'.encode()


def write_refusal(model: ServiceModel, refusal: RefusalError) -> bytes:
    if model.protocol == "rest-json":
        return json.dumps({"__type": refusal.code, "message": refusal.message}).encode()
    fields = _element("Code", refusal.code) + _element("Message", escape(refusal.message))
    error = _element("Error", fields)
    if model.protocol == "ec2":
        return _element("Response", _element("Errors", error)).encode()
    return _element("ErrorResponse", error).encode()


def check(shape: Shape, value: Any, path: str) -> None:
    if type(value) is not _TYPES[shape.type_name]:
        raise ModelError(f"{path} must be of type {shape.type_name}, not {value!r}")
    if shape.type_name == "structure":
        if missing := set(shape.required_members) - value.keys():
            raise ModelError(f"{path} lacks {sorted(missing)}")
        for name, member in value.items():
            if name not in shape.members:
                raise ModelError(f"{path} has no field {name}")
            check(shape.members[name], member, f"{path}.{name}")
    elif shape.type_name == "list":
        for index, item in enumerate(value):
            check(shape.member, item, f"{path}[{index}]")
    elif shape.type_name == "map":
        for name, item in value.items():
            check(shape.value, item, f"{path}.{name}")
    elif shape.type_name == "string" and shape.enum and value not in shape.enum:
        raise ModelError(f"{path} cannot be {value!r}")


def _xml(shape: Shape, value: Any) -> str:
    if shape.type_name == "structure":
        members = ((shape.members[name], name, each) for name, each in value.items())
        return "".join(
            _element(member.serialization.get("name", name), _xml(member, each))
            for member, name, each in members
        )
    if shape.type_name == "list":
        tag = shape.member.serialization.get("name", "member")
        return "".join(_element(tag, _xml(shape.member, item)) for item in value)
    if shape.type_name == "timestamp":
        return value.isoformat()
    return json.dumps(value) if shape.type_name == "boolean" else escape(str(value))


def _element(tag: str, inside: str) -> str:
    return f"<{tag}>{inside}</{tag}>"
