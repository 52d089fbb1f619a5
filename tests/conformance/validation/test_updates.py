"""The real API server judges the same updates as `bayplan.load`."""

import json

import pytest

import bayplan
from tests.conformance.control_plane import Client
from tests.inputs.merge.updates import UPDATES, Update


@pytest.mark.parametrize("update", UPDATES, ids=str)
def test_both_refuse_the_same_updates(api_server: Client, update: Update) -> None:
    live = api_server.create(update.live)
    try:
        merge = "application/merge-patch+json"
        path = api_server.path(live)
        reply = api_server.request("PATCH", path, update.manifest, content_type=merge, dryRun="All")
    finally:
        api_server.delete(live)
    assert reply.status == (422 if update.is_refused else 200), reply.body
    texts = [bayplan.InputText("in", json.dumps(each).encode()) for each in (live, update.manifest)]
    findings = bayplan.load(texts).findings
    assert [each.code for each in findings] == ["invalid"] * update.is_refused
