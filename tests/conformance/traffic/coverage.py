"""What the random layouts made the controller and kube-proxy do, so that no suite is idle."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tests.conformance.control_plane import Manifest
from tests.conformance.traffic.layouts import HOSTNAME, RACK, REGION, ZONE
from tests.conformance.traffic.recording import Outcome, Recording, Rule
from tests.conformance.traffic.services import DISTRIBUTIONS
from tests.conformance.traffic.stage import asks_for_auto, has_topology_keys

HINTS = (
    "Auto: hints stay in their zones",
    "Auto: hints cross zones",
    "Auto: Insufficient Node information",
    "Auto: Insufficient number of",
    "Auto: Unable to allocate",
    "Auto: One or more",
    "refused",
)
ROUTES = (
    "default: all",
    *(f"{mode}: some" for mode in ("Auto", *DISTRIBUTIONS, "given hints")),
    *(
        f"{side} Local: {result}"
        for side in ("internal", "external")
        for result in ("some", "none")
    ),
    "terminating fallback",
    "iptables",
    "nftables",
)
KEYS = (
    f"[{HOSTNAME}]: some",
    f"[{HOSTNAME}]: none",
    f"[{ZONE}]: some",
    f"[{REGION}]: none",
    f"[{RACK}]: none",
    "[*]: all",
    "hostname label unlike the name",
    "refused",
)


def coverage(recordings: Iterable[Recording]) -> Counter[str]:
    return Counter(
        mark
        for recording in recordings
        for outcome in recording.outcomes
        for mark in _marks(recording, outcome)
    )


def _marks(recording: Recording, outcome: Outcome) -> Iterator[str]:
    if outcome.stored is None:
        yield "refused"
        return
    endpoints = recording.endpoints(outcome)
    if outcome.withheld:
        yield "Auto: " + " ".join(outcome.withheld.split()[:3]).rstrip(":")
    elif asks_for_auto(outcome.submitted) and not has_topology_keys(recording.version):
        hinted = [each for each in endpoints.values() if "hints" in each]
        stay = all(each["hints"]["forZones"] == [{"name": each["zone"]}] for each in hinted)
        yield "Auto: hints stay in their zones" if stay else "Auto: hints cross zones"
    for rule in outcome.rules:
        yield from _rule_marks(recording, outcome, rule, endpoints)


def _rule_marks(
    recording: Recording, outcome: Outcome, rule: Rule, endpoints: dict[str, Manifest]
) -> Iterator[str]:
    yield recording.proxies[rule.node]
    ready = {pod for pod, each in endpoints.items() if each["conditions"].get("ready", True)}
    if set(rule.pods) - ready:
        yield "terminating fallback"
    # A named port leaves pods out in any mode.
    elif rule.port == "plain":
        result = "none" if not rule.pods else "all" if set(rule.pods) == ready else "some"
        yield f"{_mode(outcome, rule)}: {result}"
    (node,) = (each for each in recording.nodes if each["metadata"]["name"] == rule.node)
    keys = outcome.submitted["spec"].get("topologyKeys", ())
    if HOSTNAME in keys and node["metadata"]["labels"][HOSTNAME] != rule.node:
        yield "hostname label unlike the name"


def _mode(outcome: Outcome, rule: Rule) -> str:
    spec = (outcome.stored or {})["spec"]
    side = "external" if rule.external else "internal"
    if spec.get(f"{side}TrafficPolicy") == "Local":
        return f"{side} Local"
    if keys := spec.get("topologyKeys"):
        return f"[{keys[0]}]" if len(keys) == 1 else "several keys"
    if "selector" not in spec:
        return "given hints"
    return (
        "Auto" if asks_for_auto(outcome.submitted) else spec.get("trafficDistribution", "default")
    )
