"""An environment in which no client finds real credentials, or any endpoint but loopback."""

from collections.abc import MutableMapping
from pathlib import Path

CLOSED_PORT = "http://127.0.0.1:9"
"""A test that forgets to name its own stand-in is refused here."""

_ABSENT = Path(__file__).parent / "does-not-exist"
_LOOPBACK_HOSTS = "127.0.0.1,localhost,::1"
_DROPPED = ("AWS_", "BOTO_", "KUBERNETES_")
_SETTINGS = {
    "AWS_ENDPOINT_URL": CLOSED_PORT,
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-west-2",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT": CLOSED_PORT,
    "AWS_CONFIG_FILE": str(_ABSENT / "aws-config"),
    "AWS_SHARED_CREDENTIALS_FILE": str(_ABSENT / "aws-credentials"),
    "BOTO_CONFIG": str(_ABSENT / "boto"),
    "KUBECONFIG": str(_ABSENT / "kubeconfig"),
}


def isolate(environment: MutableMapping[str, str]) -> None:
    # Whole prefixes go, since a profile, a role or one service's endpoint outranks what is set.
    for name in [name for name in environment if name.startswith(_DROPPED)]:
        del environment[name]
    environment.update(_SETTINGS)
    # A proxy stays for the installer of the control plane, which is no client of ours.
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
    hosts = f"{exempt},{_LOOPBACK_HOSTS}" if exempt and exempt != "*" else exempt or _LOOPBACK_HOSTS
    environment.update(no_proxy=hosts, NO_PROXY=hosts)
