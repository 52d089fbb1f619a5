"""Rolls random scenarios and the shared cases on the real controllers, and judges bayplan by them.

A failure prints where the recording is kept, for `python -m tests.conformance.rollouts extract`.
"""

import pytest

from tests.conformance.control_plane import sample_size
from tests.conformance.rollouts import recorder, recording
from tests.conformance.rollouts.comparison import Trial, contradictions, gaps, trials
from tests.conformance.rollouts.scenarios import CASES

SIZE = sample_size(recorder.SAMPLE, recorder.FULL)


@pytest.fixture(scope="module")
def judged(tmp_path_factory) -> dict[str, list[Trial]]:
    recordings = recorder.record(SIZE)
    path = tmp_path_factory.mktemp("rollouts") / recording.COMMITTED.name
    recording.save(recordings, path)
    print(f"recorded in {path}")
    return {each.name: trials(each) for each in recordings}


def test_no_real_rollout_does_what_bayplan_rules_out(judged):
    found = [line for each in judged.values() for trial in each for line in contradictions(trial)]

    assert not found, "\n".join(found)


@pytest.mark.parametrize("name", CASES)
def test_a_shared_case_ends_as_foretold(judged, name):
    expected = ("never", False) if name == "rollout-deadlock" else ("always", True)

    assert {(trial.reply.finishes, trial.real.finished) for trial in judged[name]} == {expected}


# A share of a few scenarios says little, so the sample leaves this to the committed recording.
if SIZE == recorder.FULL:

    def test_nine_scenarios_in_ten_are_exact_in_every_rollout(judged):
        drawn = [each for name, each in judged.items() if name not in CASES]

        found = [[gap for trial in each for gap in gaps(trial)] for each in drawn]

        assert found.count([]) >= 0.9 * len(drawn), "\n".join(each[0] for each in found if each)
