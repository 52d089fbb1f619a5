import json
import shutil
import subprocess

import pytest
import yaml

import bayplan
from tests import builders as b
from tests.cli.command import CASES, run
from tests.remedies.build import NODES, titles

APART = b.away_from(b.term("web"))


@pytest.fixture
def saved(tmp_path):
    def save(*manifests):
        path = tmp_path / "input.yaml"
        path.write_text(yaml.safe_dump_all(json.loads(json.dumps(manifests)), sort_keys=False))
        return path

    return save


def codes(path):
    return {finding.code for finding in bayplan.plan(bayplan.load(path), runs=5).findings}


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ("tainted-zone", "pending"),
        ("rollout-deadlock", "rollout-stuck"),
        ("rollout-skew", "rollout-skew"),
        ("dead-zone", "no-recovery"),
        ("drain-blocked", "drain-blocked"),
        ("idle-rules", "idle-rule"),
        ("hints-off", "hints-off"),
        ("topology-keys", "traffic-dropped"),
    ],
)
def test_writing_removes_the_finding_and_a_second_run_proposes_nothing(tmp_path, case, code):
    path = shutil.copy(CASES / f"{case}.yaml", tmp_path)
    assert code in codes(path)

    first = bayplan.fix(path, write=True, runs=5)
    second = bayplan.fix(path, runs=5)

    assert first.written
    assert not first.has_findings("error")
    assert code not in codes(path)
    assert (second.fixed, second.diff) == ((), "")


def test_without_write_no_file_changes_and_git_applies_the_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, original = tmp_path / "app.yaml", (CASES / "drain-blocked.yaml").read_bytes()
    path.write_bytes(original.replace(b"\n", b"\r\n"))

    output = run("fix", "app.yaml").stdout_bytes
    assert "drain-blocked" in codes(path)
    subprocess.run(["git", "apply", "-"], input=output, check=True, capture_output=True)

    assert path.read_bytes().endswith(b"  maxUnavailable: 1\r\n")


def test_standard_input_gets_patches_and_keeps_its_findings():
    result = run("fix", "-", "--write", stdin=(CASES / "rollout-deadlock.yaml").read_text())

    assert "kubectl patch deployment" in result.stdout
    assert '"maxUnavailable":1' in result.stdout.replace(" ", "")
    assert result.exit_code == 1


def test_a_change_that_costs_the_only_pod_waits_to_be_allowed(saved):
    path = saved(*NODES, b.deployment(), b.budget("web", "web", minAvailable=1))

    held, allowed = bayplan.fix(path), bayplan.fix(path, allow_weaker=True)

    (left,) = held.unfixed
    assert not held.fixed
    assert "--allow-weaker" in next(o for o in left.alternatives if o.weakens).not_chosen_because
    assert allowed.fixed[0].chosen.price == "Its only pod is down during a drain."


def test_when_nothing_works_it_says_what_it_tried(saved):
    rule = b.spread(b.ZONE, "web")
    path = saved(*NODES, b.deployment(cpu="64", topologySpreadConstraints=[rule]))

    result = run("fix", path, "--write")

    assert "Tried nodeTaintsPolicy: Honor" in result.stdout
    assert "No change worked" in result.stdout
    assert result.exit_code == 1


