"""A seeded sample of `scripts/crash-matrix`, beside the points that each need a guard."""

import random

import pytest
from faults.matrix import HOW, Stage
from faults.scenarios import SCENARIOS

GUARDED = {
    "task": [("crash", "commit queued"), ("crash", "commit .*artifact"), ("fail", "commit .*verd")],
    "landing": [("crash", "commit .*landed"), ("crash", "git for-each-ref")],
    "dirty-landing": [("crash", "commit .*landed")],
    "conflict": [("crash", "commit .*queued")],
    "delegation": [("crash", "commit .*landed")],
    "build": [("crash", "commit .*artifact.*landed|commit artifact$", 2)],
    "pull-request": [("crash", "commit .*answer")],
    "issue": [("crash", "commit .*answer"), ("crash", "commit .*answer", 2)],
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_nothing_is_lost_doubled_or_stuck(saboteur, tmp_path, name):
    stage = Stage(saboteur, name, tmp_path)
    for how, at, *nth in GUARDED[name]:
        assert stage.play({"how": how, "at": at, "nth": max(nth, default=1)}).struck
    rng = random.Random(name)
    print(fault := {"how": rng.choice(HOW), **rng.choice(sorted(stage.points(), key=str))})
    stage.play(fault)


def test_a_crash_during_recovery_is_recovered_from(saboteur, tmp_path):
    at = ("commit .*artifact", "file", "commit .*artifact", "commit .*queued")
    trial = Stage(saboteur, "task", tmp_path).play(*({"how": "crash", "at": each} for each in at))
    assert len(trial.struck) == len(at)
