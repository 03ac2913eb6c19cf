import subprocess

import pytest
from yarl import URL

from orchestrata.config.proxies import require_usable_proxy, way_to
from orchestrata.domain.errors import UsageError

PROVIDER = "https://provider.invalid/v1"


def test_a_companys_authority_is_trusted_under_any_of_its_usual_names(tmp_path):
    made = "req -x509 -newkey ed25519 -nodes -keyout key -out ca.pem -subj /CN=Company"
    subprocess.run(["openssl", *made.split()], cwd=tmp_path, check=True, capture_output=True)
    for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"):
        env = {"SSL_CERT_FILE": "/nowhere", name: str(tmp_path / "ca.pem")}
        assert "Company" in str(way_to(env, URL(PROVIDER))["ssl"].get_ca_certs())


def test_a_socks_proxy_is_refused_only_where_it_would_be_used():
    socks = {"all_proxy": "socks5h://me:hunter2@proxy.invalid:1080"}
    with pytest.raises(UsageError, match="Set HTTPS_PROXY") as refused:
        require_usable_proxy(socks, PROVIDER)
    assert "hunter2" not in str(refused.value)
    require_usable_proxy(socks | {"HTTPS_PROXY": "proxy.invalid:3128"}, PROVIDER)
    require_usable_proxy(socks | {"no_proxy": ".invalid"}, PROVIDER)
