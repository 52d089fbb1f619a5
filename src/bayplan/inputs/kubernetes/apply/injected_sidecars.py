"""Gives new pods the sidecars that webhooks inject.

Running siblings show them best. Without one, Istio's and Linkerd's proxies are worked out from
labels and annotations. The size of any other injector's sidecar is unknown.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.kubernetes.apply.applying import AppliedObjects
from bayplan.inputs.kubernetes.apply.decoding import AppliedObject
from bayplan.inputs.kubernetes.apply.ownership import OwnerTree, newest_pod
from bayplan.inputs.kubernetes.apply.snapshots import LEFT_OUT
from bayplan.inputs.kubernetes.apply.template_changes import written_template
from bayplan.inputs.kubernetes.objects.pods import PodObject, PodTemplateSchema, injector_switches
from bayplan.inputs.kubernetes.objects.policies import NamespaceObject
from bayplan.inputs.kubernetes.objects.schema import Strings, decode_leniently, read_millis
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import object_id
from bayplan.model.pods import Container, Pod, PodTemplate
from bayplan.model.quantity import CPU, MEMORY, format_millis, parse_millis
from bayplan.model.workloads import Workload

_INHERITED = "New pods get the containers that were injected into their running siblings: {}."
_NOT_COUNTED = (
    "No running pod shows the sidecar that will be injected, so it is not counted for {}."
)


class _Mesh(NamedTuple):
    proxy: Container
    """As a default installation injects it."""
    requests: Mapping[str, str]
    limits: Mapping[str, str]
    """By resource, the annotation that sets it."""
    skipped_namespaces: tuple[str, ...]


_MESHES = {
    "Istio": _Mesh(
        Container(
            "istio-proxy",
            requests=read_millis({CPU: "100m", MEMORY: "128Mi"}),
            limits=read_millis({CPU: "2", MEMORY: "1Gi"}),
            sidecar=True,
        ),
        {CPU: "sidecar.istio.io/proxyCPU", MEMORY: "sidecar.istio.io/proxyMemory"},
        {CPU: "sidecar.istio.io/proxyCPULimit", MEMORY: "sidecar.istio.io/proxyMemoryLimit"},
        ("kube-system", "kube-public", "kube-node-lease", "local-path-storage"),
    ),
    "Linkerd": _Mesh(
        Container("linkerd-proxy", sidecar=True),
        {name: f"config.linkerd.io/proxy-{name}-request" for name in (CPU, MEMORY)},
        {name: f"config.linkerd.io/proxy-{name}-limit" for name in (CPU, MEMORY)},
        ("kube-system", "cert-manager"),
    ),
}


class Sidecars:
    def __init__(
        self, applied: AppliedObjects, pods: Sequence[Pod], diagnostics: Diagnostics
    ) -> None:
        self._namespaces = {each.namespace.name: each for each in applied.values(NamespaceObject)}
        self._applied = applied
        self._pods = pods
        self._diagnostics = diagnostics

    def of_workload(self, workload: Workload, tree: OwnerTree) -> Workload:
        """`workload` is the tree's, with `template_changed` and `replicas` resolved."""
        inherited = _injected_names(tree)
        is_running = bool(tree.pods) and not workload.template_changed
        injectors = self._injectors(workload.template, dict(tree.root.injectors))
        if is_running:
            # Pods that lack the proxy predate the label, if it is new or the mesh is seen at work.
            is_new = self._is_newly_labelled(workload.namespace)
            injectors = [i for i in injectors if (is_new or i in self._observed) and not inherited]
        namespace = self._namespaces.get(workload.namespace)
        if namespace and namespace.namespace.labels.get("istio-injection") == "disabled":
            inherited = [name for name in inherited if not name.startswith("istio-")]
        if inherited:
            workload = replace(workload, template=_with_injected(tree, inherited))
            self._diagnostics.assume(_INHERITED, f"{workload.id} ({', '.join(inherited)})")
        if not injectors:
            return workload
        return self._with_proxies(workload, tree.template_entry, injectors, inherited)

    def of_pod(self, workload: Workload, entry: AppliedObject[PodObject]) -> Workload:
        """For a Pod that is a workload of its own. One that exists has its sidecars already."""
        if entry.value.exists:
            return workload
        switches = injector_switches(workload.template.labels, _annotations(entry))
        return self._with_proxies(
            workload, entry, self._injectors(workload.template, dict(switches)), ()
        )

    def _is_newly_labelled(self, namespace: str) -> bool:
        entry = self._applied.in_force.get(object_id("Namespace", None, namespace))
        before = entry.running_version() if entry else None
        return bool(before and not before.value.injector)

    def _injectors(self, template: PodTemplate, switches: dict[str, bool]) -> list[str]:
        namespace = self._namespaces.get(template.namespace)
        asked = ({namespace.injector: True} if namespace and namespace.injector else {}) | switches
        if "istio.io/rev" in template.labels:
            asked.setdefault("Istio", True)
        if namespace and namespace.injector != "Istio":
            # Istio's webhook is chosen by labels, so the pod's annotation alone does not call it.
            by_label = {"sidecar.istio.io/inject", "istio.io/rev"} & template.labels.keys()
            if "istio-injection" in namespace.namespace.labels or not by_label:
                asked["Istio"] = False
        for name, mesh in _MESHES.items():
            if template.host_network or template.namespace in mesh.skipped_namespaces:
                asked[name] = False
        return [name for name, on in asked.items() if on]

    def _with_proxies(
        self,
        workload: Workload,
        entry: AppliedObject[Any],
        injectors: list[str],
        inherited: Collection[str],
    ) -> Workload:
        for name in filter(_MESHES.__contains__, injectors):
            workload = self._with_proxy(workload, name, entry, inherited)
        unknown = tuple(name for name in injectors if name not in _MESHES)
        if not unknown or inherited or not workload.replicas:
            return workload
        self._diagnostics.assume(_NOT_COUNTED, f"{workload.id} ({', '.join(unknown)})")
        return replace(workload, uncounted_sidecars=unknown)

    def _with_proxy(
        self, workload: Workload, name: str, entry: AppliedObject[Any], inherited: Collection[str]
    ) -> Workload:
        mesh, template = _MESHES[name], workload.template
        containers = (*template.init_containers, *template.containers)
        present = next((each for each in containers if each.name == mesh.proxy.name), None)
        namespace = self._applied.in_force.get(object_id("Namespace", None, workload.namespace))
        written = {
            **(_annotations(namespace) if namespace and name == "Linkerd" else {}),
            **_annotations(entry),
        }
        requests, limits = (
            self._amounts(k, written, workload) for k in (mesh.requests, mesh.limits)
        )
        if present and not (
            present.image == "auto" or (present.name in inherited and (requests or limits))
        ):
            return workload
        usual = self._observed.get(name, mesh.proxy)
        # One of Istio's four annotations drops all of its defaults. Linkerd's each set one figure.
        base = Container(usual.name) if name == "Istio" and (requests or limits) else usual
        if present and present.image == "auto":
            requests, limits = requests | present.requests, limits | present.limits
        proxy = replace(
            present or usual,
            requests=FrozenDict(base.requests | requests),
            limits=FrozenDict(base.limits | limits),
        )
        origin = "as running pods have it" if name in self._observed else "as by default"
        self._diagnostics.assume(
            f"{name}'s proxy is added to the pods of {{}}. Unless annotations size it, it has "
            f"{_in_words(usual)}, {origin}.",
            workload.id,
        )
        return replace(workload, template=_with_container(template, proxy))

    def _amounts(
        self, keys: Mapping[str, str], written: Strings, workload: Workload
    ) -> dict[str, int]:
        amounts = {}
        for resource, key in keys.items():
            try:
                if (text := written.get(key, LEFT_OUT)) != LEFT_OUT:
                    amounts[resource] = max(parse_millis(text), 0)
            except ValueError:
                message = f"The annotation {key} is {text!r}, which is not a quantity."
                fix = "Write a quantity such as 500m or 256Mi. Until then it is not counted."
                self._diagnostics.warn("wrong-unit", workload.id, workload.source, message, fix)
        return amounts

    @cached_property
    def _observed(self) -> dict[str, Container]:
        """Each mesh's commonest proxy among running pods. That of a gateway runs alone."""
        meshes = {mesh.proxy.name: name for name, mesh in _MESHES.items()}
        proxies = Counter(
            Container(each.name, requests=each.requests, limits=each.limits, sidecar=each.sidecar)
            for pod in self._pods
            for each in (*pod.template.init_containers, *pod.template.containers)
            if each.name in meshes and pod.template.containers != (each,)
        )
        return {meshes[each.name]: each for each, _ in reversed(proxies.most_common())}


