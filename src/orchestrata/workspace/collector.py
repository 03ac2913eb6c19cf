"""Turns a workspace into git trees. This program runs in a sandbox, and imports almost nothing.

It uses a git directory of ours, and never the agent's. It leaves there `work.pack`, perhaps
`history.pack`, and `result`: NUL-separated entries, each a tag, a space and a value.
"""

import marshal
import os
import stat
import sys

OURS = os.environ.get("GIT_DIR", "")
FILE_BYTES = 100 * 2**20
# The most that is saved of the change itself, and of ignored files: (bytes, files).
CHANGE_BUDGET = (2**30, 200_000)
IGNORED_BUDGET = (20 * 2**20, 2_000)
GITLINK = "160000"


class Failed(Exception):
    pass


class Collector:
    def __init__(self, program: str, start: str, caches: tuple[str, ...]) -> None:
        self.program = program
        self.start = start
        self.caches = caches
        self.entries: list[str] = []

    def git(self, *arguments: str, given: str = "", into: str = "output") -> str:
        with open(f"{OURS}/input", "wb") as file:
            file.write(os.fsencode(given))
        new = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        streams = [("input", os.O_RDONLY), (into, new), ("errors", new)]
        actions = [
            (os.POSIX_SPAWN_OPEN, number, f"{OURS}/{name}", flags, 0o600)
            for number, (name, flags) in enumerate(streams)
        ]
        child = os.posix_spawn(self.program, ["git", *arguments], os.environ, file_actions=actions)
        status, errors = os.waitpid(child, 0)[1], read(f"{OURS}/errors")
        if status or "Permission denied" in errors:
            raise Failed(errors)
        for refused in errors.split("Ignoring path ")[1:]:
            self.entries.append(f"unsaved {refused.rstrip()}")
        return read(f"{OURS}/output") if into == "output" else ""

    def listing(self, *arguments: str) -> list[str]:
        return self.git(*arguments, "-z").split("\0")[:-1]

    def update(self, *options: str, paths: list[str]) -> None:
        if paths:
            self.git("update-index", "-z", *options, given="".join(f"{p}\0" for p in paths))

    def tracked_changes(self) -> list[str]:
        """Drops deleted files from the index, and returns the modified ones."""
        fields = self.listing("diff-files", "--ignore-submodules=dirty")
        deleted, modified = [], []
        for description, path in zip(fields[::2], fields[1::2], strict=True):
            if description.endswith("D"):
                deleted.append(path)
            elif is_content(path):
                modified.append(path)
            elif not description.startswith(f":{GITLINK}"):
                deleted.append(path)
        self.update("--force-remove", "--stdin", paths=deleted)
        return modified

    def new_files(self) -> list[str]:
        """Files of nested repositories too: git enters one once the index has an entry in it."""
        openers: list[str] = []
        while True:
            paths = self.listing("ls-files", "-o", "--exclude-standard")
            nested = [path for path in paths if path.endswith("/")]
            fresh = [f"{path}.opener" for path in nested if f"{path}.opener" not in openers]
            if not fresh:
                break
            openers += fresh
            self.update("--index-info", paths=[f"100644 {self.start}\t{path}" for path in fresh])
        self.update("--force-remove", "--stdin", paths=openers)
        self.entries += [f"unsaved {path.removesuffix('.opener')}.git/" for path in openers]
        self.entries += [f"unsaved {path}" for path in nested]
        return [path for path in paths if is_content(path)]

    def outside_the_change(self) -> list[str]:
        """Ignored files and folders, and the folders of submodules."""
        options = ("-o", "-i", "--exclude-standard", "--directory", "--no-empty-directory")
        paths = self.listing("ls-files", *options)
        if os.path.lexists(".gitmodules"):
            staged = self.listing("ls-files", "--stage")
            paths += [line.partition("\t")[2] + "/" for line in staged if line.startswith(GITLINK)]
        outermost: list[str] = []
        for path in sorted(paths):
            if not (outermost and outermost[-1].endswith("/") and path.startswith(outermost[-1])):
                outermost.append(path)
        return outermost

    def files_at(self, path: str, limit: int) -> list[str]:
        """The files at or under a path, less caches. It stops once past the limit."""
        found: list[str] = []
        pending = [path.removesuffix("/")]
        while pending and len(found) <= limit:
            name = os.path.basename(path := pending.pop())
            if name == ".git" or any(matches(name, pattern) for pattern in self.caches):
                continue
            if is_content(path):
                found.append(path)
            elif os.path.isdir(path):
                pending += [f"{path}/{child}" for child in os.listdir(path)]
        return found

    def add(self, groups: dict[str, list[str]], budget: tuple[int, int]) -> list[str]:
        """Add whole groups of files, the smallest first, while they fit. Returns their names."""
        room, count = budget
        sizes = {name: [os.lstat(path).st_size for path in groups[name]] for name in groups}
        taken = []
        for name in sorted((n for n in groups if groups[n]), key=lambda name: sum(sizes[name])):
            size = sizes[name]
            if max(size) <= FILE_BYTES and sum(size) <= room and len(size) <= count:
                room, count = room - sum(size), count - len(size)
                taken.append(name)
            else:
                self.entries.append(f"large {name}")
        paths = [path for name in taken for path in groups[name]]
        self.update("--add", "--replace", "--stdin", paths=paths)
        return taken

    def trees(self) -> None:
        changed = self.tracked_changes() + self.new_files()
        self.add({path: [path] for path in changed}, CHANGE_BUDGET)
        self.entries.append(f"tree {self.git('write-tree').strip()}")
        ignored = {p: self.files_at(p, IGNORED_BUDGET[1]) for p in self.outside_the_change()}
        if taken := self.add(ignored, IGNORED_BUDGET):
            self.entries.append(f"whole {self.git('write-tree').strip()}")
            self.entries += [f"aside {name}" for name in taken]
        loose = "".join(
            f"{fan}{name}\n"
            for fan in os.listdir(f"{OURS}/objects")
            if len(fan) == 2
            for name in os.listdir(f"{OURS}/objects/{fan}")
        )
        self.git("pack-objects", "-q", "--stdout", "--window=0", given=loose, into="work.pack")

    def history(self) -> None:
        """The agent's own commits and stashes, which its working files may no longer show."""
        tips = {oid: name for name, oid in agent_refs(len(self.start)) if oid != self.start}
        if tips:
            os.environ["GIT_ALTERNATE_OBJECT_DIRECTORIES"] += f":{os.getcwd()}/.git/objects"
            kinds = self.git("cat-file", "--batch-check", given="".join(f"{t}\n" for t in tips))
            commits = [line.split()[0] for line in kinds.splitlines() if " commit " in line]
            revisions = "".join(f"{line}\n" for line in (*commits, f"^{self.start}"))
            self.git(
                "pack-objects", "-q", "--stdout", "--revs", given=revisions, into="history.pack"
            )
            self.entries += [f"commit {oid} {tips[oid]}" for oid in commits]


