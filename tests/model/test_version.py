import pytest

from bayplan.model.version import KubernetesVersion


@pytest.mark.parametrize(
    ("text", "read"),
    [("1.30", "1.30"), ("v1.34.3-eks-49d8fe8", "1.34.3"), ("v1.31.0+k3s1", "1.31.0")],
)
def test_a_vendors_suffix_is_dropped(text, read):
    assert str(KubernetesVersion.parse(text)) == read


@pytest.mark.parametrize("text", ["", "latest", "1", "2.1", "1.x", "1.34.3.1"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="is not a Kubernetes version"):
        KubernetesVersion.parse(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1.33.9", False), ("1.34.0", False), ("1.34.2", True), ("1.34", True), ("1.100.0", True)],
)
def test_a_version_without_a_patch_stands_for_the_newest(text, expected):
    assert KubernetesVersion.parse(text).at_least(34, 2) is expected
