"""How people's machines and habits differ from a fixture's. Each function is a case."""

import os
import shutil


def _state_in(user, place):
    user.state = place
    place.mkdir(parents=True, exist_ok=True)
    user.env["ORCHESTRATA_HOME"] = str(place)


def _mode(path):
    return path.stat().st_mode & 0o777


def a_strict_umask(user):
    user.shell += "\numask 077"


def a_lax_umask(user):
    user.shell += "\numask 000"

    def is_private():
        assert _mode(user.state) == 0o700

    user.after.append(is_private)


def a_umask_that_differs_from_the_daemons(user):
    user.sh("umask 077; orchestrata task list")
    user.shell += "\numask 002"

    def is_shared():
        assert _mode(user.repo / "new.txt") == 0o664

    user.after.append(is_shared)


def _beyond_ascii(user):
    user.text = "Répare 日本語 😀"
    user.script.append("echo é😀 | tee é.txt")
    user.landed["é.txt"] = "é😀\n".encode()


def the_c_locale(user):
    user.env |= {"LC_ALL": "C", "LANG": "C"}
    _beyond_ascii(user)


def a_locale_that_is_not_installed(user):
    user.env |= {"LC_ALL": "tr_TR.ISO-8859-9", "LANGUAGE": "de", "TZ": "Asia/Kathmandu"}
    _beyond_ascii(user)


def a_terminal_that_is_not_utf8(user):
    user.env |= {"PYTHONIOENCODING": "latin-1", "TERM": "dumb", "COLUMNS": "0"}
    _beyond_ascii(user)


def odd_variables(user):
    user.env |= {"LATIN": os.fsdecode(b"caf\xe9"), "BASH_FUNC_x%%": "() { :\n}", "EMPTY": ""}
    user.env |= {"LONG": "x" * 100_000, "CDPATH": "/", "IFS": "x"}


def a_path_with_odd_entries(user):
    (user.home / "my tools").mkdir()
    (closed := user.folder / "closed").mkdir(mode=0)
    odd = f":.:node_modules/.bin:~/bin:/nowhere:{user.home}/my tools/:{user.home}/.gitconfig"
    user.env["PATH"] += f"{odd}:{closed}:{closed}/bin:{user.home}"
    user.after.append(closed.rmdir)


def a_project_with_files_named_like_modules(user):
    user.commit({"click.py": "raise SystemExit(9)", "os.py": "", "git": "#!/bin/false\n"})


def proxies_that_nothing_needs(user):
    user.env |= {"HTTPS_PROXY": "http://me:p%40ss@proxy.invalid:3128", "no_proxy": "*"}
    user.env |= {"all_proxy": "socks5h://proxy.invalid:1080", "SSL_CERT_FILE": "/nowhere"}


def a_temporary_folder_that_goes_away(user):
    """As that of a `nix-shell`, in which the daemon happened to start."""
    (folder := user.folder / "my tmp").mkdir()
    user.env["TMPDIR"] = str(folder)
    user.meanwhile += [lambda: shutil.rmtree(folder), lambda: user.commit({"moved.txt": ""})]


def a_symlinked_home(user):
    (link := user.folder / "home-link").symlink_to(user.home)
    user.env["HOME"] = f"{link}/"


def a_home_folder_that_is_the_root(user):
    user.env |= {"HOME": "/", "GIT_CONFIG_GLOBAL": str(user.home / ".gitconfig")}


def a_home_folder_that_does_not_exist(user):
    user.env |= {"HOME": "/nonexistent", "GIT_CONFIG_GLOBAL": str(user.home / ".gitconfig")}


def a_long_spaced_and_linked_state_folder(user):
    (link := user.folder / "state-link").symlink_to(user.state)
    _state_in(user, link / 'Application Support: é, "x"' / ("long" * 30))


def a_state_folder_in_the_repository(user):
    _state_in(user, user.repo / ".state")
    user.write({"untracked.txt": ""})
    user.flags.append("--dirty")
    user.checks.append("test -f untracked.txt -a ! -e .state")


def low_limits(user):
    user.shell += "\nulimit -n 256 -u 500 -c 0"


def no_standard_input(user):
    user.shell += "\nexec <&-"


def ignored_signals(user):
    """As under `nohup`, or a supervisor that does not want to hear of its children."""
    user.shell += "\ntrap '' HUP INT PIPE CHLD"


def output_that_nobody_reads(user):
    def step():
        user.sh("orchestrata review 2> ../said >&-; orchestrata task show 2>&- > /dev/null")
        for command in ("review", "watch --json", "task list", "--help"):
            user.sh(f"{{ sleep 0.05; orchestrata {command} 2>> ../said; }} | true")
        user.sh("test ! -s ../said || cat ../said - <&-")
        said = user.sh("! orchestrata review 2>&1 > /dev/full")
        assert "No space left" in said
        assert "Traceback" not in said

    user.meanwhile.append(step)
