"""`bayplan.diff`: finds and loads the base, and compares."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bayplan.api.arguments import as_list, require_at_least
from bayplan.api.loading import as_inputs, load
from bayplan.inputs.git import Repository
from bayplan.inputs.kubernetes.apply.template_changes import same_template
from bayplan.inputs.what_if import without_nodes
from bayplan.model.cluster import Cluster
from bayplan.model.errors import InputError, UsageError
from bayplan.model.replies.diff import Diff
from bayplan.model.source import Input, InputText
from bayplan.model.wording import counted, listed
from bayplan.questions.context import PlanContext, Progress, no_progress
from bayplan.questions.diff import question
from bayplan.questions.diff.applying import drifted, with_rejected_kept, without_removed
from bayplan.questions.diff.findings import with_blocked_drift
from bayplan.questions.limits import limits_for
from bayplan.questions.plan import chosen

Side = Cluster | Input | Sequence[Input]
_WHAT_IF = ("scale", "set_group")
_OVER_A_DUMP = "bayplan diff dump.json new.yaml --base dump.json"


def diff(
    paths: Side,
    *,
    base: Side | None = None,
    base_ref: str | None = None,
    only: str | Iterable[str] | None = None,
    seed: int = 0,
    runs: int = 20,
    max_memory: float | None = None,
    max_cpu: float | None = None,
    progress: Progress = no_progress,
    **load_arguments: Any,
) -> Diff:
    """Tells what a change does. `paths` is the cluster after it; a Cluster will do for either side.

    The base is `base`, or `paths` as they are in the git revision `base_ref`, or else `paths`
    without `scale` and `set_group` and with a Terraform plan's prior state. `load_arguments` are
    those of `load`, and the others those of `plan`. While `base_ref` is read, the process has
    another working directory.
    """
    asked = chosen([only] if isinstance(only, str) else only)
    require_at_least(1, runs=runs)
    if base is not None and base_ref is not None:
        raise UsageError("give either --base or --base-ref")
    inputs = [] if isinstance(paths, Cluster) else _rereadable(paths, load_arguments)
    after = paths if isinstance(paths, Cluster) else load(inputs, **load_arguments)
    arguments = {name: value for name, value in load_arguments.items() if name not in _WHAT_IF}
    if isinstance(base, Cluster):
        before = base
    elif base is not None:
        before = _from_paths(_rereadable(base, arguments), inputs, after, arguments)
    elif isinstance(paths, Cluster):
        raise UsageError("a Cluster has no files to take a base from: give base")
    elif base_ref is not None:
        before = _from_revision(base_ref, inputs, after, arguments)
    else:
        before = load(inputs, prior_state=True, **arguments)
        if before == after and not any(map(load_arguments.get, _WHAT_IF)):
            raise UsageError(
                "there is nothing to compare with: give --base, --base-ref, --scale, --set-group, "
                "or a Terraform plan that changes the cluster. For manifests over a dump: "
                f"{_OVER_A_DUMP}"
            )
    has_base = base is not None or base_ref is not None
    if has_base and after.lacks_nodes and not (before.lacks_nodes or after.node_groups):
        raise UsageError(
            "the base has nodes and the change has none, as if it deleted the cluster. Give what "
            f"describes the nodes on both sides, as in: {_OVER_A_DUMP}"
        )

    def context(cluster: Cluster, seed: int, asked: Sequence[str], **narrower: Any) -> PlanContext:
        limits = limits_for(cluster, max_memory, max_cpu)
        narrower.setdefault("runs", runs)
        return PlanContext(cluster, seed, asked, limits=limits, progress=progress, **narrower)

    notes = (each for each in before.assumptions if each.startswith(_ABOUT_THE_BASE))
    after = replace(after, assumptions=(*notes, *after.assumptions))
    if not before.version_known:
        before = replace(before, version=after.version)
    after = with_rejected_kept(without_removed(after, before), before)
    templates = set(_new_templates(before, after))
    if not (gone := drifted(after.nodes, before, after)):
        return question.diff(before, after, templates, seed, asked, context)
    note = _DRIFT.format(counted(len(gone), "node"))
    replaced = replace(without_nodes(after, gone), assumptions=(*after.assumptions, note))
    reply = question.diff(before, replaced, templates, seed, asked, context)
    return with_blocked_drift(reply, context(after, seed, ()), gone) if "drain" in asked else reply


_ABOUT_THE_BASE = "The base "
_DRIFT = (
    "The totals are for when Karpenter has replaced {} that the changed NodePools do not allow."
)


def _rereadable(paths: Input | Sequence[Input], arguments: dict[str, Any]) -> list[Input]:
    """Standard input and a shell's `<(...)` can be read only once."""

    def held(given: Input) -> Input:
        if given == "-":
            return InputText("<stdin>", (arguments.get("stdin") or sys.stdin.buffer).read())
        if not isinstance(given, InputText) and Path(given).is_fifo():
            return InputText(os.fspath(given), Path(given).read_bytes())
        return given

    return list(map(held, as_inputs(paths)))


