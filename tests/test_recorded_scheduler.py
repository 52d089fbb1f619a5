"""Replays what real schedulers said of random pods. `make recordings` asks them again."""

from pathlib import Path

import msgspec
import pytest

from tests.conformance.scheduler import recording, seeds
from tests.conformance.scheduler.comparison import mismatches
from tests.conformance.scheduler.recording import Recording, Turn

RECORDINGS = recording.load(Path(__file__).parent / "recordings")


@pytest.mark.parametrize("recorded", RECORDINGS, ids=lambda each: f"{each.version}-{each.seed}")
def test_bayplan_says_what_the_scheduler_said(recorded: Recording, tmp_path: Path) -> None:
    found = [str(each) for each in mismatches(recorded, tmp_path)]

    assert not found, "\n\n".join(found)


def test_every_supported_version_is_recorded() -> None:
    wanted = {(version, seed) for version, numbers in seeds.COMMITTED.items() for seed in numbers}

    assert {(each.version, each.seed) for each in RECORDINGS} == wanted


def drop_a_node(turn: Turn) -> None:
    turn.verdict.feasible.pop()


def change_a_score(turn: Turn) -> None:
    turn.verdict.scores[turn.verdict.feasible[0]]["ImageLocality"] = -1


def reword(turn: Turn) -> None:
    turn.verdict.message = f"{turn.verdict.message}."


def add_a_victim(turn: Turn) -> None:
    for victims in turn.verdict.victims.values():
        victims.append("pod/default/bystander")


@pytest.mark.parametrize(
    ("field", "falsify", "subject"),
    [
        ("feasible", drop_a_node, "feasible nodes"),
        ("scores", change_a_score, "ImageLocality scores"),
        ("message", reword, "message"),
        ("victims", add_a_victim, "victims on"),
    ],
)
def test_the_comparison_notices_a_falsified_answer(field, falsify, subject, tmp_path) -> None:
    recorded, objects, turn = next(
        (each, objects, turn)
        for each in RECORDINGS
        for objects, turn in each.replay()
        if getattr(turn.verdict, field)
    )
    falsified = msgspec.convert(msgspec.to_builtins(turn), Turn)
    falsify(falsified)

    (mismatch,) = mismatches(
        Recording(recorded.version, recorded.seed, objects, [falsified]), tmp_path
    )

    assert subject in str(mismatch)
