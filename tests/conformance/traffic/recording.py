"""What the controller and kube-proxy did, and its form on disk: gzipped JSON, a layout a line."""

import gzip
from collections.abc import Iterable
from pathlib import Path

import msgspec

from tests.conformance.control_plane import Manifest
from tests.conformance.traffic.services import SERVICE_NAME

SUFFIX = ".jsonl.gz"
FOLDER = Path(__file__).resolve().parents[2] / "recordings" / "traffic"


class Rule(msgspec.Struct, array_like=True):
    """The pods to which one node's kube-proxy sends calls for one port of a Service."""

    node: str
    port: str
    external: bool
    pods: list[str]


class Outcome(msgspec.Struct, omit_defaults=True):
    submitted: Manifest
    """The Service before the API server defaults it, and drops the fields of disabled features."""
    stored: Manifest | None = None
    refusals: list[str] = []
    withheld: str | None = None
    """The message of the controller's Warning."""
    rules: list[Rule] = []

    @property
    def name(self) -> str:
        return self.submitted["metadata"]["name"]


class Recording(msgspec.Struct):
    version: str
    seed: int
    namespace: str
    nodes: list[Manifest]
    pods: list[Manifest]
    slices: dict[str, list[Manifest]]
    """The same slices in each API version that the release serves, oldest first."""
    outcomes: list[Outcome]
    proxies: dict[str, str] = {}
    """The mode of kube-proxy on each node where it ran."""

    def slices_of(self, outcome: Outcome) -> list[Manifest]:
        slices = next(iter(self.slices.values()))
        return [each for each in slices if each["metadata"]["labels"][SERVICE_NAME] == outcome.name]

    def endpoints(self, outcome: Outcome, port: str | None = None) -> dict[str, Manifest]:
        """The Service's endpoints by pod, in all of its slices or in those that have the port."""
        return {
            endpoint["targetRef"]["name"]: endpoint
            for each in self.slices_of(outcome)
            if port is None or any(entry["name"] == port for entry in each["ports"] or ())
            for endpoint in each["endpoints"] or ()
        }


def save(recordings: Iterable[Recording], path: Path) -> None:
    lines = (msgspec.json.encode(recording) + b"\n" for recording in recordings)
    path.write_bytes(gzip.compress(b"".join(lines), mtime=0))


def load(path: Path = FOLDER) -> list[Recording]:
    """Reads one file, or every recording in a folder."""
    files = sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise FileNotFoundError(f"no *{SUFFIX} files in {path}")
    lines = (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    return [msgspec.json.decode(line, type=Recording) for line in lines]
