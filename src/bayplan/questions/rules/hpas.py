"""HPAs and ScaledObjects that cannot scale: for want of a target or a request, or as a pair."""

from collections.abc import Iterator

from bayplan.model.findings import Finding
from bayplan.model.pods import PodTemplate
from bayplan.model.wording import listed, nearest
from bayplan.model.workloads import UtilizationMetric
from bayplan.questions.rules.idle_rules import RuleTargets
from bayplan.simulation.controllers import CONTROLLERS
from bayplan.simulation.state.pods import AdmittedTemplate


def without_target(targets: RuleTargets) -> Iterator[Finding]:
    ids = {workload.id for workload, _ in targets.workloads}
    kinds = {kind.lower() for kind in CONTROLLERS}
    for hpa in targets.cluster.hpas:
        kind, _, name = hpa.target.split("/", 2)
        if hpa.target in ids:
            continue
        if kind not in kinds or not targets.shows_all_pods(hpa.namespace):
            targets.unchecked[hpa.id] = "its target is not in the input"
            continue
        neighbours = {w.name: w.id for w, _ in targets.workloads if w.namespace == hpa.namespace}
        near = neighbours.get(name) or neighbours.get(nearest(name, neighbours) or "")
        fix = f"Did you mean {near}?" if near else "Correct scaleTargetRef, or add the workload."
        text = f"It scales nothing: {hpa.target} is not in the input."
        yield Finding.at(hpa.source, "warning", "idle-rule", hpa.id, text, fix)


def sharing_a_target(targets: RuleTargets) -> Iterator[Finding]:
    """The HPA controller stops at AmbiguousSelector, and KEDA's webhook refuses to be second."""
    first_of: dict[str, str] = {}
    for hpa in targets.cluster.hpas:
        if (first := first_of.setdefault(hpa.target, hpa.id)) != hpa.id:
            text = (
                f"It shares {hpa.target} with {first}. Kubernetes follows no metric for pods "
                "that two autoscalers select, and KEDA's webhook refuses such a ScaledObject."
            )
            fix = "Keep one of them, with the metrics of both."
            yield Finding.at(hpa.source, "warning", "idle-rule", hpa.id, text, fix)


def unreadable_metrics(targets: RuleTargets) -> Iterator[Finding]:
    """Judged after admission, where limits and LimitRange defaults have become requests."""
    controllers = targets.context.simulator.controller_of
    for hpa in targets.cluster.hpas:
        controller = controllers.get(hpa.target)
        if controller is None or not isinstance(controller.admitted, AdmittedTemplate):
            continue
        # A running pod also shows what a webhook has given it.
        admitted = next((pod.admitted for pod in reversed(controller.pods)), controller.admitted)
        for metric in hpa.utilization:
            if names := _without_request(admitted.template, metric):
                text = (
                    f"It cannot work out {metric.resource} utilization. In {hpa.target} there is "
                    f"no {metric.resource} request for container {listed(names)}, so it never "
                    "scales in, and scales out only on other metrics."
                )
                fix = f"Request {metric.resource} there, or measure one container that does."
                yield Finding.at(hpa.source, "warning", "idle-rule", hpa.id, text, fix)


def _without_request(template: PodTemplate, metric: UtilizationMetric) -> list[str]:
    running = (*template.containers, *(each for each in template.init_containers if each.sidecar))
    measured = [each for each in running if metric.container in ("", each.name)]
    lacking = [each.name for each in measured if metric.resource not in each.requests]
    # With pod-level requests, the controller takes the pod's total, wherever it comes from.
    has_total = metric.resource in template.requests or len(lacking) < len(measured)
    return [] if template.requests and has_total and not metric.container else lacking
