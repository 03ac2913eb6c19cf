"""Running git, and reading files that an agent may have made anything of."""

import os

OURS = os.environ.get("GIT_DIR", "")


class Failed(Exception):
    pass


class Git:
    """`entries` is the result so far. It works in the folder that `GIT_WORK_TREE` names."""

    def __init__(self, program: str, entries: list[str], env: dict[str, str]) -> None:
        self.program = program
        self.entries = entries
        self.env = env

    def using(self, **env: str) -> "Git":
        return Git(self.program, self.entries, self.env | env)

    def __call__(self, *arguments: str, given: str = "", into: str = "output") -> str:
        with open(f"{OURS}/input", "wb") as file:
            file.write(os.fsencode(given))
        new = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        streams = [("input", os.O_RDONLY), (into, new), ("errors", new)]
        actions = [
            (os.POSIX_SPAWN_OPEN, number, f"{OURS}/{name}", flags, 0o600)
            for number, (name, flags) in enumerate(streams)
        ]
        argv = ["git", "-C", self.env["GIT_WORK_TREE"], *arguments]
        child = os.posix_spawn(self.program, argv, self.env, file_actions=actions)
        status, errors = os.waitpid(child, 0)[1], read(f"{OURS}/errors")
        if status or "Permission denied" in errors:
            raise Failed(errors)
        for refused in errors.split("Ignoring path ")[1:]:
            self.entries.append(f"unsaved {refused.rstrip()}")
        return read(f"{OURS}/output") if into == "output" else ""

    def listing(self, *arguments: str) -> list[str]:
        return self(*arguments, "-z").split("\0")[:-1]

    def update(self, *options: str, paths: list[str]) -> None:
        if paths:
            self("update-index", "-z", *options, given="".join(f"{p}\0" for p in paths))


def read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def is_content(path: str) -> bool:
    return os.path.islink(path) or os.path.isfile(path)


def is_folder(path: str) -> bool:
    """A real one, with no symlink on the way to it."""
    return os.path.isdir(path) and os.path.realpath(path) == os.path.abspath(path)


def quoted(path: str) -> str:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
