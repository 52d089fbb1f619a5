from msgspec.structs import replace

import bayplan
from bayplan.model.findings import Finding
from tests import builders as b
from tests.cli.command import CASES, run


def lines_of(*arguments, **options):
    return [" ".join(line.split()) for line in run(*arguments, **options).stdout.splitlines()]


def test_a_plan_gives_the_verdict_first_and_then_the_finding_and_the_tables():
    path = CASES / "tainted-zone.yaml"

    lines = lines_of("plan", path, "--pods", "--only", "fit")

    assert lines[0] == "1 workload on 2 nodes in 2 zones: 1 error"
    assert lines[2].startswith("fit FAIL 1 of 2 pods placed")
    assert lines[4] == f"error pending deployment/default/nginx {path}:40"
    assert lines[6].startswith("Kubernetes says: 0/2 nodes are available")
    assert lines[7].startswith("Fix: ")
    assert "deployment/default/nginx 1/2 worker" in lines
    assert any(line.startswith("worker tianjin 1/110 100m/4 ") for line in lines)
    assert any(line.endswith(" Pending - -") for line in lines)


def test_an_incomplete_plan_says_so_in_its_first_line():
    assert lines_of("plan", "-", stdin=[b.deployment()])[0].endswith("; incomplete")


def test_long_tables_are_cut_but_keep_what_failed_and_verbose_shows_all():
    objects = [*(b.deployment(f"app-{n}") for n in range(19)), b.deployment("huge", cpu=9)]
    arguments = ("plan", "-", "--nodes", "18:cpu=1,memory=1Gi")

    short, full = lines_of(*arguments, stdin=objects), lines_of(*arguments, "-v", stdin=objects)

    assert "deployment/default/huge 0/1" in short
    assert {"and 15 more workloads; -v shows all", "and 13 more nodes; -v shows all"} <= set(short)
    assert sum(line.startswith("deployment/") for line in full) == 20


def test_many_findings_of_one_code_are_cut():
    objects = [b.node("a1"), *(b.deployment(f"app-{n}", claims=[f"of-{n}"]) for n in range(12))]

    assert "error pending 4 more; -v shows all" in lines_of("plan", "-", stdin=objects)


def test_a_long_report_shows_one_warning_for_each_fix_and_verbose_shows_all():
    fixes = ["Add nodes."] * 6 + ["Raise the quota."]
    found = [Finding("pending", "warning", f"app-{n}", "No.", fix=f) for n, f in enumerate(fixes)]
    found.append(Finding("subnet-tight", "note", "subnet/a", "It is nearly full."))
    reply = replace(bayplan.plan(b.load(b.node("a1"))), findings=tuple(found))

    short, full = (bayplan.render(reply, verbose=each) for each in (False, True))

    assert [text.count("Fix: Add nodes.") for text in (short, full)] == [1, 6]
    assert "Fix: Raise the quota." in short
    assert "pending  5 more; -v shows all" in short
    assert ["It is nearly full." in text for text in (short, full)] == [False, True]


def test_an_explanation_ranks_the_nodes_that_fit_and_says_why_the_others_do_not():
    nodes = [b.node("half"), b.node("quarter", 8, "32Gi"), b.node("small", 1)]

    lines = lines_of("explain", "pod/new", "-", stdin=[*nodes, b.pod(cpu=2, memory="8Gi")])

    assert lines[0] == "pod/default/new fits 2 of 3 nodes, judged at its turn in the plan"
    table = lines.index("NODE SCORE TAINTS FIT BALANCE IMAGES")
    assert lines[table + 1 : table + 3] == ["quarter 475 300 75 100 0", "half 450 300 50 100 0"]
    assert "small Insufficient cpu" in lines


def test_an_explanation_gives_the_schedulers_message_once():
    text = run("explain", "deploy/nginx", CASES / "tainted-zone.yaml").stdout

    assert text.count("Kubernetes says") == text.count("Fix:") == 1
