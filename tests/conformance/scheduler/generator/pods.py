"""Whole pods, as a user or a controller would submit them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import node_rules, pod_rules, policies
from tests.conformance.scheduler.generator.claims import Claims
from tests.conformance.scheduler.generator.containers import pod_level_resources, random_containers
from tests.conformance.scheduler.generator.dice import Dice
from tests.conformance.scheduler.generator.vocabulary import POD_LABELS, manifest

_FIRST_MINOR_WITH_POD_RESOURCES = 32


@dataclass(frozen=True)
class PodMaker:
    dice: Dice
    minor: int
    nodes: Sequence[str]
    namespaces: Sequence[str]
    owners: Sequence[Manifest]
    claims: Claims
    taken_ports: set[tuple[str, int, str]]

    def resident(self, name: str) -> Manifest:
        """Put on a node without the scheduler, so it may break rules or overfill the node."""
        pod = self._pod(name, self.dice.pick(None, None, "scavenger", "low", "medium"), large=False)
        node = pod["spec"]["nodeName"] = self.dice.choice(self.nodes)
        self._leave_out_taken_ports(pod["spec"], node)
        return pod

    def _leave_out_taken_ports(self, spec: Manifest, node: str) -> None:
        """No kubelet runs two pods on one host port, and the scheduler keeps no count of them."""
        for container in spec["containers"] + spec.get("initContainers", []):
            for port in list(container.get("ports", [])):
                key = (node, port["containerPort"], port.get("protocol", "TCP"))
                if key in self.taken_ports:
                    container["ports"].remove(port)
                self.taken_ports.add(key)

    def newcomer(self, name: str) -> Manifest:
        dice = self.dice
        if dice.chance(0.3):
            return _with_preferences_only(self._pod(name, None, large=False))
        if dice.uses("priority", 0.25):
            priority = dice.pick(
                "medium", "high", "high", "high", "patient", "system-node-critical"
            )
            return self._pod(name, priority, large=dice.chance(0.5))
        return self._pod(name, dice.pick(None, None, None, "low"), large=dice.chance(0.05))

    def _pod(self, name: str, priority_class: str | None, *, large: bool) -> Manifest:
        metadata = self._metadata()
        namespace = metadata["namespace"]
        spec = self._resources(namespace, large=large) | self._rules(metadata["labels"])
        if priority_class is not None:
            spec["priorityClassName"] = priority_class
        if self.dice.uses("volumes", 0.11):
            spec["volumes"] = self.claims.volumes(namespace)
        return manifest("v1", "Pod", name, metadata=metadata, spec=spec)

    def _metadata(self) -> Manifest:
        dice = self.dice
        labels = {
            key: dice.choice(values) for key, values in POD_LABELS.items() if dice.chance(0.8)
        }
        if dice.chance(0.65):
            return {"namespace": dice.choice(self.namespaces), "labels": labels}
        owner = dice.choice(self.owners)
        name = owner["metadata"]["name"]
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name}
        return {
            "namespace": owner["metadata"]["namespace"],
            "labels": labels | owner["spec"]["template"]["metadata"]["labels"],
            "ownerReferences": [{**reference, "uid": name, "controller": True}],
        }

    def _resources(self, namespace: str, *, large: bool) -> Manifest:
        dice = self.dice
        spec = random_containers(dice, large=large and namespace != "bounded")
        if dice.uses("resources", 0.08):
            spec["runtimeClassName"] = dice.choice(policies.RUNTIME_CLASSES)
        if not large and dice.uses("resources", 0.07):
            # A derived pod request is fixed before a LimitRange adds to the containers' requests,
            # and then falls short of them, which makes the pod invalid.
            limited = namespace in policies.LIMITED_NAMESPACES
            resources = pod_level_resources(dice, spec, state_requests=limited)
            # Older servers do not know the field. Those that know it but have it off drop it.
            if self.minor >= _FIRST_MINOR_WITH_POD_RESOURCES:
                spec["resources"] = resources
        return spec

    def _rules(self, labels: dict[str, str]) -> Manifest:
        dice = self.dice
        spec: Manifest = {}
        if dice.chance(0.35):
            spec["tolerations"] = node_rules.random_tolerations(dice)
        if dice.uses("node-affinity", 0.05):
            spec["nodeSelector"] = node_rules.random_node_selector(dice)
        if dice.uses("spread", 0.22):
            spec["topologySpreadConstraints"] = pod_rules.random_spread(dice, labels)
        affinity = pod_rules.random_pod_affinity(dice, labels)
        if node_affinity := self._node_affinity():
            affinity["nodeAffinity"] = node_affinity
        return {**spec, "affinity": affinity} if affinity else spec

    def _node_affinity(self) -> Manifest:
        dice = self.dice
        affinity: Manifest = {}
        if dice.uses("node-affinity", 0.09):
            affinity[node_rules.REQUIRED] = node_rules.required_node_affinity(dice, self.nodes)
        if dice.uses("node-affinity", 0.22):
            affinity[node_rules.PREFERRED] = node_rules.preferred_node_affinity(dice, self.nodes)
        return affinity


def _with_preferences_only(pod: Manifest) -> Manifest:
    """Scores show only where several nodes are left, which hard rules make rare."""
    spec = pod["spec"]
    for field in ("nodeSelector", "volumes"):
        spec.pop(field, None)
    for rules in spec.get("affinity", {}).values():
        rules.pop(node_rules.REQUIRED, None)
    constraints = spec.get("topologySpreadConstraints", [])
    constraints[:] = [each for each in constraints if each["whenUnsatisfiable"] == "ScheduleAnyway"]
    return pod
