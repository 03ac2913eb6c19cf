import pytest
from redaction.test_redactor import TOKENS, noise, pem

from orchestrata.kernel.evidence import added_secrets as scanning
from orchestrata.kernel.evidence.added_secrets import added_secrets
from orchestrata.redaction.redactor import Redactor
from orchestrata.workspace.repository import Repository
from support.user import User

HELD = "a-key-of-no-shape"
SECRETS = {
    "token.py": f"import os\nTOKEN = '{TOKENS['github']}'\n",
    "tests/test_token.py": f"\nlogin('{TOKENS['stripe']}')\n",
    "id_rsa": "\n" + "\n".join(pem()),
    "settings.py": '\nDB_PASSWORD = "hunter2hunter2"\n',
    "tests/db.yaml": "\nurl: pg://app:Xk9mQ2vL8pRt5@db\n",
    "held.bin": f"\0\n{HELD}",
    "a b/é.json": f'{{\n"api_key": "{noise(32)}"}}',
}
HARMLESS = {
    "moved.py": f"# Now here\nOLD = '{TOKENS['gitlab']}'\n",
    "tests/test_login.py": 'login(password="hunter2hunter2", token="test-token-12345")\n',
    "README.md": "export KEY=AKIAIOSFODNN7EXAMPLE GH=ghp_" + "x" * 36,
    "reads.py": 'password = os.environ["DB_PASSWORD"]\ntoken = f"Bearer {token}"\nmodel = "ollama"',
    "compose.yaml": "POSTGRES_PASSWORD=postgres\nURL=postgres://postgres:postgres@db\n",
    "ca.pem": "\n".join(pem()).replace("RSA PRIVATE KEY", "CERTIFICATE"),
    "package-lock.json": f'"js-token": "^10.0.1-rc1", "integrity": "sha512-{noise(86)}"',
    "empty": "",
}


@pytest.mark.parametrize("window", [2**22, 2**15])
def test_only_a_secret_that_is_new_to_the_repository_counts(tmp_path, monkeypatch, window):
    monkeypatch.setattr(scanning, "_WINDOW_BYTES", window)
    monkeypatch.setattr(scanning, "_BATCH_BYTES", window)
    user = User(tmp_path)
    base = user.commit({"old.py": f"OLD = '{TOKENS['gitlab']}'\n"})
    # The token lies across the end of the third small window.
    long = {"long.txt": "x\n" * (3 * 2**14 - 5) + TOKENS["npm"]}
    commit = user.commit(SECRETS | HARMLESS | long)
    redactor, repository = Redactor(), Repository.find(user.repo, user.env)
    for key in (HELD, "ollama"):
        redactor.add_secret(key)
    found = added_secrets(repository, base, repository.changes(base, commit), redactor)
    assert found == dict.fromkeys(SECRETS, 2) | {"long.txt": 3 * 2**14 - 4}
