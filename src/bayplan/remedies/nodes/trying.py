"""What a candidate would do, for remedies that must measure before they can suggest."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from bayplan.model.cluster import Cluster
from bayplan.model.errors import InputError
from bayplan.questions.addresses.survey import Survey
from bayplan.questions.study import Study
from bayplan.remedies.candidate import Candidate, Case, Remedy
from bayplan.remedies.edits.edit import EditError


def cluster_after(case: Case, candidate: Candidate) -> Cluster:
    """Raises EditError or InputError."""
    workspace = case.workspace.edited(candidate.edits)
    return workspace.with_options(**dict(candidate.trial_options)).load()


def study_after(case: Case, candidate: Candidate, asked: Iterable[str] = ()) -> Study:
    study = case.study
    cluster = cluster_after(case, candidate)
    return Study(cluster, study.seed, asked, runs=study.runs, limits=study.limits)


def survey_of(study: Study) -> Survey | None:
    """None off the VPC CNI."""
    network = study.cluster.network
    return Survey(study.install, network) if network else None


def where_possible(remedy: Remedy) -> Remedy:
    """A remedy that edits or loads in order to measure has no more to offer once that fails."""

    def candidates(case: Case) -> Iterator[Candidate]:
        with suppress(EditError, InputError):
            yield from remedy(case)

    return candidates


def combined(first: Candidate, second: Candidate) -> Candidate:
    return Candidate(
        f"{first.title}; {second.title}",
        first.edits + second.edits,
        f"{first.price} {second.price}",
        steps=first.steps + second.steps,
        trial_options=first.trial_options + second.trial_options,
    )
