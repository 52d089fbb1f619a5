"""A network namespace of our own, the only place where kube-proxy may write rules and sysctls."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tests.conformance.control_plane import ControlPlaneError
from tests.conformance.control_plane.installation import CHECKOUT

_PACKAGES = {"unshare": "util-linux", "ip": "iproute2", "nft": "nftables", "iptables": "iptables"}
_OUTER = "CONFORMANCE_OUTER_NETWORK_NAMESPACE"
_UNSHARE = ("unshare", "--net", "--")


def obstacle() -> str | None:
    """Why kube-proxy cannot run on this machine, if it cannot."""
    for program, package in _PACKAGES.items():
        if not shutil.which(program):
            return f"kube-proxy needs {program} on PATH (Debian package {package})"
    trial = [*_UNSHARE, "nft", "add", "table", "ip", "trial"]
    done = subprocess.run(trial, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return (
            f"kube-proxy needs root, for a network namespace with nftables: {done.stderr.strip()}"
        )
    return None


def run_module(module: str, arguments: Sequence[str]) -> None:
    """Runs `python -m` in a new namespace, which goes when the process does."""
    done = subprocess.run(
        [*_UNSHARE, sys.executable, "-m", module, *arguments],
        cwd=CHECKOUT,
        env=os.environ | {_OUTER: _current()},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise ControlPlaneError(done.stderr.strip())


def require_inside() -> None:
    if os.environ.get(_OUTER, _current()) == _current():
        raise ControlPlaneError("kube-proxy runs only in a network namespace made for it")


def bring_up_loopback() -> None:
    require_inside()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def _current() -> str:
    return str(Path("/proc/self/ns/net").readlink())
