"""Validators made from what `bayplan schema` prints."""

import json
from functools import cache

from jsonschema import Draft202012Validator

from tests.cli.command import run


@cache
def validator(name: str) -> Draft202012Validator:
    return Draft202012Validator(json.loads(run("schema", name).stdout))


def faults(name: str, reply: str | bytes) -> list[str]:
    """Stricter than the schema, which lets later releases add fields: each must be described."""
    schema = json.loads(run("schema", name).stdout)
    for record in (schema, *schema["$defs"].values()):
        record |= {"additionalProperties": False, "items": False}
    errors = Draft202012Validator(schema).iter_errors(json.loads(reply))
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]
