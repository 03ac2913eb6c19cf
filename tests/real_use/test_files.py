"""Each file that users write, as people save it and as they type it."""

import pytest

from orchestrata.cli.common import text_in
from orchestrata.config.load import load
from orchestrata.domain.errors import OrchestrataError
from orchestrata.flows.roadmap.reading import parse
from orchestrata.policy.sources import files_in, text_of
from orchestrata.trackers.folder.issue_file import read_issue
from orchestrata.trackers.workflow.document import document_of, read_texts
from orchestrata.trackers.workflow.keys import workflow_of
from support.user import User

SAVINGS = {
    "by Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "with spaces left over": lambda text: ("\n" + text.replace("\n", "  \n")).encode(),
    "with no last line end": lambda text: text.rstrip().encode(),
}
RULE, POLICY = ".orchestrata/policy/a.pl", ".orchestrata/policy/a.cedar"
FILES = {
    "orchestrata.yaml": "# Café\nchecks:\n  - grep é a.txt\n",
    RULE: "% Café\ndeny_execute(_, T, 'Déjà vu.') :-\n  label(T, no).\n",
    POLICY: '// Café\n@layer("user")\n'
    'forbid (principal, action == Action::"memory.put", resource);\n',
    "steps.yaml": "# Café\nsteps:\n  - id: a\n    task: Add é\n",
    "WORKFLOW.md": "---\ntracker:\n  required_labels: é\n---\n{{ issue.title }}\n",
    "issues/one.md": "---\nlabels: é\n---\n# Add é\n",
}


def meaning(folder, name):
    file = folder / name
    if name.endswith((".pl", ".cedar")) or "polic" in name:
        return [text_of(each).split() for s in (".pl", ".cedar") for each in rules_in(folder, s)]
    if name == "steps.yaml":
        with file.open("rb") as opened:
            return parse(text_in(opened))
    if name == "WORKFLOW.md":
        workflow = workflow_of(document_of(read_texts(file)), {})
        return workflow.tracker, workflow.template
    if name.startswith("issues/"):
        return read_issue(file, file.read_bytes(), "Todo")
    return load(folder / "config.yaml", folder, ()).settings


def rules_in(folder, suffix):
    return files_in(suffix, folder / ".orchestrata/policy")


def read(folder, name, data):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return meaning(folder, name)


@pytest.mark.parametrize("name", FILES)
def test_however_it_is_saved_it_means_the_same(tmp_path, name):
    clean = read(tmp_path, name, FILES[name])
    for how, save in SAVINGS.items():
        assert read(tmp_path, name, save(FILES[name])) == clean, how
    with pytest.raises(OrchestrataError, match="UTF-8"):
        read(tmp_path, name, FILES[name].encode("latin-1"))


STEP = "steps: [{id: a, task: T, %s}]"
LABELLED = "tracker: {required_labels: [a]}"


@pytest.mark.parametrize(
    ("name", "typed", "clean"),
    [
        ("orchestrata.yaml", '{"checks": ["echo \\ud83d\\ude00"]}', "checks: [echo 😀]"),
        ("orchestrata.yaml", "%YAML 1.2\n---\n  checks: make # why\n...\n", "checks: [make]"),
        ("steps.yaml", "- id: a\n  task: T\n  checks: make\n", STEP % "checks: [make]"),
        ("steps.yaml", STEP % "allow: src, accept: Works", STEP % "allow: [src], accept: [Works]"),
        ("steps.yaml", STEP % "read_only: Yes", STEP % "read_only: true"),
        ("steps.yaml", '{\n\t"steps": [{"id": 1, "task": "T"},]\n}', "steps: [{id: '1', task: T}]"),
        (
            "steps.yaml",
            "[&a {id: a, task: T}, {<<: *a, id: b}]",
            "[{id: a, task: T}, {id: b, task: T}]",
        ),
        ("WORKFLOW.md", f"<!-- a\nb -->\n----\n{LABELLED}\n...\nDo", f"---\n{LABELLED}\n---\nDo"),
    ],
)
def test_what_is_typed_another_way_means_the_same(tmp_path, name, typed, clean):
    assert read(tmp_path, name, typed) == read(tmp_path, name, clean)


@pytest.mark.parametrize(
    ("name", "typed", "said"),
    [
        ("orchestrata.yaml", "checks: [\u201cmake\u201d]", "curly quote"),
        ("orchestrata.yaml", "checks:\n- $ make", "prompt"),
        ("orchestrata.yaml", "checks: [make]\u200b", "U\\+200B"),
        ("orchestrata.yaml", "<<<<<<< HEAD\nchecks: [a]\n=======\n>>>>>>> b\n", "merge conflict"),
        *((n, "", "would not be read") for n in (".orchestrata.yml", ".orchestrata/config.yaml")),
        *(
            (f".orchestrata/{name}", "", "would not be read")
            for name in (
                "a.pl",
                "policies/a.cedar",
                "policy/b/a.pl",
                "policy/a.PL",
                "policy/a.pl.txt",
            )
        ),
        ("steps.yaml", "- id: a\n  task: T\n  checks:\n  - ! grep x y", "line 4.*YAML would drop"),
        ("steps.yaml", STEP % "depends-on: b", "nearest is `depends_on`"),
        ("WORKFLOW.md", "---\ntracker: {required-labels: a}\n---\n", "as `required_labels`"),
        ("WORKFLOW.md", "---\nrequired_labels: a\n---\n", "under `tracker`"),
        ("WORKFLOW.md", "---\ntracker: {provider: {asignee: me}}\n---\n", "as `assignee`"),
    ],
)
def test_what_would_be_misread_or_passed_over_is_named(tmp_path, name, typed, said):
    with pytest.raises(OrchestrataError, match=said):
        read(tmp_path, name, typed)


def test_the_real_commands_take_them_all_as_powershell_saves_them(tmp_path):
    user = User(tmp_path)
    user.commit({"a.txt": ""})
    user.agent("echo é > a.txt")
    user.write(FILES)
    for file in (user.state / "config.yaml", *(user.repo / name for name in FILES)):
        file.write_bytes(SAVINGS["by PowerShell"](file.read_text()))
    try:
        assert user.json("serve", "WORKFLOW.md", "--issue", "one")["verified"]
        assert user.intent("--label", "no", code=4)["reasons"] == ["Déjà vu."]
        assert "a.cedar, line 2" in user.error("memory", "put", "k", "v", code=1)
        assert "Add é" in user.run("plan", "Goal", "--steps", "steps.yaml", code=5).stdout
    finally:
        assert "Traceback" not in user.leave()
