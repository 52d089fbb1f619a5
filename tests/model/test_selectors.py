import pytest

from bayplan.model.selectors import LabelSelector, NodeSelectorTerm, Requirement


@pytest.mark.parametrize(
    ("operator", "values", "allowed", "refused", "text"),
    [
        ("In", ("a",), ["a"], ["b", "", None], "k=a"),
        ("In", ("a", ""), ["a", ""], ["b", None], "k in (a,)"),
        ("NotIn", ("a",), ["b", "", None], ["a"], "k!=a"),
        ("Exists", (), ["a", ""], [None], "k"),
        ("DoesNotExist", (), [None], ["a", ""], "!k"),
        ("Gt", ("9",), ["10", "010"], ["9", "10.5", "1_0", "new", "9" * 19, None], "k>9"),
        ("Lt", ("9",), ["8", "-1"], ["9", "10", "", None], "k<9"),
    ],
)
def test_each_operator(operator, values, allowed, refused, text):
    requirement = Requirement("k", operator, values)

    assert [value for value in allowed + refused if requirement.allows(value)] == allowed
    assert str(requirement) == text


def test_a_label_selector_needs_all_of_its_requirements():
    selector = LabelSelector.of({"tier": "back", "app": "db"})

    assert selector.matches({"app": "db", "tier": "back", "more": "x"})
    assert not selector.matches({"app": "db"})
    assert str(selector) == "app=db,tier=back"


def test_an_empty_selector_matches_every_pod_but_an_empty_term_no_node():
    assert LabelSelector().matches({})
    assert not NodeSelectorTerm().matches("a1", {"k": "v"})


def test_a_term_needs_both_its_labels_and_its_name():
    term = NodeSelectorTerm(
        (Requirement("disk", "Exists"),), (Requirement("metadata.name", "In", ("a1",)),)
    )

    assert term.matches("a1", {"disk": "ssd"})
    assert not term.matches("a2", {"disk": "ssd"})
    assert not term.matches("a1", {})
