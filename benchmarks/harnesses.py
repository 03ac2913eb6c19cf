"""A governed run beside the bare harness, on the same scripted model, taking turns.

The bare harness runs its own one-shot command. It has the settings that we give it in the sandbox,
and a home folder that lasts, as a user's does.
It makes a third of the rounds that the first argument names. More arguments choose the harnesses.
"""

import itertools
import statistics
import sys
import tempfile
from pathlib import Path

from measure import ROUNDS, TASK, project, row, seconds

from orchestrata.config.defaults import built_in
from orchestrata.config.harnesses import HARNESSES
from orchestrata.config.launch import Turn
from orchestrata.config.settings import Agent
from orchestrata.drivers.registry import driver_for
from support.model import Say, ScriptedModel, Shell
from support.user import PROVIDERS, User

PROMPT = TASK[2]
STEPS = (Shell("echo done > changed"), Say("Done."))
ONE_SHOT = {
    "claude": ("--print", PROMPT, "--allowed-tools", "Bash"),
    "codex": ("exec", "--dangerously-bypass-approvals-and-sandbox", PROMPT),
    "opencode": ("run", PROMPT),
    "kimi": ("--prompt", PROMPT),
    "kilo": ("run", PROMPT),
    "gemini": ("--yolo", "--skip-trust", "--prompt", PROMPT),
}


def set_up_bare(user: User, kind: str, model: ScriptedModel) -> None:
    harness = HARNESSES[kind]
    name = (harness.models or {}).get(harness.provider) or None
    turn = Turn(
        agent=Agent(kind, name, harness.provider, (kind,)),
        prompt=PROMPT,
        cwd=user.repo,
        home=user.home,
        model_url=model.url + PROVIDERS[kind][2],
        api=built_in().providers[harness.provider].api,
        project_file=lambda _: None,
        user_home=user.home,
    )
    launch = driver_for(kind).launch(turn)
    user.env |= launch.env
    user.env.pop("CODEX_SQLITE_HOME", None)
    for path, data in launch.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def compare(kind: str, governed: User, bare: User) -> None:
    def run_bare() -> float:
        elapsed = seconds(bare, (kind, *ONE_SHOT[kind]))
        (bare.repo / "changed").unlink()
        return elapsed

    with ScriptedModel(itertools.cycle(STEPS)) as model:
        governed.harness(kind, model)
        bare.harness(kind, model)
        set_up_bare(bare, kind, model)
        task = (*TASK, "--agent", kind, "--attempts", "1")
        pairs = [(seconds(governed, task), run_bare()) for _ in range(max(1, ROUNDS // 3) + 1)][1:]
    own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    row(HARNESSES[kind].title, f"{own:.2f} s", f"{other:.2f} s", f"{own - other:+.2f} s", "+0.25 s")


def main() -> None:
    row("Harness", "Governed", "Bare", "Difference", "Target")
    row(*["---"] * 5)
    for kind in sys.argv[2:] or HARNESSES:
        with tempfile.TemporaryDirectory() as folder:
            governed, bare = (project(Path(folder, side), 50) for side in ("governed", "bare"))
            try:
                compare(kind, governed, bare)
            finally:
                governed.leave()


if __name__ == "__main__":
    main()
