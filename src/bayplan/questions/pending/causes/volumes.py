"""Causes that lie in the pod's volumes."""

from bayplan.model.names import LEGACY_REGION, LEGACY_ZONE, REGION, ZONE
from bayplan.model.quantity import MEMORY, describe_units
from bayplan.model.storage import Claim
from bayplan.model.wording import listed, nearest
from bayplan.questions.pending.causes.cause import Cause, agreeing, passes_all_but, sentence, these
from bayplan.simulation.arrays import Mask
from bayplan.simulation.scheduler.fit_error import FitError
from bayplan.simulation.scheduler.framework import Check, PreFilterFailure
from bayplan.simulation.scheduler.plugins.node_volume_limits import AttachLimitCheck
from bayplan.simulation.scheduler.plugins.volume_binding import (
    UNBOUND_IMMEDIATE,
    VolumeBindingCheck,
)
from bayplan.simulation.scheduler.plugins.volume_restrictions import ClaimConflictCheck
from bayplan.simulation.state.volumes import Volumes, provisions

_OWN_VOLUMES = "Give each pod a volume of its own, as a StatefulSet's volumeClaimTemplates do."
_ROOM_NEAR_VOLUME = "Add or free a node where the volume is; a volume does not move."


def refused(failure: FitError, refusal: PreFilterFailure) -> Cause:
    if refusal.claim is None:
        text = "The matchFields of its node affinity contradict each other, or name no node."
        return Cause(text, "Name one existing node in each term.", "affinity.nodeAffinity")
    incoming = failure.cycle.incoming
    volumes, namespace = incoming.state.volumes, incoming.admitted.namespace
    claim = volumes.claims.get((namespace, refusal.claim))
    if claim is None:
        near = nearest(
            refusal.claim, (name for space, name in volumes.claims if space == namespace)
        )
        fix = f"Did you mean {near}?" if near else "Create it, or add it to the input if it exists."
        text = f"It mounts the claim {refusal.claim}, which is not in the input."
        return Cause(text, fix, common=f"Claim {namespace}/{refusal.claim} is not in the input.")
    if claim.terminating:
        return Cause(f"Its claim {claim.name} is being deleted.", "Create the claim again.")
    if refusal.message == UNBOUND_IMMEDIATE and not claim.spec.volume_name:
        return _unbound(claim, volumes)
    volume = claim.spec.volume_name
    problem = "is not bound to it" if volume in volumes.volumes else "is not in the input"
    text = f"Its claim {claim.name} names the volume {volume}, which {problem}."
    return Cause(text, "Check the PersistentVolume, and add it to the input if it exists.")


def _unbound(claim: Claim, volumes: Volumes) -> Cause:
    name, start = claim.spec.storage_class, f"Its claim {claim.name} has no volume"
    if name == "":
        text = f'{start}: storageClassName: "" rules out making one, and no free one suits it.'
        return Cause(text, "Add a PersistentVolume, or name a class.")
    if name is None:
        text = f"{start}: it has no StorageClass, and no free PersistentVolume suits it."
        fix = "Set storageClassName, or mark a StorageClass as the default."
        return Cause(
            text, fix, common="Their claims name no StorageClass, and none is the default."
        )
    if name not in volumes.classes:
        known = listed(volumes.classes)
        fix = (
            f"Use a class that is there ({known}), or add this one."
            if known
            else "Add it to the input."
        )
        missing = f"StorageClass {name} is not in the input."
        return Cause(f"{start}: its {missing}", fix, common=f"Their claims' {missing}")
    if not provisions(volumes.classes[name]):
        text = f"{start}: class {name} makes none, and no free PersistentVolume suits it."
        common = f"Class {name} makes no volumes, and no free PersistentVolume suits their claims."
        return Cause(text, "Add a PersistentVolume of that class and size.", common=common)
    text = f"{start} yet, and class {name} binds before any pod is placed."
    common = f"Their claims have no volume yet, and class {name} binds before any pod is placed."
    return Cause(text, f"Check the provisioner {volumes.classes[name].provisioner}.", common=common)


