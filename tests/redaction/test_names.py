import pytest

from orchestrata.redaction.names import looks_secret

SECRET = """
    ANTHROPIC_API_KEY OPENAI_KEY GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD DB_PASS
    SECRET_KEY_BASE GH_PAT npm_config__authToken apiKey x-api-key client_secret TOKEN_2 REDIS_AUTH
"""
PLAIN = """
    PATH PWD OLDPWD HOME SSH_AUTH_SOCK GIT_AUTHOR_NAME GIT_ASKPASS TOKENIZERS_PARALLELISM KEY
    MAX_TOKENS KEYBOARD TOKEN_FILE GIT_CONFIG_KEY_0 PUBLIC_KEY cache_key XAUTHORITY RUST_LOG _
"""


@pytest.mark.parametrize("name", SECRET.split())
def test_names_of_secrets(name):
    assert looks_secret(name)


@pytest.mark.parametrize("name", PLAIN.split())
def test_ordinary_names(name):
    assert not looks_secret(name)
