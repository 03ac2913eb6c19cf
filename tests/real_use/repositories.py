"""How people's repositories and git settings differ from a fixture's. Each function is a case."""

import os
import shlex
import shutil

NAMES = (
    *("with space", "-dash", "é日本😀", "e\u0301", "q\"uo'te", "back\\slash", "new\nline", "tab\t"),
    *(":(glob)*", "[id].tsx", "$(x)`y`", "HEAD", "trailing ", "a" * 255, os.fsdecode(b"caf\xe9")),
)


def _expect(condition):
    assert condition


def odd_file_names(user):
    for name in NAMES:
        user.write({f"old/{name}": "old\n"})
        quoted = shlex.quote(name) if name.isprintable() or name.isascii() else r"$'caf\xe9'"
        user.script += [f"echo x >> old/{quoted}", f"echo x > ./{quoted}"]
        user.landed |= {f"old/{name}": b"old\nx\n", name: b"x\n"}
    user.sh("git add old; git commit -qm Names")


def files_that_change_their_kind(user):
    user.commit({"was-file": "", "was-folder/x": "", "Case": "c\n", "run": "r\n", "gone": ""})
    user.script += [
        "rm -r was-file was-folder gone; mkdir was-file; echo x > was-file/x; echo y > was-folder",
        "mv Case case; chmod +x run; ln -s b.txt link; head -c 3 /dev/zero > binary",
    ]
    user.landed |= dict.fromkeys(("was-file", "was-folder/x", "Case", "gone"))
    user.landed |= {"was-file/x": b"x\n", "was-folder": b"y\n", "case": b"c\n", "run": b"r\n"}
    user.landed |= {"link": b"two\n", "binary": b"\0\0\0"}
    user.after.append(lambda: user.sh("test -x run -a -L link"))


def tracked_files_that_are_ignored(user):
    user.write({".gitignore": "*.log\r\n", "kept.log": "", "node_modules/x/index.js": ""})
    user.sh("git add -f .gitignore kept.log node_modules; git commit -qm Ignored")
    user.script.append("echo x | tee kept.log node_modules/x/index.js > other.log")
    user.landed |= {"kept.log": b"x\n", "node_modules/x/index.js": b"x\n"}


def committed_links_that_dangle_or_lead_out(user):
    user.sh("ln -s nowhere dangling; ln -s /etc out; ln -s . loop; git add .; git commit -qm Links")


def a_path_with_spaces_and_symbols(user):
    user.move('My Projects/it\'s: "é" $HOME, #1 (50%)')


def a_path_through_a_symlink(user):
    (link := user.folder / "link").symlink_to(user.repo)
    user.repo = link
    user.flags += ["--allow", f"{link}/*"]


def a_path_that_is_not_utf8(user):
    user.move(os.fsdecode(b"caf\xe9"))
    assert "Rename the folder" in user.error("intent", "Do it")
    user.move("café")


def a_command_given_in_a_subfolder(user):
    (user.repo / "untracked/deep").mkdir(parents=True)
    user.inside = "untracked/deep"


def a_git_directory_elsewhere(user):
    user.git("init", "-q", "--separate-git-dir", str(user.folder / "apart.git"))


def a_symlinked_git_directory(user):
    (user.repo / ".git").symlink_to((user.repo / ".git").rename(user.folder / "store"))


def borrowed_objects(user):
    user.sh("mv project lender; git clone -q --shared lender project", cwd=user.home)


def a_shallow_sparse_partial_clone(user):
    user.commit({"out/y": "y\n"})
    user.git("config", "uploadpack.allowFilter", "true")
    options = "--depth=1 --sparse --filter=blob:none"
    user.sh(f'mv project far; git clone -q {options} "file://$PWD/far" project', cwd=user.home)
    shutil.rmtree(user.home / "far")


def sha256(user):
    user.sh("rm -rf .git; git init -qb main --object-format=sha256; git add .; git commit -qm One")


def the_newest_formats_that_this_git_has(user):
    user.settings("init.defaultRefFormat=reftable", "feature.experimental=true")
    user.settings("feature.manyFiles=true", "core.untrackedCache=true")
    user.sh("rm -rf .git; git init -qb main; git add .; git commit -qm One; git gc -q")


def a_replaced_commit(user):
    user.commit({"c.txt": ""})
    user.sh("git replace --graft HEAD")


def old_commits_that_fsck_dislikes(user):
    user.sh(
        "git config fsck.badTimezone ignore; git config transfer.fsckObjects true\n"
        "git cat-file commit HEAD | sed '/^author/s/[+-][0-9]*$/+051800/' |\n"
        "git hash-object --literally -t commit -w --stdin | xargs git reset -q --hard"
    )


