"""Which hosts and addresses are allowed. These tests decide only, and connect to nothing."""

import ipaddress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrata.config.hosts import parse_host, split_authority
from orchestrata.egress.chain import parent_for
from orchestrata.egress.policy import Decision, Policy, Refused

PUBLIC = "93.184.215.14"
seeded = settings(derandomize=True, max_examples=200, deadline=None)
names = st.lists(st.from_regex(r"[a-w][a-z0-9]{0,4}", fullmatch=True), min_size=2, max_size=4)
ports = st.integers(1, 65535)


def refusal(entries, target, address=PUBLIC, **options):
    policy = Policy(rules=lambda: list(map(parse_host, entries)), **options)
    decision = Decision(policy, *split_authority(target))
    try:
        decision.check_host()
        decision.usable([address])
    except Refused as refused:
        return refused.refusal
    return None


@pytest.mark.parametrize(
    ("entry", "allowed", "refused"),
    [
        ("Docs.Example.com.", "docs.example.COM.:443", "docs.example.com:8443"),
        ("docs.example.com", "docs.example.com:80", "a.docs.example.com:80"),
        ("*.example.com", "a.b.example.com:443", "example.com:443"),
        ("*.example.com", "a.example.com:443", "badexample.com:443"),
        ("example.com:8443", "example.com:8443", "example.com:443"),
        ("bücher.example", "xn--bcher-kva.example:443", "bucher.example:443"),
    ],
)
def test_an_entry_covers_its_hosts_and_ports_alone(entry, allowed, refused):
    assert refusal([entry], allowed) is None
    assert "allowlist" in refusal([entry], refused).reason


@pytest.mark.parametrize("host", ["127.1", "0x7f000001", "2130706433", "[::ffff:127.0.0.1]"])
def test_an_address_has_one_spelling(host):
    assert split_authority(f"{host}:80") == ("127.0.0.1", 80)


@seeded
@given(names, ports)
def test_nothing_is_allowed_by_default_and_the_entry_named_lifts_that(labels, port):
    target = f"{'.'.join(labels)}:{port}"
    assert refusal([refusal([], target).entry], target) is None


@seeded
@given(st.ip_addresses(v=4), st.sampled_from(["{}", "::ffff:{}", "64:ff9b::{}"]))
def test_a_name_or_the_public_network_never_leads_to_an_inner_address(address, form):
    inner = not address.is_global or address.is_multicast
    written = str(ipaddress.ip_address(form.format(address)))
    for options in ({}, {"public": True}):
        assert refusal(["example.com"], "example.com:443", written, **options) or not inner


def test_a_private_address_must_be_listed_itself():
    refused = refusal(["db.example.com"], "db.example.com:443", "10.1.2.3")
    assert (refused.entry, "private" in refused.reason) == ("10.1.2.3", True)
    assert refusal(["db.example.com", "10.1.2.3"], "db.example.com:443", "10.1.2.3") is None


def test_a_mirror_may_be_private_but_not_link_local():
    mirrors = (parse_host("mirror.example.com"),)
    assert refusal([], "mirror.example.com:443", "10.1.2.3", known=mirrors) is None
    assert refusal([], "mirror.example.com:443", "169.254.7.7", known=mirrors).entry is None


def test_the_public_network_leaves_out_mail_and_remote_shells():
    assert refusal([], "example.com:443", public=True) is None
    assert all(refusal([], f"example.com:{port}", public=True) for port in (22, 25, 445))


@pytest.mark.parametrize(
    "entry",
    ["", "*", "*.com", "a.*.com", "a b.com", "a.com:0", "a.com:80:80", "0.0.0.0:80", "localhost"],
)
def test_a_malformed_entry_is_refused_with_a_cure(entry):
    with pytest.raises(ValueError, match=r"\. (Write|Give|Name|For)"):
        parse_host(entry)


@pytest.mark.parametrize(
    ("no_proxy", "host"),
    [
        ("*", "a.test"),
        (".a.test", "b.a.test"),
        ("x, *.a.test", "b.a.test"),
        ("10.0.0.0/8", "10.1.1.1"),
    ],
)
def test_the_users_proxy_is_used_but_for_their_exceptions(no_proxy, host):
    env = {"HTTPS_PROXY": "corp.test:3128"}
    assert parent_for(env, host, 443, tunnel=True).port == 3128
    assert parent_for(env | {"NO_PROXY": no_proxy}, host, 443, tunnel=True) is None
