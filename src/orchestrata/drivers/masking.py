"""Applies a launch to a sandbox's profile, with the workspace files that it hides."""

import os
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.launch import Launch
from orchestrata.sandbox.profile import Profile


def with_launch(profile: Profile, launch: Launch) -> Profile:
    """Only files that exist are covered, so the workspace itself stays as it is."""
    (tree,) = (mount.source.resolve() for mount in profile.mounts if mount.target == profile.cwd)
    masks = {
        profile.cwd / _place(path, tree): content
        for pattern, content in launch.hidden.items()
        for path in tree.glob(pattern)
        if not path.is_dir()
    }
    return replace(
        profile, env=profile.env | launch.env, files=profile.files | launch.files | masks
    )


def _place(path: Path, tree: Path) -> Path:
    """A link's file is covered where it lies. The sandbox refuses a link that leads elsewhere."""
    real = Path(os.path.realpath(path))
    return (real if real.is_relative_to(tree) and real.is_file() else path).relative_to(tree)