def test_a_fix_that_would_get_the_update_stuck_is_not_made_alone(saved):
    """Zone c has room for one pod, so a new pod waits there for the old one, which waits for it."""
    nodes = [*b.zoned("a1", "b1"), b.node("c1", cpu=1, zone="c")]
    surge = {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    web = b.deployment(
        "web", 3, cpu="1", topologySpreadConstraints=[b.spread(b.ZONE, "web")], own=surge
    )
    path = saved(*nodes, web)

    reply = bayplan.fix(path, only="rollout-skew", write=True)

    (treatment,) = reply.fixed
    assert treatment.chosen.title.startswith("matchLabelKeys")
    assert treatment.chosen.title.endswith("maxSurge: 0, maxUnavailable: 1")
    assert not {"rollout-stuck", "rollout-skew"} & codes(path)


def test_replicas_that_share_a_zone_get_a_spread_rule(saved):
    web = b.deployment("web", 2, affinity=b.preferring((100, b.node_term(b.ZONE, "In", "a"))))
    path = saved(*b.zoned("a1", "a2", "b1", "c1"), web)

    assert titles(bayplan.fix(path, write=True)) == [
        f"a hard spread over {b.ZONE}, with maxSkew: 1"
    ]
    assert not codes(path)


@pytest.mark.parametrize(
    ("mistyped", "title"),
    [
        (b.budget("web", "wbe", maxUnavailable=1), "app=web, in place of app=wbe"),
        (b.service("web", "webb"), "app=web, in place of app=webb"),
        (b.deployment("api", nodeSelector={"poool": "main"}), "pool=main, in place of poool=main"),
        (b.deployment("api", nodeSelector={"pool": "mian"}), "pool=main, in place of pool=mian"),
        (b.deployment("api", toleration=[{"key": "x"}]), "tolerations, in place of toleration"),
    ],
)
def test_an_unambiguous_typo_is_corrected(saved, mistyped, title):
    nodes = b.zoned("a1", "b1", labels={"pool": "main"})

    assert titles(bayplan.fix(saved(*nodes, b.deployment("web", 2), mistyped))) == [title]


@pytest.mark.parametrize("apps", [("cart1", "cart2"), ("checkout",)])
def test_a_selector_with_two_readings_or_none_is_left(saved, apps):
    path = saved(*NODES, *map(b.deployment, apps), b.budget("cart", "cart", maxUnavailable=1))

    reply = bayplan.fix(path)

    assert (reply.fixed, reply.unfixed[0].finding.code) == ((), "idle-rule")


def test_many_findings_are_fixed_together_less_those_that_a_change_does_not_fix(saved):
    stuck = [b.deployment(f"web{n}", 3, affinity=b.away_from(b.term(f"web{n}"))) for n in range(8)]
    path = saved(
        *NODES,
        *stuck,
        b.deployment("huge", cpu="64", topologySpreadConstraints=[b.spread(b.ZONE, "huge")]),
    )

    reply = bayplan.fix(path, only=["rollout-stuck", "pending"], write=True, runs=2)

    assert titles(reply) == ["maxSurge: 0, maxUnavailable: 1"] * 8
    assert [each.finding.object for each in reply.unfixed] == ["deployment/default/huge"]
    assert any("checked together" in each for each in reply.assumptions)
    assert "rollout-stuck" not in codes(path)


def test_a_waived_finding_is_not_fixed(saved):
    config = b.config() | {"waivers": [{"code": "rollout-stuck", "reason": "by hand"}]}

    assert not bayplan.fix(saved(*NODES, b.deployment("web", 3, affinity=APART), config)).fixed


def test_slots_are_requested_only_once_the_config_advertises_them(tmp_path):
    path = tmp_path / "big-pods.yaml"
    shutil.copy(CASES / path.name, path)

    before = bayplan.fix(path, write=True, only="node-overload", runs=3)
    (comparison,) = before.pods_per_node
    assert path.read_bytes() == (CASES / path.name).read_bytes()
    (tmp_path / "config.yaml").write_text(comparison.steps[0].yaml)
    after = bayplan.fix(tmp_path, write=True, only="node-overload", runs=3)

    assert titles(after) == [f"one {comparison.slot_resource} for each pod"]
    assert "node-overload" not in codes(tmp_path)


def test_an_unknown_code_is_refused():
    with pytest.raises(bayplan.UsageError, match="did you mean rollout-stuck"):
        bayplan.fix(CASES / "dead-zone.yaml", only="rollout-stuk")


def test_what_the_baseline_knows_is_left_alone_and_counted(saved, tmp_path):
    old = (*NODES, b.deployment("web", 3, affinity=APART))
    baseline = tmp_path / "baseline.json"
    baseline.write_text(run("plan", saved(*old), "-o", "json").stdout)
    path = saved(*old, b.deployment("api", 2), b.budget("api", "api", minAvailable=2))

    result = run("fix", path, "--baseline", baseline, "--write")

    assert result.stdout.startswith("1 change, no fault left; 2 known.")
    assert result.exit_code == 0
    assert codes(path) == {"rollout-stuck", "no-recovery"}
