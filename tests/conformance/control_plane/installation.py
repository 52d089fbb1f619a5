"""Where the programs of each Kubernetes version are."""

import subprocess
from pathlib import Path

from tests.conformance.control_plane.process import ControlPlaneError

DEFAULT_VERSION = "1.34.3"
CHECKOUT = Path(__file__).resolve().parents[3]


def install(version: str = DEFAULT_VERSION) -> Path:
    """Returns the folder that holds the programs, installing them first if need be."""
    script = CHECKOUT / "scripts" / "install-control-plane"
    done = subprocess.run([script, version], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ControlPlaneError(done.stderr.strip())
    return Path(done.stdout.strip())
