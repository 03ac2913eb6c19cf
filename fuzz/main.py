"""Runs each target under atheris, in a process of its own, and keeps one input for each fault."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris
from mutation import mutated
from targets import NAMES, load

OUTPUT = Path(__file__).with_name("output")
LONGEST_INPUT = 200_000
# Instrumented, a linear parser reads the longest input in a fraction of this.
SLOW_SECONDS = 3


class Slow(BaseException):
    """No parser's own `except` may take it."""


def interrupt(*_):
    raise Slow


def fault_name(error):
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)
    last = ([frame for frame in frames if "/orchestrata/" in frame.filename] or frames)[-1]
    return f"{type(error).__name__}-{Path(last.filename).stem}-{last.name.strip('<>')}"


def fuzz(name, seconds, scratch):
    with atheris.instrument_imports(include=["orchestrata"], enable_loader_override=False):
        target, seeds = load(name, scratch)
    corpus = OUTPUT / name / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    faults, runs, end = set(), 0, time.process_time() + seconds
    signal.signal(signal.SIGVTALRM, interrupt)

    def once(data):
        nonlocal runs
        runs += 1
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, SLOW_SECONDS)
            target(data)
        except (Exception, Slow, BaseExceptionGroup) as error:
            if (fault := fault_name(error)) not in faults:
                faults.add(fault)
                (corpus.parent / fault).write_bytes(data)
                (corpus.parent / f"{fault}.txt").write_text(
                    traceback.format_exc(), errors="replace"
                )
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if time.process_time() > end:
            print(f"| {name} | {runs:,} | {', '.join(sorted(faults)) or 'None'} |", flush=True)
            os._exit(bool(faults))

    def mutator(data, most, seed):
        return mutated(data, random.Random(seed), seeds, atheris.Mutate)[:most]

    flags = [f"-max_len={LONGEST_INPUT}", "-close_fd_mask=2", f"-artifact_prefix={corpus.parent}/"]
    os.dup2(os.open(corpus.parent / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    atheris.Setup([name, str(corpus), *flags], once, custom_mutator=mutator)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(prog="fuzz/run", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"Any of {', '.join(NAMES)}. Default: all.")
    parser.add_argument("--seconds", type=float, default=40, help="CPU time for each target")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.targets) - set(NAMES):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(NAMES)}")
    if given.scratch:
        fuzz(given.targets[0], given.seconds, given.scratch)
    print("| Target | Executions | Faults |\n| --- | --- | --- |", flush=True)
    failed = []
    for name in given.targets or NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, __file__, name, f"--seconds={given.seconds}"]
            done = subprocess.run([*command, f"--scratch={scratch}"], stderr=subprocess.PIPE)
        if done.returncode:
            failed.append(name)
            said = done.stderr.decode().splitlines()
            sys.stderr.writelines(f"{line}\n" for line in said if not line.startswith("INFO"))
    if failed:
        sys.exit(f"See the inputs and tracebacks of {', '.join(failed)} in {OUTPUT}.")


if __name__ == "__main__":
    main()