def _from_paths(
    base: Sequence[Input], inputs: Sequence[Input], after: Cluster, arguments: dict[str, Any]
) -> Cluster:
    """A base of nothing but manifests runs on the nodes that the other paths describe."""
    with _errors_of("the base"):
        before = load(base, **arguments)
        shared = [each for each in inputs if each not in base and not _has_manifests(each, after)]
        if not (before.lacks_nodes and shared):
            return before
        before = load([*shared, *base], prior_state=True, **arguments)
    return _noting(before, "has no nodes, so it is planned on {}.", shared)


def _from_revision(
    revision: str, inputs: Sequence[Input], after: Cluster, arguments: dict[str, Any]
) -> Cluster:
    """What git does not hold, such as a dump, stands under both sides, unless it is manifests."""
    files = [Path(each).absolute() for each in inputs if not isinstance(each, InputText)]
    repository = _repository_of(files)
    shared, added, base = [], [], list[Input]()
    with repository.checked_out(revision) as tree:
        here = Path.cwd().resolve()
        inside = here.is_relative_to(repository.root)
        folder = tree / here.relative_to(repository.root) if inside else tree
        folder.mkdir(parents=True, exist_ok=True)

        def in_revision(given: Input) -> list[str]:
            root = repository.root
            path = None if isinstance(given, InputText) else Path(given).resolve()
            if path is None or not path.is_relative_to(root):
                return []
            is_there = (tree / path.relative_to(root)).exists()
            paths = [path] if is_there else repository.earlier_names(path, revision)
            return [os.path.relpath(tree / each.relative_to(root), folder) for each in paths]

        def values_in_revision(given: str) -> list[str]:
            is_outside = not Path(given).resolve().is_relative_to(repository.root)
            return [str(Path(given).resolve())] if is_outside else in_revision(given)

        for each in inputs:
            if paths := in_revision(each):
                base += (path for path in paths if path not in base)
            elif _has_manifests(each, after) or _is_tracked(each, repository):
                added.append(each)
            else:
                shared.append(each)
                base.append(each if isinstance(each, InputText) else Path(each).absolute())
        if len(base) == len(shared):
            raise UsageError(
                f"--base-ref: {revision} has none of {_names(inputs)}, so there is no base. "
                "Give the files that git holds, or the base's own with --base."
            )
        if values := as_list(arguments.get("values", ())):
            arguments = arguments | {
                "values": [v for each in values for v in values_in_revision(each)]
            }
        with chdir(folder), _errors_of(revision):
            before = load(base, prior_state=bool(shared), **arguments)
    before = _noting(
        before, f"at {revision} lacks {{}}, so all that is there counts as added.", added
    )
    return _noting(before, "also has {}, which git does not hold.", shared)


def _repository_of(files: Sequence[Path]) -> Repository:
    """That of the first path that is in one."""
    folders = (folder for path in files for folder in (path, *path.parents))
    return Repository(next((each for each in folders if (each / ".git").exists()), Path.cwd()))


def _is_tracked(given: Input, repository: Repository) -> bool:
    path = None if isinstance(given, InputText) else Path(given).resolve()
    return bool(path and path.is_relative_to(repository.root) and repository.tracks(path))


def _has_manifests(given: Input, cluster: Cluster) -> bool:
    """Whether it declares a workload. A dump only shows some."""
    name = given.name if isinstance(given, InputText) else given
    workloads = (*cluster.workloads, *cluster.unplanned_workloads)
    files = {each.source.file for each in workloads if each.id in cluster.manifests}
    return any(Path(file).is_relative_to(name) for file in files if file)


def _noting(base: Cluster, sentence: str, inputs: Sequence[Input]) -> Cluster:
    text = _ABOUT_THE_BASE + sentence.replace("{}", _names(inputs))
    return replace(base, assumptions=(*base.assumptions, text)) if inputs else base


def _names(inputs: Sequence[Input]) -> str:
    return listed(each.name if isinstance(each, InputText) else os.fspath(each) for each in inputs)


@contextmanager
def _errors_of(base: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in {base}: {error.cause}", error.source, error.hint) from error


def _new_templates(base: Cluster, after: Cluster) -> Iterator[str]:
    """Any field of a template starts a rollout, not only those that the model keeps."""
    running = {each.id: each for each in base.workloads}
    for each in after.workloads:
        if each.id not in running:
            continue
        old, new = (cluster.manifests.get(each.id) for cluster in (base, after))
        if old and new:
            is_same = old == new or same_template(json.loads(old), json.loads(new))
        elif new and after.pods:
            is_same = not each.template_changed
        else:
            is_same = each.template == running[each.id].template
        if not is_same:
            yield each.id
