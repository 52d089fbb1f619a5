"""The version of Kubernetes that a cluster runs."""

import re
from typing import Self

from bayplan.model.frozen import Value

_VERSION = re.compile(r"v?1\.([0-9]{1,3})(?:\.([0-9]{1,3}))?(?:[-+].*)?")


class KubernetesVersion(Value, frozen=True):
    minor: int
    patch: int | None = None
    """None stands for the newest patch release."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `1.34` or `v1.34.3-eks-49d8fe8`. Raises ValueError for anything else."""
        found = _VERSION.fullmatch(text.strip())
        if found is None:
            raise ValueError(f"{text!r} is not a Kubernetes version such as 1.34")
        return cls(int(found[1]), int(found[2]) if found[2] else None)

    def at_least(self, minor: int, patch: int = 0) -> bool:
        if self.minor != minor:
            return self.minor > minor
        return self.patch is None or self.patch >= patch

    def __str__(self) -> str:
        return f"1.{self.minor}" if self.patch is None else f"1.{self.minor}.{self.patch}"


DEFAULT_VERSION = KubernetesVersion(34)
