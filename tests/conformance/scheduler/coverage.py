"""What a set of recordings exercised. Agreement says nothing about a rule that never fired."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tests.conformance.scheduler.generator.profiles import SCORE_PLUGINS
from tests.conformance.scheduler.recording import Recording, Verdict

# In the words of 1.34.3. NodeName's reason is absent: a pod that names a node is never scheduled.
REASONS = (
    "node(s) were unschedulable",
    "node(s) had untolerated taint(s)",
    "node(s) didn't match scheduler-enforced node affinity",
    "node(s) didn't match Pod's node affinity/selector",
    "node(s) didn't satisfy plugin(s) [NodeAffinity]",
    "pod affinity terms conflict",
    "node(s) didn't have free ports for the requested pod ports",
    "Too many pods",
    "Insufficient cpu",
    "Insufficient memory",
    "Insufficient ephemeral-storage",
    "Insufficient example.com/gpu",
    "Insufficient hugepages-2Mi",
    "node(s) had no available disk",
    "ReadWriteOncePod access mode already in-use",
    "node(s) exceed max volume count",
    "node(s) didn't match PersistentVolume's node affinity",
    "node(s) didn't find available persistent volumes to bind",
    "node(s) did not have enough free storage",
    "pvc(s) bound to non-existent pv(s)",
    "node(s) had no available volume zone",
    'persistentvolumeclaim "missing" not found',
    "waiting for ephemeral volume controller",
    "bound to non-existent persistentvolume",
    "is being deleted",
    "pod has unbound immediate PersistentVolumeClaims",
    "topology spread constraints (missing required label)",
    "topology spread constraints,",
    "node(s) didn't match pod affinity rules",
    "node(s) didn't match pod anti-affinity rules",
    "node(s) didn't satisfy existing pods anti-affinity rules",
    "Preemption is not helpful for scheduling",
    "No preemption victims found for incoming pod",
    "not eligible due to preemptionPolicy=Never",
)
OUTCOMES = ("scored", "one feasible node", "failed", "preempted")
EXPECTED = (*OUTCOMES, "several nodes to preempt on", *SCORE_PLUGINS, *REASONS)


def coverage(recordings: Iterable[Recording]) -> Counter[str]:
    """The number of pods that show each entry of EXPECTED."""
    return Counter(
        mark for each in recordings for turn in each.turns for mark in _marks(turn.verdict)
    )


def _marks(verdict: Verdict) -> Iterator[str]:
    if verdict.message is None:
        yield "scored" if verdict.totals else "one feasible node"
    else:
        yield "failed" if verdict.nominated is None else "preempted"
        # The comma tells a reason from a longer one that starts the same way.
        text = f"{verdict.message} ".replace(". ", ", ")
        yield from (reason for reason in REASONS if reason in text)
    if len(verdict.victims) > 1:
        yield "several nodes to preempt on"
    for plugin in SCORE_PLUGINS:
        # A plugin counts only where it tells nodes apart.
        if len({scores.get(plugin) for scores in verdict.scores.values()}) > 1:
            yield plugin
