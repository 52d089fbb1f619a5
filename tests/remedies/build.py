"""What the tests of `fix` share."""

import bayplan
from tests import builders as b

NODES = b.zoned("a1", "b1", "c1")
ZONES = ["us-west-2a", "us-west-2b", "us-west-2c"]
RECREATE = {"strategy": {"type": "Recreate"}}


def fix(*manifests, version=None, **options):
    given = bayplan.InputText("input.json", b.as_json(*manifests).encode())
    return bayplan.fix(given, runs=2, kubernetes_version=version, **options)


def titles(reply):
    return [each.chosen.title for each in reply.fixed]


def offered(reply):
    return [option.title for each in reply.unfixed for option in each.alternatives]
