"""Small clusters whose answers were observed on a real control plane, or derived from its rules."""

from pathlib import Path

import pytest

import bayplan
from tests.replies import codes, planned

CASES = Path(__file__).parent / "cases"
WITH_FINDINGS = {
    "tainted-zone": [("error", "pending")],
    "idle-rules": [("warning", "idle-rule")] * 2,
    "topology-keys": [("warning", "removed-field")],
}


def plan(name, seed=0):
    return bayplan.plan(bayplan.load(CASES / f"{name}.yaml"), only=["rules", "fit"], seed=seed)


def line_of(finding):
    return Path(finding.file).read_text().splitlines()[finding.line - 1]


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.yaml")))
def test_each_case_has_only_its_known_findings(name):
    reply = plan(name)

    assert (reply.complete, codes(reply)) == (True, WITH_FINDINGS.get(name, []))
    assert sum(each.replicas - each.placed for each in reply.workloads) == (name == "tainted-zone")


def test_a_tainted_zone_still_counts_as_a_domain():
    reply = plan("tainted-zone")

    nginx, (finding,) = planned(reply, "nginx"), reply.findings
    assert (nginx.nodes, nginx.pending) == ({"worker": 1}, 1)
    assert nginx.pending_reason.startswith(
        "0/2 nodes are available: 1 node(s) didn't match pod topology spread constraints, "
        "1 node(s) had untolerated taint(s). "
    )
    assert (
        "beijing counts as a domain with 0 pods although its only node is tainted"
        in finding.message
    )
    assert "nodeTaintsPolicy: Honor" in finding.fix
    assert "maxSkew: 1" in line_of(finding)


def test_idle_rules_are_named_at_their_own_lines():
    web, api = plan("idle-rules").findings

    assert (web.object, api.object) == ("deployment/default/web", "deployment/default/api")
    assert "counts no pods" in web.message
    assert "(nearest: kubernetes.io/hostname)" in api.message
    assert ("maxSkew: 1" in line_of(web), "labelSelector" in line_of(api)) == (True, True)


@pytest.mark.parametrize("seed", range(5))
def test_big_pods_install_evenly(seed):
    assert sorted(planned(plan("big-pods", seed), "big").nodes.values()) == [4] * 4 + [5] * 4
