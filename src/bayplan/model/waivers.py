"""A finding that the user has accepted, and why."""

from fnmatch import fnmatchcase

from bayplan.model.findings import Finding
from bayplan.model.frozen import Value


class Waiver(Value, frozen=True):
    code: str
    object: str = "*"
    """As findings name it. Here and in `code`, `*` stands for any text."""
    reason: str | None = None
    file: str | None = None
    line: int | None = None
    annotation: bool = False
    """It is written on the object, not in a Config."""

    def covers(self, finding: Finding) -> bool:
        return fnmatchcase(finding.code, self.code) and fnmatchcase(
            finding.object.lower(), self.object.lower()
        )


class Waived(Finding, frozen=True, kw_only=True):
    waiver: Waiver
