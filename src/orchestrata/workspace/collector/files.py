"""The workspace's files, as two trees: the change, and the change with all that is left out."""

import os

from orchestrata.workspace.collector.plumbing import Git, is_content, quoted

FILE_BYTES = 100 * 2**20
# The most that is saved of the change itself, and of ignored files: (bytes, files).
CHANGE_BUDGET = (2**30, 200_000)
IGNORED_BUDGET = (20 * 2**20, 2_000)
GITLINK = "160000"


class Files:
    def __init__(self, git: Git, start: str, caches: tuple[str, ...]) -> None:
        self.git = git
        self.start = start
        self.caches = caches
        self.entries = git.entries

    def tracked_changes(self) -> list[str]:
        """Drops deleted files from the index, and returns the modified ones."""
        fields = self.git.listing("diff-files", "--ignore-submodules=dirty")
        deleted, modified = [], {}
        for description, path in zip(fields[::2], fields[1::2], strict=True):
            if description.endswith("D"):
                deleted.append(path)
            elif is_content(path):
                modified[path] = description[1:].split()
            elif not description.startswith(f":{GITLINK}"):
                deleted.append(path)
        self.git.update("--force-remove", "--stdin", paths=deleted)
        same = self.as_stored(modified)
        return [path for path in modified if path not in same]

    def as_stored(self, modified: dict[str, list[str]]) -> set[str]:
        """Git finds a file changed if it was committed before its attributes, and only touched."""
        blobs = {
            path: blob
            for path, (old_mode, new_mode, blob, *_) in modified.items()
            if old_mode == new_mode and old_mode.startswith("100") and has_attributes(path)
        }
        if not blobs:
            return set()
        listed = "".join(f"{quoted(path)}\n" for path in blobs)
        raw = self.git("hash-object", "--no-filters", "--stdin-paths", given=listed).split()
        return {path for path, blob in zip(blobs, raw, strict=True) if blobs[path] == blob}

    def new_files(self) -> list[str]:
        """Files of nested repositories too: git enters one once the index has an entry in it."""
        openers: list[str] = []
        while True:
            paths = self.git.listing("ls-files", "-o", "--exclude-standard")
            nested = [path for path in paths if path.endswith("/")]
            fresh = [f"{path}.opener" for path in nested if f"{path}.opener" not in openers]
            if not fresh:
                break
            openers += fresh
            self.git.update(
                "--index-info", paths=[f"100644 {self.start}\t{path}" for path in fresh]
            )
        self.git.update("--force-remove", "--stdin", paths=openers)
        self.entries += [f"unsaved {path.removesuffix('.opener')}.git/" for path in openers]
        self.entries += [f"unsaved {path}" for path in nested]
        return [path for path in paths if is_content(path)]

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
            fits = sum(size) <= room and len(size) <= count
            if fits and (max(size) <= FILE_BYTES or self.goes_to_lfs(name)):
                room, count = room - sum(size), count - len(size)
                taken.append(name)
            else:
                self.entries.append(f"large {name}")
        paths = [path for name in taken for path in groups[name]]
        self.git.update("--add", "--replace", "--stdin", paths=paths)
        return taken

    def goes_to_lfs(self, path: str) -> bool:
        if not self.git("config", "--default=", "filter.lfs.process").strip():
            return False
        return self.git("check-attr", "-z", "filter", "--", path).endswith("\0lfs\0")

    def add_change(self) -> None:
        changed = self.tracked_changes() + self.new_files()
        self.add({path: [path] for path in changed}, CHANGE_BUDGET)

    def add_ignored(self, paths: list[str]) -> bool:
        groups = {path: self.files_at(path, IGNORED_BUDGET[1]) for path in paths}
        taken = self.add(groups, IGNORED_BUDGET)
        self.entries += [f"aside {name}" for name in taken]
        return bool(taken)

    def write_tree(self, tag: str) -> None:
        # A partial clone lacks the blobs outside its sparse checkout.
        self.entries.append(f"{tag} {self.git('write-tree', '--missing-ok').strip()}")


def ignored(git: Git) -> list[str]:
    """The outermost ignored files and folders."""
    options = ("-o", "-i", "--exclude-standard", "--directory", "--no-empty-directory")
    outermost: list[str] = []
    for path in sorted(git.listing("ls-files", *options)):
        if not (outermost and outermost[-1].endswith("/") and path.startswith(outermost[-1])):
            outermost.append(path)
    return outermost


def matches(name: str, pattern: str) -> bool:
    return name.endswith(pattern[1:]) if pattern.startswith("*") else name == pattern


def has_attributes(path: str) -> bool:
    folder = os.path.dirname(path)
    here = os.path.exists(os.path.join(folder, ".gitattributes"))
    return here or (bool(folder) and has_attributes(folder))
