"""Which terminal's keys a caller with no terminal gets, and where they may go."""

import pytest

from orchestrata.domain.records import Session
from orchestrata.redaction.redactor import Redactor
from orchestrata.server.environments import Environments

SESSION = Session("ses_1", "p", "/p", "/p")
KEY, OTHER_KEY = {"OPENAI_API_KEY": "first"}, {"ANTHROPIC_API_KEY": "second"}
URL, OTHER_URL = {"OPENAI_BASE_URL": "https://a.test"}, {"OPENAI_BASE_URL": "https://b.test"}
PATH, PROXY = {"PATH": "/new"}, {"HTTPS_PROXY": "http://proxy.test"}
OWN = {"DB_PASSWORD": "third"}


@pytest.mark.parametrize(
    ("earlier", "later", "used"),
    [
        (KEY | {"PATH": "/old", "VIRTUAL_ENV": "/old"}, PATH, KEY | PATH),
        (KEY, OTHER_KEY, KEY | OTHER_KEY),
        (KEY, {"OPENAI_API_KEY": "renewed"}, {"OPENAI_API_KEY": "renewed"}),
        (KEY, {"OPENAI_API_KEY": ""}, KEY),
        (KEY | URL, PATH, KEY | URL | PATH),
        (KEY | URL, OTHER_URL | OWN, KEY | URL | OWN),
        (KEY, PROXY, KEY),
        (KEY, OTHER_KEY | OTHER_URL, OTHER_KEY | OTHER_URL),
    ],
)
def test_a_key_outlasts_a_command_without_it_and_keeps_its_own_address(earlier, later, used):
    in_project, by_listener, twice = (Environments(Redactor()) for _ in range(3))
    in_project.hold(SESSION, earlier)
    in_project.hold(SESSION, later)
    by_listener.hold(SESSION, later)
    by_listener.fall_back_on(earlier)
    twice.fall_back_on(earlier)
    twice.fall_back_on(later)
    assert in_project.sent_for("ses_1", "/p") == by_listener.sent_for("ses_1", "/p") == used
    assert twice.fallback == used


def test_a_project_with_an_environment_gets_no_other_secret_of_the_listeners():
    held = Environments(Redactor())
    held.fall_back_on(KEY | OWN)
    held.hold(SESSION, PATH)
    assert held.sent_for("ses_1", "/p") == KEY | PATH
