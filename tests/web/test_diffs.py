"""Git's own patches, as the lines that a reviewer is shown."""

import subprocess

import pytest

from orchestrata.domain.errors import UsageError
from orchestrata.server.views import highlighting
from orchestrata.server.views.diffs import files_of
from support.user import User

CODE = 'def greet(name):\n    return "Hello"\n'
TRICKY = "diff --git a/x b/x\n@@ -1 +1 @@\n-- a\x0cb\u2028c\r\nno end"
ODD_NAME = 'a b/"é"\n b/.txt'


@pytest.fixture(scope="module")
def patch(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("diffs"))
    user.commit({"code.py": CODE, "old name": "same\n" * 9, "run": "true\n"})
    user.git("mv", "old name", "new é")
    (user.repo / "run").chmod(0o755)
    long = "".join(f"{n}\n" for n in range(1, 2501))
    files = {"code.py": CODE.replace("Hello", "Hi"), ODD_NAME: TRICKY, "bin": "\0", "long": long}
    user.write(files | {"wide": "x" * 10_007 + "\n"})
    user.git("add", "--all")
    command = ["git", "diff-index", "--cached", "-p", "-M", "HEAD"]
    return subprocess.check_output(command, cwd=user.repo, env=user.env).decode()


def texts(file, kind):
    return ["".join(span.text for span in line.spans) for line in file.lines if line.kind == kind]


def test_every_change_is_shown_or_counted(patch):
    files = {file.path: file for file in files_of(patch, None, 0)}

    assert list(files) == [ODD_NAME, "bin", "code.py", "long", "new é", "run", "wide"]
    assert texts(files[ODD_NAME], "added") == TRICKY.split("\n")
    assert texts(files[ODD_NAME], "note") == [" No newline at end of file"]
    assert files["bin"].notes == ["new file", "binary"]
    assert files["new é"].renamed_from == "old name"
    assert files["run"].notes == ["old mode 100644", "new mode 100755"]
    assert files["wide"].lines[1].cut == 7

    _, same, removed, added = files["code.py"].lines
    assert [(line.old, line.new) for line in (same, removed, added)] == [
        (1, 1),
        (2, None),
        (None, 2),
    ]
    assert (same.spans[0].text, same.spans[0].style) == ("def", "keyword")
    assert [(span.text, span.style) for span in added.spans if span.changed] == [("i", "string")]

    long, lines = files["long"], files["long"].lines
    assert (long.added, long.more) == (2500, 1501)
    while long.more:
        [long] = files_of(patch, 3, len(lines))
        lines += long.lines
    assert [(line.new, line.spans[0].text) for line in lines[1:]] == [
        (n, str(n)) for n in range(1, 2501)
    ]
    with pytest.raises(UsageError, match="no file at place 7"):
        files_of(patch, 7, 0)


def test_a_lexer_that_takes_too_long_costs_only_the_colours(patch, monkeypatch):
    monkeypatch.setattr(highlighting, "_LEXING_SECONDS", 0.001)
    [file] = files_of(patch, 2, 0)
    assert texts(file, "added") == ['    return "Hi"']
    assert {span.style for line in file.lines for span in line.spans} == {""}
