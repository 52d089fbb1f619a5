"""Every suite comes in two sizes, chosen by CONFORMANCE=sample (the default) or full."""

import os
from typing import TypeVar

Size = TypeVar("Size")


def sample_size(sample: Size, full: Size) -> Size:
    chosen = os.environ.get("CONFORMANCE") or "sample"
    if chosen not in ("sample", "full"):
        raise ValueError(f"CONFORMANCE must be 'sample' or 'full', not {chosen!r}")
    return full if chosen == "full" else sample
