import shutil

from orchestrata.workspace.repository import git_in


def test_a_git_that_takes_hooks_from_its_settings_is_told_to_run_none(tmp_path):
    """`scripts/real-use`, with such a git first on PATH, shows that it obeys."""
    program = tmp_path / "git"
    program.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo 2.54.0 || exec {shutil.which("git")} "$@"\n'
    )
    program.chmod(0o755)
    (tmp_path / ".gitconfig").write_text('[hook "My.lint"]\nevent = post-merge\ncommand = make\n')

    git = git_in(tmp_path, {"PATH": str(tmp_path), "HOME": str(tmp_path)})

    assert git.text("config", "hook.My.lint.enabled") == "false"
