"""Secrets that have lost their name, their shape or their end."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st
from redaction.test_redactor import noise, pem, quick, redact

from orchestrata.domain.text import head, tail
from orchestrata.redaction.redactor import MARKER, Redactor

SECRET = "Xk9#mQ2!vL8p@Rt5%wZ3"


def test_a_secret_that_was_met_is_known_alone_but_a_plain_word_is_not():
    redactor = Redactor()
    redactor.note(f'{{"password": "{SECRET}"}} PGPASSWORD=postgres')
    assert redactor.redact(f"postgres takes {SECRET}.") == f"postgres takes {MARKER}."
    assert redactor.without_held(SECRET) == SECRET
    redactor.note(" ".join(f"TOKEN=value{number:05}" for number in range(5000)))
    assert len(redactor.met) == 256


def test_the_environment_gives_its_secrets_and_no_ordinary_value():
    secret = {"STRIPE_KEY": "k3yOfNoShape", "DATABASE_URL": "pg://app:p%40ssw0rd99@db/app"}
    plain = {"PGPASSWORD": "postgres", "GOOGLE_CREDENTIALS": "keys/prod-2024.json"}
    plain |= {"VAULT_TOKEN": "/run/secrets/vault1", "BUILD": "release-2024"}
    redactor = Redactor()
    redactor.add_environment(secret | plain)
    rest = " ".join(plain.values())
    assert redactor.redact(f"k3yOfNoShape p@ssw0rd99 {rest}") == f"{MARKER} {MARKER} {rest}"


@quick
@given(st.integers(1, 60), st.sampled_from([head, tail]))
def test_no_cut_leaves_a_useful_part(limit, cut):
    left = redact(cut(f"it wrote {SECRET} and more than that", limit), SECRET)
    assert not any(SECRET[n : n + 6] in left for n in range(len(SECRET) - 5))


def test_a_known_secret_goes_though_other_output_parts_it():
    key, hook = noise(40), "https://chat.example.com/hooks/" + noise(20)
    parted = f"{key[:22]}cat: no such file\n{key[22:]} https://chat.example.com/help"
    assert redact(parted, key, hook) == parted.replace(key[:22], MARKER).replace(key[22:], MARKER)


@pytest.mark.parametrize("before", ["", "u:", "me:"])
def test_a_held_key_goes_in_base64(before):
    encoded = base64.b64encode(f"{before}{SECRET}\n".encode()).decode()
    assert len(redact(encoded, SECRET).replace(MARKER, "")) < 12


@pytest.mark.parametrize(
    ("context", "secret"),
    [
        ("\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K={}\x1b[0m", "swordfish"),
        ('\x1b[34m"token"\x1b[0m: \x1b[32m"{}"\x1b[0m', noise(20)),
        ("machine h login ada\n password {}\n", "tr0ub4dor"),
        ('"auth": "{}"', base64.b64encode(b"ada:lovelace").decode()),
        ("<password>{}</password>", "tr0ub4dor"),
        ("mysql --password {} db", "tr0ub4dor"),
        ("client-key-data: {}", base64.b64encode("\n".join(pem()).encode()).decode()),
        ("{}\n" + pem()[-1], pem()[-2]),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_it_goes_as_tools_and_their_files_write_it(context, secret):
    assert redact(context.format(secret)) == context.format(MARKER)
