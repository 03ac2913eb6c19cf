"""A crash, and then a failure, at every step of every scenario. `scripts/crash-matrix` runs it."""

import argparse
import collections
import contextlib
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from faults.scenarios import SCENARIOS
from faults.trial import Saboteur, Trial

from orchestrata.workspace.checkout import remove_folder
from support.user import User

HOW = ("crash", "fail")


class Stage:
    """One scenario, which can be played any number of times from the same start."""

    def __init__(self, saboteur, name, folder):
        self._saboteur, self._scenario = saboteur, SCENARIOS[name]()
        self._start, self._user = folder / "start", User(folder / "user")
        self._user.commit({"a.txt": "one\n", "b.txt": "two\n"})
        trial = Trial(saboteur, self._user)
        self._scenario.prepare(trial)
        trial.tasks()
        trial.stop()
        shutil.copytree(self._user.folder, self._start, symlinks=True)

    def points(self):
        """The steps of a run with no fault, each as its kind and its number among that kind."""
        seen, points = collections.Counter(), []
        for step in self.play().counted:
            seen[kind := step if step.startswith("git") else step.split()[0]] += 1
            points.append({"at": f"{kind}( |$)", "nth": seen[kind]})
        return points

    def play(self, *faults):
        user, scenario = self._user, self._scenario
        remove_folder(user.folder)
        shutil.copytree(self._start, user.folder, symlinks=True)
        self.trial = trial = Trial(self._saboteur, user, *faults)
        try:
            with scenario.around(user):
                outcome = trial.pursue(scenario.step)
                trial.disarm()
                scenario.count(trial, outcome)
                trial.require_sound()
        finally:
            self._saboteur.clear()
        return trial


def play_all(stage, name, ways, only):
    """Timing decides how many commits a run takes, so a late one may never come."""
    points, outcomes = stage.points(), collections.Counter()
    for fault in ({**point, "how": how} for how in ways for point in points):
        if not fault["at"].startswith(only):
            continue
        try:
            outcomes[fault["how"] if stage.play(fault).struck else "unreached"] += 1
        except Exception:
            outcomes["broken"] += 1
            said = traceback.format_exc(-2)
            print(f"\n{name} {fault} {stage.trial.struck}\n{said}", file=sys.stderr, flush=True)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"Any of {', '.join(SCENARIOS)}.")
    parser.add_argument("--how", choices=HOW)
    parser.add_argument("--at", default="", help="Only the steps whose name starts so.")
    options, broken = parser.parse_args(), 0
    print("| Scenario | Crashes | Failures | Not reached | Broken | Seconds |")
    print("| --- " * 6 + "|", flush=True)
    with contextlib.closing(Saboteur()) as saboteur:
        for name in options.scenarios or SCENARIOS:
            started = time.monotonic()
            with tempfile.TemporaryDirectory() as folder:
                stage = Stage(saboteur, name, Path(folder))
                outcomes = play_all(stage, name, [options.how] if options.how else HOW, options.at)
            counts = [outcomes[each] for each in (*HOW, "unreached", "broken")]
            cells = (name, *counts, round(time.monotonic() - started))
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            broken += outcomes["broken"]
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