def a_branch_with_a_tag_of_its_name(user):
    user.sh("git switch -qc 'feature/é#1'; git tag 'feature/é#1'")


def a_detached_head(user):
    user.git("switch", "-q", "--detach")


def no_commit_yet(user):
    user.sh("rm -rf .git a.txt; git init -qb main")
    user.landed["a.txt"] = b"more\n"
    user.after.append(lambda: _expect(user.git("status", "-sb") == "## main\n?? b.txt"))


def no_commit_yet_but_files(user):
    user.sh("rm -rf .git; git init -qb main; git add a.txt")
    user.flags.append("--dirty")
    user.checks.append("test -f b.txt")


def a_first_commit_during_the_task(user):
    user.sh("rm -rf .git a.txt; git init -qb main")
    user.landed["a.txt"] = b"more\n"
    user.meanwhile.append(lambda: user.commit({"b.txt": "mine\n"}))
    user.after.append(lambda: _expect(user.git("rev-list", "--count", "HEAD") == "2"))


def _conflict(user, command):
    user.sh("git switch -qc other; echo theirs > b.txt; git commit -qam Theirs; git switch -q main")
    user.commit({"b.txt": "ours\n"})
    user.sh(f"! git {command} other")


def _refused_until(user, word, cure):
    def step():
        assert word in user.error("approve", code=1)
        user.sh(cure)

    user.meanwhile.append(step)
    user.after.append(lambda: _expect(user.git("show", "main:new.txt") == "new"))


def a_rebase_in_progress(user):
    _conflict(user, "rebase")
    _refused_until(user, "rebase is in progress", "git rebase --abort")


def a_rebase_begun_during_the_task(user):
    user.meanwhile.append(lambda: _conflict(user, "rebase --apply"))
    _refused_until(user, "rebase is in progress", "git rebase --skip")


def a_merge_in_progress(user):
    _conflict(user, "merge")
    _refused_until(user, "merge is in progress", "git commit -qam Merged")


def a_bisection_in_progress(user):
    user.commit({"c.txt": ""})
    user.commit({"d.txt": ""})
    user.sh("git bisect start HEAD HEAD~2")
    _refused_until(user, "bisect is in progress", "git bisect reset")


def a_conflict_for_the_agent_to_resolve(user):
    _conflict(user, "rebase")
    user.flags.append("--dirty")
    user.script.append("grep -q '<<<<<<<' b.txt; echo both > b.txt")
    user.landed["b.txt"] = b"both\n"
    user.after.append(lambda: user.sh("git add -A; GIT_EDITOR=true git rebase --continue"))


def a_branch_renamed_during_the_task(user):
    user.meanwhile.append(lambda: user.git("branch", "-m", "trunk"))
    _refused_until(user, "git switch -c main", "git switch -qc main")


def a_lock_that_an_editor_holds(user):
    user.meanwhile.append(lambda: user.sh("touch .git/index.lock"))
    _refused_until(user, "index.lock", "rm .git/index.lock")


def edits_that_git_was_told_to_overlook(user):
    user.commit({"c.txt": ""})
    user.sh("git update-index --assume-unchanged a.txt; git update-index --skip-worktree c.txt")
    user.write({"a.txt": "mine\n", "c.txt": "mine\n"})
    _refused_until(
        user, "a.txt", "grep mine a.txt; git update-index --no-assume-unchanged a.txt; git stash"
    )
    user.after.append(lambda: user.sh("grep -q mine c.txt"))


def uncommitted_work_of_every_kind(user):
    user.sh(
        "echo s > staged; git add staged; echo i > meant; git add -N meant; git mv b.txt moved\n"
        "mkfifo pipe; mkdir empty; git init -q nested; echo n > nested/n; ln -s nowhere dangling"
    )
    user.flags.append("--dirty")
    user.checks.append("test -f staged -a -f meant -a -f moved -a ! -e b.txt")
    user.after.append(lambda: user.sh("git diff --cached --name-only | grep -q staged"))


def windows_line_ends(user):
    user.settings("core.autocrlf=true", "core.safecrlf=true")
    user.sh("rm a.txt; git checkout -q -- a.txt; echo lf > untracked.txt")
    user.flags.append("--dirty")
    user.script[0] = r"printf 'more\r\n' >> a.txt"
    user.landed = {"a.txt": b"one\r\nmore\r\n", "new.txt": b"new\r\n"}


def line_ends_that_were_never_normalised(user):
    user.commit({"dos.bat": "a\r\nb\r\n"})
    user.commit({".gitattributes": "*.bat text eol=crlf\n"})
    user.script.append("touch dos.bat")


