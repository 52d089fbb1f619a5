"""What a suite does on a machine that lacks something it needs."""

import os
from typing import NoReturn

import pytest


def skip_unless_strict(reason: str) -> NoReturn:
    """CI installs everything, so a skip there would hide a broken set-up."""
    if os.environ.get("CI_STRICT") == "1":
        pytest.fail(reason)
    pytest.skip(reason)
