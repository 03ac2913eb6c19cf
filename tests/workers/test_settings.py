import pytest

from orchestrata.config.load import limits_for, load
from orchestrata.domain.errors import UsageError
from support.user import User

FLEET = "redis: {url: 'redis://:$WORD@example.com'}\nfleet: {secret: $SECRET}\n"


def loaded(folder, own="", project=""):
    (folder / "config.yaml").write_text(own)
    (folder / "orchestrata.yaml").write_text(project)
    return load(folder / "config.yaml", folder, ())


def test_a_project_needs_trust_to_reach_a_fleet_and_is_not_shown_its_password(tmp_path):
    project = FLEET.replace("$WORD", "hunter2") + "agents: {far: {kind: fleet, target: box}}"
    withheld = loaded(tmp_path, project=project).withheld
    assert [each.key for each in withheld] == ["redis", "fleet", "agents.far"]
    assert "hunter2" not in str(withheld)


@pytest.mark.parametrize(("limits", "seconds"), [("", 3600), ("limits: {timeout: 5m}", 300)])
def test_a_remote_run_gets_an_hour_by_default(tmp_path, limits, seconds):
    configuration = loaded(tmp_path, "agents: {far: {kind: fleet}}\n" + limits)
    assert limits_for(configuration.settings.agents["far"], configuration).timeout == seconds


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (FLEET + "sandbox: {env: [SECRET]}", "could join your fleet"),
        (FLEET + "sandbox: {env: [WORD]}", "could join your fleet"),
        ("fleet: {lease: 0}", "above zero"),
        ("agents: {far: {kind: fleet, model: m}}", "Set that on the worker"),
        ("agents: {far: {kind: fleet, target: a b}}", "not a usable name"),
    ],
)
def test_bad_settings_are_refused(tmp_path, text, said):
    with pytest.raises(UsageError, match=said):
        loaded(tmp_path, text)


def test_a_worker_that_cannot_work_says_why_at_once(tmp_path):
    user = User(tmp_path)
    assert "not a usable name" in user.error("worker", "--name", "../up")
    assert "`redis.url` and `fleet.secret`" in user.error("worker", "--name", "box")
