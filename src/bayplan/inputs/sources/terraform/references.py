"""Where an argument that is unknown until apply comes from.

A plan's configuration keeps only a flat list of each expression's references. Locals, functions
and dynamic blocks are gone, so a splat and a `slice()` of it look the same.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from bayplan.documents import FieldPath, dig, dig_list
from bayplan.inputs.sources.terraform.resources import KEY, Module, Resource, TerraformFile

_STEP = re.compile(rf"{KEY}|([^.\[]+)")


class Referent(NamedTuple):
    """Something that an expression refers to, through any variables and module outputs."""

    resource: Resource | None
    """None for what the plan does not describe, such as a local."""
    exact: bool = False
    """The expression itself names this instance."""
    likely: bool = False
    """Its index is the one written, if the list was not reordered on the way."""
    shared: bool = False
    """Some part of a collection refers to it, which need not be the part that is used."""


class _Scope(NamedTuple):
    """The resource or module call in which an expression is written."""

    file: TerraformFile
    module: Module
    block: Any = None
    key: str = ""


def referents(resource: Resource, *path: str | int) -> list[Referent]:
    scope = _scope_of(resource)
    return _follow(scope, _references(dig(scope.block, "expressions", *path)))


def variable_referents(resource: Resource, name: str) -> list[Referent]:
    """Of an input variable of the resource's module."""
    return _targets(_scope_of(resource), f"var.{name}")


def is_computed(resource: Resource, *path: str | int) -> bool:
    """An argument that is merely unset is unknown too, until the provider fills it in."""
    found = referents(resource, *path) if resource.is_unknown(*path) else []
    return any((each.resource or not resource.module) and not each.shared for each in found)


def likeliest(found: Sequence[Referent], type: str) -> list[Resource]:
    typed = [each for each in found if each.resource and each.resource.type == type]
    own = [each for each in typed if not each.shared] or typed
    likely = [each for each in own if each.likely or each.exact]
    chosen = likely if any(each.likely for each in own) else own
    return list(dict.fromkeys(each.resource for each in chosen if each.resource))


def related(
    resource: Resource, paths: Iterable[FieldPath], others: Sequence[Resource]
) -> Resource | None:
    """The one of `others`, which are of one type, whose id or name is at one of `paths`."""
    paths = list(paths)
    if stated := [text for path in paths if (text := resource.get(*path))]:
        keys = ("id", "name", "placement_group_id")
        return next((e for e in reversed(others) if any(e.get(k) in stated for k in keys)), None)
    if not (others and any(resource.is_unknown(*path) for path in paths)):
        return None
    found = likeliest(
        [each for path in paths for each in referents(resource, *path)], others[0].type
    )
    found = found or in_module(resource.file, resource.module, others)
    return found[0] if len(found) == 1 else None


def in_module(file: TerraformFile, module: Module, resources: Iterable[Resource]) -> list[Resource]:
    return [each for each in resources if each.file is file and each.module == module]


def constant_arguments(resource: Resource) -> dict[str, Any] | None:
    """Those of its module, where that is made for an entry of a constant map."""
    if len(resource.module) < 2 or not resource.module[-1][1].startswith('"'):
        return None
    call, outer = (_caller(resource.file, m) for m in (resource.module, resource.module[:-1]))
    arguments = dig(outer.block, "expressions")
    for name in _references(dig(call.block, "for_each_expression")):
        name = name.removeprefix("var.")
        entry = dig(arguments, name, "constant_value", json.loads(call.key))
        # Before version 21, the eks module takes defaults for all groups.
        written = dig(arguments, name.removesuffix("s") + "_defaults")
        defaults = {} if written is None else dig(written, "constant_value")
        if isinstance(entry, dict) and isinstance(defaults, dict):
            return defaults | entry
    return None


def _configuration(file: TerraformFile, module: Module) -> Any:
    steps = (step for name, _ in module for step in ("module_calls", name, "module"))
    return dig(file.data, "configuration", "root_module", *steps)


def _scope_of(resource: Resource) -> _Scope:
    blocks = dig_list(_configuration(resource.file, resource.module), "resources")
    block = next((each for each in blocks if dig(each, "address") == resource.block), None)
    return _Scope(resource.file, resource.module, block, resource.key)


