"""What is compared for one Service: its refusal, endpoints, hints and each client's pods."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import bayplan
from tests.conformance.control_plane import Manifest
from tests.conformance.traffic import ties
from tests.conformance.traffic.layouts import HOSTNAME, ZONE
from tests.conformance.traffic.recording import Outcome, Recording, Rule
from tests.conformance.traffic.stage import asks_for_auto

Aspect = tuple[str, object, object]
"""What is compared, the answer of Kubernetes, and bayplan's."""

_FAMILY = ", addressType: IPv4"
_KINDS = ("forZones", "forNodes")


class Hints(NamedTuple):
    zones: tuple[str, ...]
    nodes: tuple[str, ...]


@dataclass
class Case:
    recording: Recording
    outcome: Outcome
    cluster: bayplan.Cluster
    dumped: bool

    def differences(self) -> list[Aspect]:
        try:
            return [each for each in self._aspects() if each[1] != each[2]]
        except Exception as error:  # One crash should not hide the other Services' results.
            return [("outcome", "an answer", repr(error))]

    def _aspects(self) -> Iterator[Aspect]:
        yield from self._validation_aspects()
        if self.outcome.stored is None:
            return
        for index, port in enumerate(self.outcome.stored["spec"]["ports"]):
            reply = self._route(port["name"], external=False)
            if index == 0:
                yield from self._endpoint_aspects(reply)
                yield from self._hint_aspects(reply)
            yield from self._client_aspects(port["name"], False, reply)
            if "nodePort" in port:
                reply = self._route(port["name"], external=True)
                yield from self._client_aspects(port["name"], True, reply)

    def _route(self, port: str, *, external: bool) -> Any:
        target, namespace = f"svc/{self.outcome.name}", self.recording.namespace
        return bayplan.route(
            self.cluster, target, namespace=namespace, external=external, port=port, runs=1
        )

    def _validation_aspects(self) -> Iterator[Aspect]:
        name = f"service/{self.recording.namespace}/{self.outcome.name}"
        said = [
            f"{part.message} {part.quote or ''}"
            for finding in self.cluster.findings
            for part in finding.unfolded
            if (part.code, part.object) == ("invalid", name)
        ]
        yield "refused", bool(self.outcome.refusals), bool(said)
        for refusal in self.outcome.refusals:
            if not any(_gist(refusal) in each for each in said):
                yield "refusal", refusal, said

    def _endpoint_aspects(self, reply: Any) -> Iterator[Aspect]:
        real, ours = self.recording.endpoints(self.outcome), _endpoints_in(reply)
        yield _by_pod(
            "node, zone and readiness",
            {pod: real_state(each) for pod, each in real.items()},
            {pod: (each.node, each.zone, each.ready) for pod, each in ours.items()},
        )
        # Before 1.22 the slices have no such conditions.
        stated = {pod: c for pod, each in real.items() if "serving" in (c := each["conditions"])}
        yield _by_pod(
            "serving and terminating",
            {pod: (each["serving"], each["terminating"]) for pod, each in stated.items()},
            {pod: (e.serving, e.terminating) for pod, e in ours.items() if pod in stated},
        )
        for port in (each["name"] for each in self.outcome.submitted["spec"]["ports"]):
            yield (
                f"endpoints of the port {port}",
                sorted(self.recording.endpoints(self.outcome, port)),
                sorted(pod for pod, each in ours.items() if port in each.ports),
            )

    def _hint_aspects(self, reply: Any) -> Iterator[Aspect]:
        expected, got = self._real_hints(None), _hints_in(reply, None)
        if self._has_ties():
            homes = {pod: each.zone for pod, each in _endpoints_in(reply).items()}
            yield "hinted pods", sorted(expected), sorted(got)
            yield (
                "hints per zone, up to ties",
                self._allocation(expected, homes),
                self._allocation(got, homes),
            )
        else:
            yield _by_pod("hints", expected, got)
        # Under a Local policy hints are idle, and without a selector they are not the controller's.
        if "selector" in self.outcome.submitted["spec"] and not self._is_local(external=False):
            reason = self.outcome.withheld and self.outcome.withheld.removesuffix(_FAMILY)
            yield "reason to withhold hints", reason, reply.traffic.hints_withheld
            yield "hints in use", self._hints_cover(reply.port), reply.hints

    def _hints_cover(self, port: str) -> bool:
        endpoints = self.recording.endpoints(self.outcome, port).values()
        hints = [each.get("hints", {}) for each in endpoints if each["conditions"]["ready"]]
        return bool(hints) and any(all(kind in each for each in hints) for kind in _KINDS)

    def _allocation(self, hints: dict[str, Hints], homes: dict[str, str]) -> dict[str, object]:
        counts = Counter(zone for each in hints.values() for zone in each.zones)
        return {
            "distances from the targets": ties.leftovers(counts, self.recording.nodes),
            "in uncounted zones": ties.outside_counted_zones(counts, self.recording.nodes),
            "moved": sum(each != Hints((homes.get(pod),), ()) for pod, each in hints.items()),
        }

    def _client_aspects(self, port: str, external: bool, reply: Any) -> Iterator[Aspect]:
        clients = {each.node: each for each in reply.clients}
        for rule in self.outcome.rules:
            if (rule.port, rule.external) == (port, external):
                side = "from outside at" if external else "from"
                endpoints = clients[rule.node].endpoints if clients else ()
                yield (
                    f"{port} {side} {rule.node} ({self.recording.proxies[rule.node]})",
                    self._expected_pods(rule, reply),
                    sorted(_name(each.pod) for each in endpoints),
                )

    def _expected_pods(self, rule: Rule, reply: Any) -> list[str]:
        """If kube-proxy followed Auto's arbitrary picks, where bayplan's picks would lead it."""
        if not self._has_ties() or self._is_local(rule.external):
            return rule.pods
        (node,) = (each for each in self.recording.nodes if each["metadata"]["name"] == rule.node)
        zone = node["metadata"]["labels"].get(ZONE)

        def following(hints: dict[str, Hints]) -> list[str]:
            return sorted([pod for pod, each in hints.items() if zone in each.zones] or hints)

        real = self._real_hints(rule.port)
        ours = _hints_in(reply, rule.port)
        return following(ours) if real and following(real) == rule.pods else rule.pods

    def _has_ties(self) -> bool:
        is_auto = asks_for_auto(self.outcome.submitted)
        return is_auto and not self.dumped and bool(self._real_hints(None))

    def _is_local(self, external: bool) -> bool:
        policy = "externalTrafficPolicy" if external else "internalTrafficPolicy"
        return self.outcome.submitted["spec"].get(policy) == "Local"

    def _real_hints(self, port: str | None) -> dict[str, Hints]:
        return {
            pod: Hints(*(_names(each["hints"], key) for key in _KINDS))
            for pod, each in self.recording.endpoints(self.outcome, port).items()
            if each.get("hints")
        }


