"""*traffic* for `plan`."""

from bayplan.questions.study import Study, Verdict


def ask(study: Study) -> Verdict:
    return Verdict("skipped", "no Services", [])
