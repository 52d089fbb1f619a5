import pytest

from tests.builders import container, explain, node, pod
from tests.replies import scores


def image_scores(images, version=None, **spec):
    reply = explain(node("a1", images=images), node("a2"), pod(**spec), version=version)
    return scores(reply, "ImageLocality")


@pytest.mark.parametrize(
    ("held", "mebibytes", "wanted", "expected"),
    [
        pytest.param("web:1", 1000, "web:1", 48, id="on half the nodes: 100 * 477 // 977"),
        pytest.param("web:1", 46, "web:1", 0, id="too small to matter"),
        pytest.param("web:1", 9000, "web:1", 100, id="capped"),
        pytest.param("hub:5000/web:latest", 9000, "hub:5000/web", 100, id="latest is implied"),
        pytest.param("example.com/library/web:1", 9000, "web:1", 0, id="names are plain text"),
    ],
)
def test_a_node_that_holds_the_image_scores_by_its_size(held, mebibytes, wanted, expected):
    assert image_scores({held: mebibytes}, containers=[container(image=wanted)]) == [expected, 0]


@pytest.mark.parametrize(("version", "expected"), [("1.29", 0), ("1.30", 49)])
def test_init_containers_count_from_1_30(version, expected):
    setup = [container("setup", image="tool:1")]

    assert image_scores({"tool:1": 2000}, version, initContainers=setup) == [expected, 0]