def _names(hints: Manifest, key: str) -> tuple[str, ...]:
    return tuple(sorted(each["name"] for each in hints.get(key, ())))


def _name(pod_id: str) -> str:
    return pod_id.rpartition("/")[2]


def _endpoints_in(reply: Any) -> dict[str, Any]:
    return {_name(each.pod): each for each in reply.endpoints}


def _hints_in(reply: Any, port: str | None) -> dict[str, Hints]:
    return {
        pod: Hints(tuple(sorted(each.for_zones)), tuple(sorted(each.for_nodes)))
        for pod, each in _endpoints_in(reply).items()
        if (each.for_zones or each.for_nodes) and (port is None or port in each.ports)
    }


def _by_pod(subject: str, expected: dict[str, Any], got: dict[str, Any]) -> Aspect:
    """Only the pods that differ."""
    pods = sorted(pod for pod in expected | got if expected.get(pod) != got.get(pod))
    return subject, {pod: expected.get(pod) for pod in pods}, {pod: got.get(pod) for pod in pods}


def real_state(endpoint: Manifest) -> tuple[str | None, str | None, bool]:
    topology = endpoint.get("topology", {})
    node = endpoint.get("nodeName", topology.get(HOSTNAME))
    return node, endpoint.get("zone", topology.get(ZONE)), endpoint["conditions"].get("ready", True)


def _gist(refusal: str) -> str:
    """The server's reason, without the value that it echoes or a pattern that it spells out."""
    return re.sub(r" \(e\.g\..*", "", refusal).rpartition(": ")[2]
