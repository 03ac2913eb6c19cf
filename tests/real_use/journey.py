"""One task from `intent` to `approve`, in whatever circumstances the cases have arranged."""

import os
import subprocess

from support.user import CLI, User


class Journey(User):
    """A case changes the repository, the machine or these fields, and adds what it expects.

    `shell` runs before each command. `meanwhile` is called before `approve`, and `after` after it.
    """

    def __init__(self, folder):
        super().__init__(folder)
        self.commit({"a.txt": "one\n", "b.txt": "two\n"})
        self.script = ["echo more >> a.txt", "echo new > new.txt"]
        self.checks = ["grep -q more a.txt", "git status --short"]
        self.landed = {"a.txt": b"one\nmore\n", "new.txt": b"new\n"}
        self.flags, self.meanwhile, self.after = [], [], []
        self.text, self.shell, self.inside = "Do the task", "", "."
        self.held = False

    def sh(self, script, cwd=None):
        env = self.env | {"PATH": self.env["PATH"] + ":/usr/bin:/bin"}
        done = subprocess.run(
            ["bash", "-ec", script], cwd=cwd or self.repo, env=env, capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return os.fsdecode(done.stdout)

    def settings(self, *pairs):
        for pair in pairs:
            self.git("config", "--global", *pair.split("=", 1))

    def move(self, name):
        (place := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        self.repo = self.repo.rename(place)

    def start(self, *arguments, cwd=None, env=None, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            ["/bin/bash", "-c", f'{self.shell}\nexec "$@"', "-", CLI, *arguments],
            cwd=cwd or self.repo / self.inside,
            env=self.env | (env or {}),
            encoding="utf-8",
            errors="replace",
            **streams | options,
        )

    def make_with(self, *cases):
        try:
            for case in cases:
                case(self)
            self._make()
        finally:
            assert "Traceback" not in self.leave()

    def _make(self):
        self.agent("set -e\n" + "\n".join([*self.script, "git add -A", "git commit -qm Mine"]))
        checks = " && ".join(self.checks)
        flags = ("--attempts", "1", *self.flags)
        self.task = self.intent(*flags, text=self.text, check=checks, code=5 if self.held else 0)
        assert self.task["verified"]
        assert sorted(self.task["artifacts"]) == sorted(map(_as_shown, self.landed))
        assert "+new" in self.run("review").stdout
        for step in self.meanwhile:
            step()
        assert "landed" in self.run("approve").stdout
        for name, data in self.landed.items():
            path = self.repo / name
            assert (path.read_bytes() if path.is_file() else None) == data, name
        self.sh("git fsck --no-dangling")
        for step in self.after:
            step()


def _as_shown(name):
    return name.encode(errors="backslashreplace").decode()
