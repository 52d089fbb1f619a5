"""Waiting for nodes is one note in a plan, whichever questions meet it."""

from pathlib import Path

import bayplan

EXAMPLE = Path(__file__).parents[2] / "examples" / "karpenter"


def test_a_plan_has_one_note_and_each_workload_one_part():
    reply = bayplan.plan(bayplan.load(EXAMPLE), only=["fit", "rollout", "outage"], runs=1)

    [note] = [each for each in reply.findings if each.code == "waits-for-node"]
    assert note.message.endswith("also wait for a node in an update and after an outage.")
    assert len(note.parts) == len({part.object for part in note.parts}) > 1