def disk_in_use(failure: FitError, check: Check, nodes: Mask) -> Cause:
    disks = listed(disk.id for disk in failure.cycle.incoming.template.disks)
    return Cause(f"Another pod on {these(failure, nodes)} has its disk {disks}.", _OWN_VOLUMES)


def claim_in_use(failure: FitError, check: ClaimConflictCheck, nodes: Mask) -> Cause:
    holdings = failure.cycle.incoming.state.ports_and_volumes
    names = listed(claim.name for claim in check.claims if holdings.anywhere(claim))
    text = f"Its claim {names} is ReadWriteOncePod, and another pod has it."
    return Cause(text, _OWN_VOLUMES, covers=failure.cycle.incoming.nodes.exists)


def too_many(failure: FitError, check: AttachLimitCheck, nodes: Mask) -> Cause:
    text = f"{these(failure, nodes)} can attach no more volumes of {listed(check.wanted)}"
    return Cause(sentence(text), "Add nodes, or use a type that attaches more volumes.")


def out_of_reach(failure: FitError, check: VolumeBindingCheck, nodes: Mask) -> Cause:
    incoming, which = failure.cycle.incoming, these(failure, nodes)
    for claim in check.bound:
        volume = incoming.state.volumes.volume_of(claim)
        if volume is None:
            return refused(failure, PreFilterFailure("", claim.name))
        if (nodes & ~incoming.nodes.matching(volume.node_affinity)).any():
            reach = " or ".join(map(str, volume.node_affinity or ()))
            text = f"The volume of its claim {claim.name} is tied to {reach}"
            return Cause(f"{text}, out of reach of {which}.", _ROOM_NEAR_VOLUME)
    claims = listed(
        f"{claim.name} ({describe_units(MEMORY, claim.spec.size_bytes)}, class "
        f"{claim.spec.storage_class})"
        for claim in check.delayed
    )
    if (check.no_space & nodes).any():
        text = f"{which} {agreeing(nodes, 'has', 'have')} too little storage for its claim {claims}"
        return Cause(sentence(text), "Lower the claim's size, or add storage.")
    text = f"On {which}, no free volume suits its claim {claims}, and none can be made."
    classes = filter(None, map(incoming.state.volumes.class_of, check.delayed))
    widen = ", or widen the class's allowedTopologies" if any(map(provisions, classes)) else ""
    return Cause(text, f"Add a PersistentVolume{widen}.")


def in_other_zone(failure: FitError, check: Check, nodes: Mask) -> Cause:
    incoming = failure.cycle.incoming
    found = filter(
        None, map(incoming.state.volumes.volume_of, incoming.state.claims_of(incoming.pod))
    )
    keys = (ZONE, LEGACY_ZONE, REGION, LEGACY_REGION)
    places = dict.fromkeys(each.labels[key] for each in found for key in keys if key in each.labels)
    text = f"Its volume is labelled {listed(places)}, out of reach of {these(failure, nodes)}."
    return Cause(text, _ROOM_NEAR_VOLUME)


def with_binding_mode(cause: Cause, failure: FitError) -> Cause:
    """Blames a volume that was made before its pod had a node, if another zone would take it."""
    incoming = failure.cycle.incoming
    volumes = incoming.state.volumes
    claim = next(filter(volumes.is_made_at_once, incoming.state.claims_of(incoming.pod)), None)
    if claim is None or not passes_all_but(failure, VolumeBindingCheck):
        return cause
    name = claim.spec.storage_class or ""
    mode = f"StorageClass {name} has volumeBindingMode: Immediate"
    volume = volumes.volume_of(claim)
    reach = " or ".join(map(str, (volume and volume.node_affinity) or ()))
    text = (
        f"{mode}, so the volume of {claim.name} is made before its pod has a node. It is tied to "
        f"{reach}, and no node there takes the pod."
    )
    common = f"{mode}, so volumes are made in zones where their pods cannot run."
    return Cause(text, wait_for_consumer(name), common=common)


def wait_for_consumer(storage_class: str) -> str:
    return (
        f"Give StorageClass {storage_class} volumeBindingMode: WaitForFirstConsumer. The field is "
        "immutable, so delete the class and create it again; existing volumes stay."
    )
