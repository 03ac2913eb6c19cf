import base64
import json
import random
import string
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.redaction.redactor import MARKER, Redactor, mask_secrets

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def redact(text, *held):
    redactor = Redactor()
    for value in held:
        redactor.add_secret(value)
    return redactor.redact(text)


def pem(width=64):
    body = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(1190)).decode(), width)
    label = "PRIVATE KEY-----"
    return [f"-----BEGIN RSA {label}", *body, f"-----END RSA {label}"]


TOKENS = {
    "anthropic": "sk-ant-api03-" + noise(95),
    "openai": "sk-" + noise(48),
    "openai-project": "sk-proj-" + noise(120),
    "github": "ghp_" + noise(36),
    "github-fine-grained": "github_pat_" + noise(22) + "_" + noise(59),
    "gitlab": "glpat-" + noise(20),
    "slack": "xoxb-" + noise(12, string.digits) + "-" + noise(24),
    "slack-webhook": "hooks.slack.com/services/" + "/".join(map(noise, (9, 11, 24))),
    "aws": "AKIA" + noise(16, string.ascii_uppercase),
    "google": "AIza" + noise(35),
    "stripe": "sk_live_" + noise(24),
    "npm": "npm_" + noise(36),
    "pypi": "pypi-AgE" + noise(90),
    "linear": "lin_api_" + noise(40),
    "hugging-face": "hf_" + noise(34, string.ascii_letters),
    "groq": "gsk_" + noise(52),
    "jwt": f"eyJ{noise(17)}.eyJ{noise(40)}.{noise(43)}",
}


@pytest.mark.parametrize("vendor", TOKENS)
@pytest.mark.parametrize("context", ["{}", "é {} ü", '"a\\n{}"', "\x1b[31m{}\x1b[0m", "\0{}\ud800"])
def test_a_vendors_token_goes_and_the_rest_stays(vendor, context):
    assert redact(context.format(TOKENS[vendor])) == context.format(MARKER)


