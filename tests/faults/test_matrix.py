"""A fixed sample of `scripts/crash-matrix`, beside the points that each need a guard."""

import pytest
from faults.matrix import Stage
from faults.scenarios import SCENARIOS


def crash(at, **more):
    return {"how": "crash", "at": at, **more}


GUARDED = {
    "task": [crash("commit queued"), {"how": "fail", "at": "commit .*verdict"}],
    "landing": [crash("commit .*landed"), crash("git for-each-ref")],
    "dirty-landing": [crash("commit .*landed")],
    "conflict": [crash("commit .*queued")],
    "delegation": [crash("commit .*landed")],
    "build": [crash("commit .*artifact", nth=2), {"how": "fail", "at": "git commit-t", "nth": 2}],
    "pull-request": [crash("commit .*answer"), {"how": "fail", "at": "git commit-tree"}],
    "issue": [crash("commit .*answer", after=True, nth=nth) for nth in (1, 2)],
}
# Written out, as timing decides how many commits and polls a run has, and so would sway a draw.
SAMPLED = {
    "task": ("fail", "git rev-list", 2),
    "landing": ("fail", "git commit-tree", 2),
    "dirty-landing": ("fail", "git read-tree", 1),
    "conflict": ("crash", "git rev-parse", 4),
    "delegation": ("crash", "git unpack-objects", 2),
    "build": ("crash", "git update-ref", 4),
    "pull-request": ("fail", "git push", 1),
    "issue": ("crash", "git commit-tree", 1),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_nothing_is_lost_doubled_or_stuck(saboteur, tmp_path, name):
    stage = Stage(saboteur, name, tmp_path)
    for fault in GUARDED[name]:
        assert stage.play(fault).struck
    how, kind, nth = SAMPLED[name]
    assert (point := {"at": f"{kind}( |$)", "nth": nth}) in stage.points()
    assert stage.play({"how": how, **point}).struck


def test_a_crash_during_recovery_is_recovered_from(saboteur, tmp_path):
    at = ("commit .*artifact", "file", "commit .*artifact", "commit .*queued")
    trial = Stage(saboteur, "task", tmp_path).play(*map(crash, at))
    assert len(trial.struck) == len(at)
