"""Launched nodes and cost in the reports of `plan`."""

import pytest

import bayplan
from tests import builders as b
from tests.reports.samples import NODES, autoscaled, node_pool, plan, subjects, too_big, waiving

WEB = b.deployment("web", 3, cpu=1)
SPOT_PRICE = {
    "instanceType": "m5.large",
    "zone": "us-east-1a",
    "capacityType": "spot",
    "hourly": 0.04,
}


def fit(*objects, **options):
    return plan(*objects, only="fit", **options)


def lines(reply, **options):
    return [" ".join(line.split()) for line in bayplan.render(reply, "text", **options).split("\n")]


def about_prices(reply):
    return [each for each in reply.assumptions if "price" in each]


def test_both_kinds_of_node_are_shown_together():
    shown = lines(fit(autoscaled(), WEB, b.daemon_set()))

    assert shown[0] == "2 workloads on 3 nodes (2 launched) in 1 zone: 1 note"
    assert "Cost: 210 USD a month for 3 nodes, of which 140 USD for the 2 launched." in shown
    assert "pool m5.large on-demand 2 140 USD us-east-1a (2)" in shown
    assert "deployment/default/web 3/3 pool-1, pool-new-1, pool-new-2" in shown
    assert "daemonset/default/agent 3/3 pool-1, pool-new-1, pool-new-2" in shown
    is_marked = {line.split()[0]: "70 USD a month" in line for line in shown if line[:5] == "pool-"}
    assert is_marked == {"pool-1": False, "pool-new-1": True, "pool-new-2": True}
    assert any(line.startswith("us-east-1a 3 ") for line in shown)


def test_a_hundred_launched_nodes_are_summed_unless_all_are_asked_for():
    reply = fit(*node_pool("m5.large"), b.deployment("web", 100, cpu=1))

    shown = lines(reply)

    assert shown[0].startswith("1 workload on 100 launched nodes in 1 zone")
    assert "Cost: 7,008 USD a month for 100 launched nodes." in shown
    assert "apps m5.large on-demand 100 7,008 USD us-east-1a (100)" in shown
    assert "and 95 more nodes; -v shows all" in shown
    assert sum(line.startswith("apps-new-") for line in lines(reply, verbose=True)) == 100


def test_pods_that_no_launch_helps_stay_pending_and_keep_their_cause():
    merged = fit(autoscaled(), WEB, too_big("big")).after_launches()

    own = {each.name[-3:]: each for each in merged.workloads if not each.assumed}
    assert (own["web"].placed, own["web"].pending, own["web"].pending_cause) == (3, 0, None)
    assert (own["big"].placed, own["big"].pending, bool(own["big"].pending_cause)) == (0, 2, True)
    assert merged.after_launches() == merged


def test_a_pod_on_a_launched_node_counts_as_pending_and_names_the_node():
    reply = fit(autoscaled(), WEB, pods=True)

    pods = [each for each in reply.pods if each.workload == "deployment/default/web"]
    places = {(each.node, each.launched_node) for each in pods}
    assert places == {("pool-1", None), (None, "pool-new-1"), (None, "pool-new-2")}
    assert sum("(launched) us-east-1a" in line for line in lines(reply)) == 2


@pytest.mark.parametrize(
    ("objects", "summary"),
    [
        ([autoscaled(), WEB], "3 of 3 pods placed, 2 of them on 2 nodes to be launched;"),
        ([*node_pool("m5.large"), WEB], "3 of 3 pods placed on 3 nodes to be launched;"),
        ([*node_pool("m5.2xlarge"), WEB, too_big("big")], "3 of 5 pods placed on 1 node to be"),
        ([*node_pool("m5.large"), too_big()], "0 of 2 pods placed"),
    ],
)
def test_the_summary_of_fit_counts_pods_on_both_kinds(objects, summary):
    assert fit(*objects).answers[0].summary.startswith(summary)


def test_workloads_that_wait_for_nodes_share_one_note_and_can_be_waived_alone():
    many = [b.deployment(f"app{n}", 2, cpu=1) for n in range(10)]

    reply = fit(*node_pool("m5.large"), *many)
    waived = fit(*node_pool("m5.large"), waiving(many[0], "waits-for-node"), *many[1:])

    (note,) = reply.findings
    assert (
        note.message
        == "20 pods of 10 workloads wait for 20 nodes, which Karpenter can add to NodePool apps."
    )
    assert (len(subjects(reply.findings)), len(subjects(waived.findings))) == (10, 9)


def test_ips_marks_launched_nodes():
    shown = lines(bayplan.ips(b.load(*node_pool("m5.large"), WEB)))

    assert sum("(launched) m5.large" in line for line in shown) == 3


def test_markdown_gives_the_cost_once_and_not_collapsed():
    text = bayplan.render(fit(autoscaled(), WEB), "markdown")

    assert text.count("Cost: ") == 1
    assert "Cost: 210 USD a month" in text.partition("<details")[0]
    assert "LAUNCHED FOR" in text


def test_nodes_without_a_price_have_no_cost():
    reply = fit(*NODES, WEB)

    assert (about_prices(reply), "Cost" in bayplan.render(reply, "text")) == ([], False)


def test_nodes_without_a_price_are_counted_beside_those_with_one():
    reply = fit(*NODES, autoscaled())

    assert "Cost: 70 USD a month for 1 of 3 nodes." in lines(reply)
    assert about_prices(reply)[-1].startswith("Cost leaves out 2 nodes with no known price")


@pytest.mark.parametrize(
    ("zone", "ending", "money"),
    [
        ("us-east-1a", "for us-east-1.", "210 USD a month"),
        ("eu-west-1a", "for us-east-1, which stand in for those of eu-west-1.", "210 USD a month"),
        ("cn-north-1a", "for cn-north-1.", " CNY a month"),
    ],
)
def test_the_price_list_is_named(zone, ending, money):
    reply = fit(*node_pool("m5.large", zone=zone), WEB)

    (said,) = about_prices(reply)
    assert said.startswith("Cost counts only instances, for 730 hours a month, at AWS's on-demand")
    assert said.endswith(ending)
    assert money in bayplan.render(reply, "text")


def test_on_demand_is_said_to_stand_in_for_spot_only_where_it_does():
    guessed = fit(*node_pool("m5.large", capacity_type="spot"), WEB)
    given = fit(*node_pool("m5.large", capacity_type="spot", offerings=[SPOT_PRICE]), WEB)

    cost = "Cost: 210 USD a month for 3 launched nodes. 3 spot nodes are priced as on-demand."
    assert cost in lines(guessed)
    assert about_prices(guessed)[1].startswith("On-demand prices stand in for 3 spot nodes.")
    assert "Cost: 88 USD a month for 3 launched nodes." in lines(given)
    assert [each.rpartition(", ")[2] for each in about_prices(given)] == ["at the input's prices."]