def _annotations(entry: AppliedObject[Any]) -> Strings:
    if entry.identity.kind in ("Pod", "Namespace") and entry.document:
        return decode_leniently(entry.document, PodTemplateSchema).metadata.annotations
    annotations = (written_template(entry).get("metadata") or {}).get("annotations") or {}
    return {key: str(text) for key, text in annotations.items() if text is not None}


def _with_container(template: PodTemplate, proxy: Container) -> PodTemplate:
    """A native sidecar starts before the other init containers."""
    inits, mains = (
        tuple(each for each in containers if each.name != proxy.name)
        for containers in (template.init_containers, template.containers)
    )
    if proxy.sidecar:
        return replace(template, init_containers=(proxy, *inits), containers=mains)
    return replace(template, init_containers=inits, containers=(*mains, proxy))


def _in_words(proxy: Container) -> str:
    return " and ".join(
        f"{kind} of {', '.join(f'{name} {format_millis(name, n)}' for name, n in amounts.items())}"
        if amounts
        else f"no {kind}"
        for kind, amounts in (("requests", proxy.requests), ("limits", proxy.limits))
    )


def _injected_names(tree: OwnerTree) -> list[str]:
    """The containers of a workload's newest pod that none of its templates declares."""
    if not tree.pods or _opts_out(tree):
        return []
    entries = (*tree.template_entry.versions(), *tree.children)
    declared = {name for each in entries for name in _names(each.value.workload.template)}
    running = _names(newest_pod(tree.pods).template)
    # With no container in common, the pod was made from some template that is not shown.
    return [] if declared.isdisjoint(running) else [n for n in running if n not in declared]


def _with_injected(tree: OwnerTree, names: Collection[str]) -> PodTemplate:
    template, sibling = tree.root.workload.template, newest_pod(tree.pods).template
    return replace(
        template,
        containers=_merged(template.containers, sibling.containers, names),
        init_containers=_merged(template.init_containers, sibling.init_containers, names),
    )


def _merged(
    own: tuple[Container, ...], siblings: tuple[Container, ...], names: Collection[str]
) -> tuple[Container, ...]:
    """Each goes where the sibling has it, as the order of init containers affects the request."""
    merged = list(own)
    for index, container in enumerate(siblings):
        if container.name in names:
            merged.insert(index, replace(container, resized_requests=None))
    return tuple(merged)


def _opts_out(tree: OwnerTree) -> bool:
    """Whether the workload's template newly turns an injector off."""
    *_, first = tree.template_entry.versions()
    return any(
        not on and (injector, on) not in first.value.injectors
        for injector, on in tree.root.injectors
    )


def _names(template: PodTemplate) -> list[str]:
    return [container.name for container in (*template.init_containers, *template.containers)]
