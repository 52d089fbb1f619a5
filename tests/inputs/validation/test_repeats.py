"""A value that has passed must not excuse one that merely resembles it."""

import pytest

from bayplan.documents import read_text
from bayplan.inputs.kubernetes.validation import validate
from tests import builders as b


def codes(**fields):
    deployment = b.deployment()
    deployment["spec"]["template"]["spec"]["containers"][0] |= fields
    (document,) = read_text(b.as_json(deployment), "web.json")
    return [finding.code for finding in validate(document, "deployment/default/web", None)]


@pytest.mark.parametrize(
    ("good", "bad", "code"),
    [
        ({"stdin": True}, {"stdin": 1}, "invalid"),
        ({"ports": [{"containerPort": 1}]}, {"ports": [{"containerPort": 0}]}, "invalid"),
        ({"resources": {"limits": {}}}, {"resources": {"limit": {}}}, "unknown-field"),
        ({"args": None}, {"args": None, "name": "_"}, "invalid"),
    ],
)
def test_a_fault_is_found_each_time(good, bad, code):
    assert [codes(**each) for each in (good, bad, good, bad)] == [[], [code], [], [code]]