def agent_refs(length: int) -> list[tuple[str, str]]:
    """Names and ids, read as plain files. A commit that HEAD is at comes last, named HEAD."""
    refs = {name: oid for oid, _, name in map(split, read(".git/packed-refs").splitlines())}
    for folder, _, names in os.walk(".git/refs"):
        refs |= {f"{folder[5:]}/{name}": read(f"{folder}/{name}").strip() for name in names}
    stashes = [
        ("refs/stash", split(split(s)[2])[0]) for s in read(".git/logs/refs/stash").split("\n")
    ]
    head = read(".git/HEAD").strip()
    found = [*stashes, *refs.items(), ("HEAD", refs.get(head.removeprefix("ref: "), head))]
    return [
        (n, oid) for n, oid in found if len(oid) == length and not oid.strip("0123456789abcdef")
    ]


def split(line: str) -> tuple[str, str, str]:
    return line.partition(" ")


def read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def matches(name: str, pattern: str) -> bool:
    return name.endswith(pattern[1:]) if pattern.startswith("*") else name == pattern


def is_content(path: str) -> bool:
    return os.path.islink(path) or os.path.isfile(path)


def make_readable(folder: str) -> None:
    os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            make_readable(entry.path)
        elif entry.is_file(follow_symlinks=False):
            os.chmod(entry, entry.stat().st_mode | stat.S_IRUSR)


def main() -> None:
    with open(f"{OURS}/request", "rb") as file:
        request = marshal.load(file)
    tree = os.environ["GIT_WORK_TREE"]
    try:
        os.chdir(tree)
        (collector := Collector(*request)).trees()
    except (Failed, PermissionError):
        # The agent locked a file away, or gave it an attribute that git cannot honour.
        make_readable(tree)
        os.chdir(tree)
        with open(f"{OURS}/info/attributes", "w") as attributes:
            attributes.write("* -working-tree-encoding\n")
        (collector := Collector(*request)).trees()
    try:
        collector.history()
    except (Failed, OSError):
        collector.entries.append("unsaved .git/")
    with open(f"{OURS}/result", "wb") as result:
        result.write(os.fsencode("\0".join(collector.entries)))


if __name__ == "__main__":
    try:
        main()
    except (Failed, OSError) as error:
        sys.exit(str(error))
