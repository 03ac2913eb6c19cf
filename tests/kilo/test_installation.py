import json
import plistlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.cli.kilo import jsonc
from orchestrata.cli.kilo.agents import provider_entry
from orchestrata.cli.kilo.bridge import denials
from orchestrata.cli.kilo.installation import installation
from orchestrata.cli.kilo.service import service_files
from orchestrata.domain.errors import UsageError
from orchestrata.domain.freeauto import FreeAutoStatus, ServedRole


class Kilo:
    def __init__(self, home):
        self.env = {"HOME": str(home), "ORCHESTRATA_HOME": str(home)}
        self.folder = home / ".config/kilo"
        self.folder.mkdir(parents=True)
        self.file = self.folder / "kilo.jsonc"

    def install(self, port=7000, roles=("coder", "planner")):
        status = FreeAutoStatus(
            on=True,
            url=f"http://127.0.0.1:{port}/v1",
            token_file="/token",
            problem=None,
            roles=[ServedRole(role, []) for role in roles],
            keys_in_memory=[],
        )
        with installation(self.env) as opened:
            return [change.outcome for change in opened.install(status, service=False)]

    def uninstall(self):
        with installation(self.env) as opened:
            return [change.outcome for change in opened.uninstall()]

    @property
    def values(self):
        return jsonc.parse(self.file.read_bytes().decode(errors="surrogateescape"))


@pytest.fixture
def kilo(tmp_path):
    return Kilo(tmp_path)


@pytest.mark.parametrize(
    "original",
    [
        *(b"", b"{}", b"\xef\xbb\xbf{\r\n}\r\n", b"// only a comment", b"{ /* caf\xe9 */ }"),
        *(b'{"provider":{}}', b'{"permission": "ask", "mcp": {"own": {}}}', b'{"permission":{}}'),
        b'{"permission": {\n  "bash": "allow", // mine\n  "*": "ask" // last\n}}',
        b'{"permission": {"bash": {"*": "ask", "orchestrata *": "allow"}, // mine\r\n}}',
        b'{\n    "provider": { // mine\n        "own": {"name": "http://a/*b"},\n    },\n}',
        b'{"agent": {"provider": {"freeauto": 1}}, "provider": {"a": {}}, "provider": {"b": {}}}',
    ],
)
def test_a_file_as_people_save_it_keeps_its_settings_and_comes_back_exactly(kilo, original):
    (target := kilo.folder.parent / "dotfile").write_bytes(original)
    target.chmod(0o640)
    kilo.file.symlink_to(target)
    before = kilo.values
    kilo.install(port=7000)
    kilo.install(port=7001)
    after = kilo.values
    assert after["provider"].pop("freeauto")["options"]["baseURL"] == "http://127.0.0.1:7001/v1"
    assert after["mcp"].pop("orchestrata")["command"][-1] == "mcp"
    own = before.pop("permission", {})
    own = {"*": own} if isinstance(own, str) else own
    rules = own | {"bash": own.get("bash", {}), "bash*": denials()}
    assert list(after.pop("permission").items()) == list(rules.items())
    assert after == {"provider": {}, "mcp": {}} | before
    if b"\r\n" in original:
        assert b"\n" not in target.read_bytes().replace(b"\r\n", b"")
    assert kilo.uninstall()[0] == "restored"
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (original, 0o640)
    assert list(kilo.folder.iterdir()) == [kilo.file] and kilo.file.is_symlink()


trivia = st.sampled_from(["", " ", "\n  ", "\r\n\t", ' // a, "b" }\n', "/* { , */"])


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(trivia, min_size=14, max_size=14), st.integers(1, 3), st.booleans(), st.data())
def test_removing_a_member_keeps_the_others_and_their_comments(gaps, count, trailing, data):
    members = [f'{gaps[n]}"k{n}": [{n}]{gaps[n + 4]}' for n in range(count)]
    text = f"{gaps[8]}{{{','.join(members)}{',' * trailing}{gaps[9]}}}{gaps[10]}"
    gone = data.draw(st.integers(0, count - 1))
    rest = jsonc.without(text, [f"k{gone}"])
    assert jsonc.parse(rest) == {f"k{n}": [n] for n in range(count) if n != gone}
    assert all(rest.count(each) == text.count(each) for each in ("// a", "/* {"))
    if not trailing and "/" not in text:
        json.loads(rest)


def test_undoing_keeps_what_came_later_even_if_the_file_was_laid_out_anew(kilo):
    kilo.install()
    values = kilo.values | {"model": "a/b"}
    values["provider"]["later"] = {}
    values["permission"]["bash"]["git *"] = "allow"
    kilo.file.write_text(json.dumps(values))
    kilo.uninstall()
    assert json.loads(kilo.file.read_text()) == {
        "$schema": values["$schema"],
        "model": "a/b",
        "provider": {"later": {}},
        "permission": {"bash": {"git *": "allow"}},
    }


def test_our_rules_go_back_to_the_end_and_replace_no_default_from_another_file(kilo):
    (kilo.folder / "config.json").write_text('{"permission": {"bash": "deny"}}')
    kilo.file.write_text("{}")
    kilo.install()
    values = kilo.values
    values["permission"]["*"] = "allow"
    kilo.file.write_text(json.dumps(values))
    assert kilo.install()[0] == "written"
    assert list(kilo.values["permission"]) == ["*", "bash*"]
    kilo.uninstall()
    assert kilo.values == {"permission": {"*": "allow"}}


def test_what_the_user_wrote_or_edited_is_neither_overwritten_nor_removed(kilo):
    (agents := kilo.folder / "agents").mkdir()
    (agents / "freeauto-coder.md").write_text("Mine.")
    assert kilo.install(roles=("coder", "planner", "gone")) == [
        "written",
        "kept",
        *["written"] * 2,
    ]
    (agents / "freeauto-planner.md").write_text("Edited.")
    kilo.file.write_text(edited := kilo.file.read_text().replace("FreeAuto coder", "My coder"))
    assert kilo.install(port=7001) == ["kept", "kept", "kept", "removed"]
    assert kilo.uninstall() == ["kept", "kept"]
    assert sorted(file.read_text() for file in agents.iterdir()) == ["Edited.", "Mine."]
    assert kilo.values.keys() == {"$schema", "provider"}
    assert kilo.values["provider"] == jsonc.parse(edited)["provider"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"[]", "an object"), (b'{"provider": 1}', "an object"), ("{}".encode("utf-16"), "UTF-8")],
)
def test_an_unusable_file_is_named_and_left_alone(kilo, content, cause):
    kilo.file.write_bytes(content)
    with pytest.raises(UsageError, match=f"kilo.jsonc.*{cause}"):
        kilo.install()
    assert kilo.file.read_bytes() == content and list(kilo.folder.iterdir()) == [kilo.file]


def test_a_token_file_that_would_break_kilos_settings_is_refused():
    with pytest.raises(UsageError, match="ORCHESTRATA_HOME"):
        provider_entry("http://127.0.0.1:7000/v1", "/a}b/token", [])


def test_a_service_holds_no_key_and_keeps_odd_paths_as_text():
    env = {"HOME": "/h", "PATH": '/a b/100%/"c"\nExecStart=x', "OPENROUTER_API_KEY": "the-key"}
    unit, _ = service_files(env, "linux").values()
    assert rb'Environment="PATH=/a b/100%%/\"c\"\nExecStart=x"' in unit.splitlines()
    [plist] = service_files(env, "darwin").values()
    assert plistlib.loads(plist)["EnvironmentVariables"] == {"PATH": env["PATH"]}
    assert b"the-key" not in unit
