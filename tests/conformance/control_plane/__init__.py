"""The real Kubernetes control plane, on loopback and without kubelets, as the judge of bayplan."""

from tests.conformance.control_plane.client import ApiError, Client, Manifest, Response
from tests.conformance.control_plane.installation import DEFAULT_VERSION, install
from tests.conformance.control_plane.plane import ControlPlane
from tests.conformance.control_plane.process import ControlPlaneError, wait_for
from tests.conformance.control_plane.sizes import sample_size

__all__ = [
    "DEFAULT_VERSION",
    "ApiError",
    "Client",
    "ControlPlane",
    "ControlPlaneError",
    "Manifest",
    "Response",
    "install",
    "sample_size",
    "wait_for",
]