def _caller(file: TerraformFile, module: Module) -> _Scope:
    name, key = module[-1]
    call = dig(_configuration(file, module[:-1]), "module_calls", name)
    return _Scope(file, module[:-1], call, key)


def _references(expression: Any) -> list[str]:
    """Each is followed by its prefixes, which would turn `private[2].id` into every subnet."""
    listed = [each for each in dig_list(expression, "references") if isinstance(each, str)]
    pairs = zip(("", *listed), listed, strict=False)
    return [each for before, each in pairs if not before.startswith((f"{each}.", f"{each}["))]


def _follow(scope: _Scope, references: Sequence[str]) -> list[Referent]:
    found = [referent for each in references for referent in _targets(scope, each)]
    if {"count.index", "each.key"} & set(references):
        found = _at_key(found, scope.key)
    return list(dict.fromkeys(found))


def _at_key(found: Iterable[Referent], key: str) -> list[Referent]:
    return [
        each._replace(likely=True) if each.resource and each.resource.key == key else each
        for each in found
    ]


def _targets(scope: _Scope, reference: str) -> list[Referent]:
    if reference.startswith("each.value"):
        return _of_each_value(scope)
    memo, key = scope.file.referents, (scope.module, reference)
    if key not in memo:
        memo[key] = []  # A reference to a whole module can lead back here.
        steps = [f"[{index}" if index else name for index, name in _STEP.findall(reference)]
        memo[key] = list(_of_steps(scope.file, scope.module, steps))
    return list(memo[key])


def _of_each_value(scope: _Scope) -> list[Referent]:
    references = _references(dig(scope.block, "for_each_expression"))
    # By convention, these are switches for whether a module makes anything.
    references = [each for each in references if not each.startswith("local.create")]
    outside = _Scope(scope.file, scope.module)
    found = _at_key(_follow(outside, references), scope.key)
    own = [each for each in found if each.likely]
    if len(references) == 1 and own and own[0].resource and own[0].resource.block in references:
        return own
    return [each._replace(exact=False, shared=True) for each in found]


def _of_steps(file: TerraformFile, module: Module, steps: list[str]) -> Iterator[Referent]:
    """An index among `steps` starts with `[`."""
    match steps:
        case ["local", *_]:
            yield Referent(None)
        case ["var", name, *_] if not module:
            if "subnet-" in str(dig(file.data, "variables", name)):
                yield Referent(None)
        case ["var", name, *rest]:
            caller = _caller(file, module)
            yield from _part(caller, dig(caller.block, "expressions", name), rest)
        case ["module", name, *rest]:
            yield from _of_outputs(file, module, name, rest)
        case _:
            length = 3 if steps[:1] == ["data"] else 2
            key = next((each[1:] for each in steps[length : length + 1] if each[0] == "["), "")
            for each in file.instances.get((module, ".".join(steps[:length])), ()):
                if key in ("", each.key):
                    yield Referent(each, exact=key == each.key)


def _of_outputs(
    file: TerraformFile, module: Module, name: str, rest: list[str]
) -> Iterator[Referent]:
    depth, keys = len(module), [rest.pop(0)[1:]] if rest and rest[0][0] == "[" else []
    calls = (own[depth] for own, _ in file.instances if own[:depth] == module and own[depth:])
    for key in keys or dict.fromkeys(key for own, key in calls if own == name) or [""]:
        inner = _Scope(file, (*module, (name, key)))
        configuration = _configuration(file, inner.module)
        for output in rest[:1] or _output_names(configuration):
            expression = dig(configuration, "outputs", output, "expression")
            # With no output named, any may be the one that is used.
            yield from _part(inner, expression, rest[1:] if rest else ["*"])


def _output_names(configuration: Any) -> list[str]:
    outputs = dig(configuration, "outputs")
    return list(outputs) if isinstance(outputs, dict) else []


def _part(scope: _Scope, expression: Any, rest: list[str]) -> list[Referent]:
    """`rest` picks an item or an attribute of the expression's value."""
    found = [each._replace(exact=False) for each in _follow(scope, _references(expression))]
    if rest and rest[0][0] == "[":
        return _at_key(found, rest[0][1:])
    return [each._replace(shared=True) for each in found] if rest else found
