"""What the real scheduler said, and its form on disk: gzipped JSON, one cluster to a line."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from tests.conformance.control_plane import Manifest

SUFFIX = ".jsonl.gz"


class Verdict(msgspec.Struct, omit_defaults=True):
    feasible: list[str] = []
    scores: dict[str, dict[str, int]] = {}
    """Weighted, by node and plugin. The scheduler does not score a lone feasible node."""
    totals: dict[str, int] = {}
    chosen: str | None = None
    message: str | None = None
    nominated: str | None = None
    victims: dict[str, list[str]] = {}
    """For each node where preemption would work, the pods that it would cost, as pod/ns/name."""

    def best_nodes(self) -> list[str]:
        top = max(self.totals.values(), default=0)
        return [node for node in self.feasible if self.totals.get(node, top) == top]


class Turn(msgspec.Struct, omit_defaults=True):
    pod: Manifest
    """As it was submitted, before any defaulting or admission."""
    verdict: Verdict
    settled: Manifest | None = None
    """The same pod on its node, as the API server returns it, for the turns that follow."""


class Recording(msgspec.Struct):
    version: str
    seed: int
    objects: list[Manifest]
    """The cluster before the first turn, as the API server returns it."""
    turns: list[Turn]

    def replay(self) -> Iterator[tuple[list[Manifest], Turn]]:
        """Each turn, with the cluster as it stood before it."""
        objects = self.objects
        for turn in self.turns:
            yield objects, turn
            if turn.settled is not None:
                objects = [*objects, turn.settled]


def save(recordings: Iterable[Recording], path: Path) -> None:
    lines = (msgspec.json.encode(recording, order="sorted") + b"\n" for recording in recordings)
    path.write_bytes(gzip.compress(b"".join(lines), mtime=0))


def load(path: Path) -> list[Recording]:
    """Reads one file, or every recording in a folder."""
    files = sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise FileNotFoundError(f"no *{SUFFIX} files in {path}")
    lines = (line for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    return [msgspec.json.decode(line, type=Recording) for line in lines]