def attributes_that_rewrite_files(user):
    (user.repo / "wide.rc").write_bytes("a\n".encode("utf-16-le"))
    user.write({"id.c": "$Id$\n"})
    user.commit({".gitattributes": "*.rc working-tree-encoding=UTF-16LE\n*.c ident\n"})
    user.sh("git add wide.rc id.c; git commit -qm Rewritten")
    user.script.append(r"printf 'b\0\n\0' >> wide.rc; touch id.c")
    user.landed["wide.rc"] = "a\nb\n".encode("utf-16-le")


def _encrypting(user):
    user.settings(*(f"filter.crypt.{way}=/usr/bin/tr a-z n-za-m" for way in ("clean", "smudge")))
    user.settings("filter.crypt.required=true")
    user.commit({".gitattributes": "*.key filter=crypt\n", "old.key": "secret\n"})


def a_filter_on_files_that_stay(user):
    _encrypting(user)
    user.checks.append("grep -q frperg old.key")
    user.after.append(lambda: user.sh('grep -q secret old.key; test -z "$(git status -s old.key)"'))


def a_new_file_that_a_filter_would_have_encrypted(user):
    _encrypting(user)
    user.script.append("echo plain > new.key")
    user.landed["new.key"], user.held = b"plain\n", True
    user.after.append(lambda: _expect("filter `crypt`" in user.task["reasons"][0]))


def a_file_system_with_no_modes_or_links(user):
    user.sh("ln -s b.txt link; git add link; git commit -qm Link; rm link")
    user.sh("git config core.fileMode false; git config core.symlinks false")
    user.sh("git config core.ignoreCase true; git checkout -q link; chmod +x a.txt b.txt")
    user.flags.append("--dirty")


def hooks_of_every_kind(user):
    mark = user.folder / "a-hook-ran"
    names = ("pre-commit", "post-merge", "post-checkout", "reference-transaction")
    for name in (*names, "post-index-change", "pre-auto-gc"):
        user.write({f".git/hooks/{name}": f"#!/bin/sh\n: > {mark}; exit 1\n"})
        user.settings(f"hook.my {name}.event={name}", f"hook.my {name}.command=: > {mark}")
    user.after.append(lambda: _expect(not mark.exists()))


def signed_commits(user):
    user.settings("commit.gpgSign=true", "gpg.program=false", "merge.verifySignatures=true")
    user.settings("log.showSignature=true", "tag.gpgSign=true")
    user.after.append(lambda: _expect("not signed" in " ".join(user.task["notices"])))


def strong_opinions(user):
    user.settings(
        *("color.ui=always", "diff.noprefix=true", "diff.external=false", "diff.relative=true"),
        *("core.abbrev=5", "core.pager=false", "core.editor=false", "core.quotePath=false"),
        *("status.short=true", "status.showStash=true", "status.showUntrackedFiles=no"),
        *("merge.ff=false", "merge.autoStash=true", "branch.main.mergeOptions=--no-ff --no-commit"),
        *("i18n.commitEncoding=latin1", "i18n.logOutputEncoding=latin1", "pack.packSizeLimit=1m"),
        *("safe.bareRepository=explicit", "core.sharedRepository=group", "submodule.recurse=true"),
        *("core.excludesFile=/nowhere", "core.splitIndex=true", "pack.indexVersion=1"),
    )
    user.sh("echo stashed > b.txt; git stash -q")


def no_git_identity(user):
    user.sh("git config --global --remove-section user")
    user.settings("user.useConfigOnly=true")


def an_identity_for_this_folder(user):
    (user.home / "work").write_text('[user]\nname = "Zoë O\'Brien"\nemail = zoe@example.com\n')
    user.settings("includeIf.gitdir:~/.path=~/work")
    user.after.append(lambda: _expect(user.git("log", "-1", "--format=%ae") == "zoe@example.com"))


def settings_in_the_environment(user):
    user.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.email"}
    user.env["GIT_CONFIG_VALUE_0"] = "ci@example.com"
    user.after.append(lambda: _expect(user.git("log", "-1", "--format=%ae") == "ci@example.com"))


def started_by_git_itself(user):
    """As an alias, a hook or `rebase --exec` starts a command."""
    user.shell += "\nexport GIT_DIR=.git GIT_INDEX_FILE=.git/index GIT_PREFIX= GIT_EDITOR=:"


def another_owners_repository(user):
    """Only root can give a repository away, so for others this is only the setting."""
    if os.getuid() == 0:
        user.sh("chown -R 54322 .")
        assert "safe.directory" in user.error("intent", "Do it")
    user.settings(f"safe.directory={user.repo}")


def a_home_folder_that_is_a_repository(user):
    user.sh("mv .git a.txt b.txt ..; mkdir ../.ssh; echo private > ../.ssh/id; echo e >> ../b.txt")
    user.repo = user.home
    user.flags.append("--dirty")
    user.checks.append("test ! -e .ssh && grep -q e b.txt")