@pytest.mark.parametrize(
    ("context", "secret"),
    [
        ("Authorization: Bearer {}", "abc123def"),
        ("Authorization: Bearer {}", "some-opaque-credential"),
        ("curl -H 'authorization: token {}' host", noise(40, "0123456789abcdef")),
        ('{{"Authorization": "Bearer {}"}}', noise(30)),
        ("sent bearer {} twice", noise(32)),
        ("use Basic {}", base64.b64encode(b"ada:lovelace").decode()),
        ("postgres://app:{}@db:5432/main", "hunter2"),
        ("redis://:{}@cache", "p@ss:wörd"),
        ("export DB_PASSWORD={}", "swordfish"),
        ("SERVICE_TOKEN={} make deploy", "staging4242"),
        ("aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
        ('{{"client_secret": "{}", "id": 7}}', noise(24)),
        ('{{\\"password\\": \\"{}\\"}}', "tr0ub4dor&3"),
        ("x-api-key: {}", "0b9e2c1a-55d3-4f6e-9a70-3c8d1e2f4a5b"),
        ("https://host/a?sort_key=name&access_token={}&page=2", noise(28)),
        ("tool --api-key={}", noise(32)),
    ],
)
def test_a_secret_is_known_by_its_context(context, secret):
    assert redact(context.format(secret)) == context.format(MARKER)


@pytest.mark.parametrize(
    "text",
    [
        "fix the bearer token parser",
        "Bearer authentication and basic configuration",
        "token = get_token()",
        "TOKEN=readOauth2V3Token()",
        "token = self.oauth2_access_token",
        "password: Optional[str] = None",
        "connect(password=password, api_key=settings.s3_api_key)",
        '{"password": "Password", "token_type": "oauth2-bearer"}',
        'headers = {"Authorization": f"Bearer {token}"}',
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        "API_KEY=$OPENAI_API_KEY_2 DB_PASSWORD=${DB_PW} SECRET=/run/secrets/app1",
        "postgres://app:${PASSWORD}@db and http://localhost:8080/@scope/pkg",
        "ssh://git@host:22/repo.git",
        "max_tokens=2000000 input_tokens: 12345678",
        'cache_key = "4be1a09c77d24be1a09c77d24be1a09c"',
        "commit " + noise(40, "0123456789abcdef"),
        noise(64, "0123456789abcdef"),
        "integrity sha384-" + noise(64),
        "/home/Ada/projects/v2/src/main/java/org/example/Billing/Invoices",
        "orchestrata/task-fix-the-date-parser-9f2c41 sk-learn-compatible-estimators",
        "tsk_9f2c41 run_7b3e npm_config_offline hf_hub_download",
        f"if line == '{pem()[0]}':\n    skip_to('{pem()[-1]}')",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert redact(text) == text


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\\n", " "])
def test_a_private_key_goes_whole(line_break):
    assert redact(f"key: {line_break.join(pem())} ok") == f"key: {MARKER} ok"


def test_a_private_key_without_its_end_goes():
    assert redact("\\n".join(pem()[:5]) + " (cut)") == f"{MARKER} (cut)"


@pytest.mark.parametrize("width", [64, 70])
@pytest.mark.parametrize("prefix", ["", "    ", "+", "    12\t", "keys/id_rsa:3:"])
def test_a_private_key_goes_when_it_arrives_line_by_line(width, prefix):
    for line in pem(width)[1:-2]:
        assert redact(prefix + line) == prefix + MARKER


def test_a_held_key_goes_in_its_encoded_forms():
    key = 'a/b+c "d"é'
    text = f"{key} {quote(key, safe='')} {json.dumps(key)}"
    assert redact(text, key + "\n") == f'{MARKER} {MARKER} "{MARKER}"'
    assert redact(text) == text


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(
    ("context", "secret"),
    [
        ("é\nDB_PASSWORD={}\nnext", "swordfish"),
        ('\t"password":\t"{}"', "tr0ub4dor&3"),
        ("id_rsa\n{}\r\n", pem()[1]),
        ("\0{}\0", TOKENS["github"]),
        ("postgres://app:{}@db", "p@ss:wörd"),
    ],
)
def test_a_secret_goes_from_escaped_text_and_the_rest_stays(context, secret, depth):
    text, expected = context.format(secret), context.format(MARKER)
    for _ in range(depth):
        text, expected = (json.dumps(each).replace("/", "\\/") for each in (text, expected))
    assert redact(f"é\n{text}\n{'.' * 600}\n" * 2) == f"é\n{expected}\n{'.' * 600}\n" * 2
    assert len(mask_secrets(text.encode(), 10)[1]) == 1


def test_held_keys_that_overlap_leave_no_part_of_either():
    assert redact("<north-south-west>", "north-south", "south-west") == f"<{MARKER}>"


def test_a_token_that_touches_a_held_key_goes_too():
    assert redact("opensesame" + TOKENS["github"], "opensesame") == MARKER * 2


@pytest.mark.parametrize("value", ["", "none", "redacted"])
def test_a_value_that_cannot_be_told_from_text_is_not_held(value):
    assert redact(f"none {MARKER}", value) == f"none {MARKER}"


def test_keys_can_be_added_while_another_thread_redacts():
    redactor = Redactor()
    keys = [f"held-{number:04}" for number in range(300)]
    with ThreadPoolExecutor(2) as pool:
        results = []
        for key in keys:
            redactor.add_secret(key)
            results.append(pool.submit(redactor.redact, key))
    assert {result.result() for result in results} == {MARKER}


@pytest.mark.parametrize("unit", ["token=", "a://b:", pem()[0], "eyJ", "sk-", "A", "\\\\n"])
def test_a_long_text_of_near_misses_is_handled(unit):
    text = unit * (500_000 // len(unit))
    assert redact(f"{text} {TOKENS['github']}") == f"{text} {MARKER}"


def test_a_short_harmless_text_does_not_load_the_regex_engine():
    program = (
        "import sys; from orchestrata.redaction.redactor import Redactor;"
        "Redactor().redact('Fix the date parser'); print('re2' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


FRAGMENTS = [
    *TOKENS.values(),
    *pem()[:2],
    pem()[-1],
    *("Bearer ", "Authorization: ", "PASSWORD=", "token: ", "x://u:", "@h", MARKER, noise(20)),
    *"\"' \n\0\ud800é",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=8), max_size=10).map("".join)
keys = st.text(string.ascii_letters + string.digits + "-_/+=.é", min_size=8, max_size=40)


@quick
@given(texts, keys)
def test_redacting_twice_changes_nothing_more(text, key):
    once = redact(text + key + text, key)
    assert redact(once, key) == once


@quick
@given(texts, keys.filter(lambda key: key not in MARKER), st.integers(0, 400))
def test_a_held_key_never_survives(text, key, position):
    assert key not in redact(text[:position] + key + text[position:], key)
