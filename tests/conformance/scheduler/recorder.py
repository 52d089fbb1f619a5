"""Submits pods to the real scheduler one at a time and notes what it says of each.

Nothing here sleeps and hopes, and the scheduler's dice never shape the cluster:
- each scenario gets a new scheduler, started once every object but the newcomers exists;
- a judged pod is deleted, and put back on the first of its best nodes by name;
- preempted pods are put back;
- before the next pod, a marker pod is changed, and the log shows when the scheduler's cache has
  reached that change, and so all earlier ones.
Two recordings of a seed therefore differ only in the pick among tied nodes.
"""

import copy
from collections.abc import Iterable

from tests.conformance.control_plane import (
    Client,
    ControlPlane,
    ControlPlaneError,
    Manifest,
    install,
    wait_for,
)
from tests.conformance.scheduler import scheduler_log
from tests.conformance.scheduler.generator.policies import standing_policies
from tests.conformance.scheduler.generator.scenario import PodPlan, Scenario, random_scenario
from tests.conformance.scheduler.recording import Recording, Turn, Verdict
from tests.conformance.scheduler.scheduler_log import SchedulerLog
from tests.conformance.scheduler.stage import Stage, bare_pod

# On a node that does not exist, it counts for nothing in any decision.
_MARKER = bare_pod("marker", "kube-system", nodeName="nowhere")
_NO_RETRY_SECONDS = 3600
# Both change when things happen, not what is decided. By the minor version that brought them.
_HASTY_GATES = {"SchedulerAsyncPreemption": 32, "SchedulerPopFromBackoffQ": 33}


def record(version: str, seeds: Iterable[int]) -> list[Recording]:
    with ControlPlane(install(version)) as plane:
        standing = _put_standing_policies(plane.client)
        return [_record(plane, version, standing, random_scenario(seed, version)) for seed in seeds]


def _put_standing_policies(client: Client) -> list[Manifest]:
    stage = Stage(client)
    stored = [stage.put(policy) for policy in standing_policies()]
    probe = bare_pod("probe", "default", priorityClassName=stored[-1]["metadata"]["name"])
    wait_for(
        lambda: client.request("POST", client.collection_path(probe), probe, dryRun="All").ok,
        "admission to see the last PriorityClass",
    )
    return stored


def _record(
    plane: ControlPlane, version: str, standing: list[Manifest], scenario: Scenario
) -> Recording:
    with Stage(plane.client) as stage:
        objects = standing + [stage.put(wanted) for wanted in scenario.objects]
        stage.await_priority_classes(objects)
        objects += [stage.settle(plan, plan.pod["spec"]["nodeName"]) for plan in scenario.residents]
        stage.put(_MARKER)
        stage.await_watch_cache()
        scheduler = plane.start_scheduler(_settings(scenario.configuration), _flags(version))
        log = SchedulerLog(scheduler)
        turns = [_take_turn(plane.client, stage, log, plan) for plan in scenario.newcomers]
        scheduler.stop()
    if scenario.configuration is not None:
        objects.append(scenario.configuration)
    return Recording(version, scenario.seed, objects, turns)


def _settings(configuration: Manifest | None) -> Manifest:
    """One attempt for each pod, and no volume binding, which would wait for a provisioner."""
    settings = copy.deepcopy(configuration) or {"profiles": [{"plugins": {}}]}
    for point in ("reserve", "preBind"):
        settings["profiles"][0]["plugins"][point] = {"disabled": [{"name": "VolumeBinding"}]}
    backoff = dict.fromkeys(("podInitialBackoffSeconds", "podMaxBackoffSeconds"), _NO_RETRY_SECONDS)
    return settings | backoff


def _flags(version: str) -> list[str]:
    minor = int(version.split(".")[1])
    gates = [
        f"--feature-gates={gate}=false" for gate, first in _HASTY_GATES.items() if minor >= first
    ]
    return [*scheduler_log.FLAGS, *gates]


def _take_turn(client: Client, stage: Stage, log: SchedulerLog, plan: PodPlan) -> Turn:
    name = plan.pod["metadata"]["name"]
    client.create(plan.pod, fieldValidation="Strict")
    entries = log.read_until(scheduler_log.VERDICTS, name)
    if entries[-1]["msg"] == scheduler_log.BOUND:
        turn = Turn(plan.pod, _success(entries))
        client.delete(plan.pod)
        turn.settled = stage.settle(plan, turn.verdict.best_nodes()[0])
    else:
        status = wait_for(
            lambda: _failed_status(client, plan.pod), f"the status of {name}", interval=0.002
        )
        turn = Turn(plan.pod, _failure(entries, status))
        client.delete(plan.pod)
        for victim in turn.verdict.victims.get(turn.verdict.nominated or "", []):
            stage.revive(victim)
    client.patch(_MARKER, {"metadata": {"annotations": {"after": name}}})
    log.read_until((scheduler_log.CACHE_UPDATE,), _MARKER["metadata"]["name"])
    return turn


def _failed_status(client: Client, pod: Manifest) -> Manifest | None:
    status: Manifest = client.get(pod)["status"]
    return status if "conditions" in status else None


def _success(entries: list[Manifest]) -> Verdict:
    verdict = Verdict(chosen=entries[-1]["node"])
    for entry in entries:
        if entry["msg"] == scheduler_log.PLUGIN_SCORE:
            verdict.scores.setdefault(entry["node"], {})[entry["plugin"]] = entry["score"]
        elif entry["msg"] == scheduler_log.TOTAL_SCORE:
            verdict.totals[entry["node"]] = entry["score"]
    verdict.feasible = sorted(verdict.totals) or [entries[-1]["node"]]
    if verdict.chosen not in verdict.best_nodes():
        raise ControlPlaneError(f"the log's scores do not explain the choice: {verdict}")
    return verdict


def _failure(entries: list[Manifest], status: Manifest) -> Verdict:
    (condition,) = status["conditions"]
    verdict = Verdict(message=condition["message"], nominated=status.get("nominatedNodeName"))
    preempted = []
    for entry in entries:
        if entry["msg"] == scheduler_log.POTENTIAL_VICTIM:
            verdict.victims.setdefault(entry["node"]["name"], []).append(_pod_id(entry["pod"]))
        elif entry["msg"] == scheduler_log.PREEMPTED:
            preempted.append(_pod_id(entry["victim"]))
    for victims in verdict.victims.values():
        victims.sort()
    # A victim that is terminating already need not be deleted again.
    if not set(preempted) <= set(verdict.victims.get(verdict.nominated or "", [])):
        raise ControlPlaneError(f"the log's victims do not explain {preempted}: {verdict}")
    return verdict


def _pod_id(reference: Manifest) -> str:
    return f"pod/{reference['namespace']}/{reference['name']}"
