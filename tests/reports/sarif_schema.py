"""What SARIF 2.1.0 demands of the objects that bayplan writes, as a JSON schema.

No other property is allowed, so that a misspelt one is caught.
"""

import json

import jsonschema

_TEXT = {"type": "string", "minLength": 1}
_URI = {"type": "string", "pattern": r"^([A-Za-z0-9\-._~/]|%[0-9A-F]{2}|^file:)+$"}


def _object(required=(), **properties):
    return {
        "type": "object",
        "required": list(required),
        "properties": properties,
        "additionalProperties": False,
    }


def _list(items, **limits):
    return {"type": "array", "items": items, **limits}


_MESSAGE = _object(["text"], text=_TEXT, markdown=_TEXT)
_LEVEL = {"enum": ["none", "note", "warning", "error"]}
_LOCATION = _object(
    ["physicalLocation"],
    physicalLocation=_object(
        ["artifactLocation"],
        artifactLocation=_object(["uri"], uri=_URI, uriBaseId=_TEXT, description=_MESSAGE),
        region=_object(["startLine"], startLine={"type": "integer", "minimum": 1}),
    ),
    logicalLocations=_list(_object(fullyQualifiedName=_TEXT, kind=_TEXT), uniqueItems=True),
)
_SUPPRESSION = _object(
    ["kind"],
    kind={"enum": ["inSource", "external"]},
    status={"enum": ["accepted", "underReview", "rejected"]},
    justification=_TEXT,
    location=_LOCATION,
)
_RESULT = _object(
    ["message", "ruleId", "locations", "suppressions"],
    ruleId=_TEXT,
    ruleIndex={"type": "integer", "minimum": 0},
    level=_LEVEL,
    message=_MESSAGE,
    locations=_list(_LOCATION, minItems=1),
    partialFingerprints={"type": "object", "additionalProperties": _TEXT},
    suppressions=_list(_SUPPRESSION, uniqueItems=True),
    baselineState={"enum": ["new", "unchanged", "updated", "absent"]},
)
_RULE = _object(
    ["id", "shortDescription", "fullDescription", "help"],
    id=_TEXT,
    name=_TEXT,
    shortDescription=_MESSAGE,
    fullDescription=_MESSAGE,
    help=_MESSAGE,
)
_INVOCATION = _object(
    ["executionSuccessful"],
    executionSuccessful={"type": "boolean"},
    toolExecutionNotifications=_list(_object(["message"], level=_LEVEL, message=_MESSAGE)),
)
_DRIVER = _object(["name"], name=_TEXT, version=_TEXT, rules=_list(_RULE, uniqueItems=True))
_RUN = _object(
    ["tool", "results"],
    tool=_object(["driver"], driver=_DRIVER),
    invocations=_list(_INVOCATION),
    results=_list(_RESULT),
    properties={"type": "object"},
)
_LOG = jsonschema.Draft7Validator(
    _object(["version", "runs"], version={"const": "2.1.0"}, runs=_list(_RUN), **{"$schema": _TEXT})
)


def valid_run(text):
    """The log's one run, once it has passed the schema and the rules that no schema can state."""
    log = json.loads(text)
    _LOG.validate(log)
    (run,) = log["runs"]
    rules, results = run["tool"]["driver"]["rules"], run["results"]
    assert all(rules[each["ruleIndex"]]["id"] == each["ruleId"] for each in results)
    assert len({"baselineState" in each for each in results}) <= 1
    assert len({each["partialFingerprints"]["bayplan/v1"] for each in results}) == len(results)
    return run
