import pytest

from orchestrata.config.settings import RedisSettings
from orchestrata.domain.errors import UsageError
from orchestrata.fleet.connection import OUTAGES, address_of, client, trouble
from support.redis import RedisServer

PASSWORD = "p@ss/w:rd#%41"


async def ping(url, ca_file=None, password=PASSWORD):
    address = address_of(RedisSettings(url, ca_file and str(ca_file)), {"WORD": password})
    async with client(address) as redis:
        try:
            return await redis.ping()
        except OUTAGES as error:
            return trouble(address, error)


async def test_tls_and_a_password_work_and_each_failure_is_named(tmp_path):
    with RedisServer(tmp_path, password=PASSWORD, tls=True) as server:
        url = f"rediss://:$WORD@127.0.0.1:{server.port}"
        assert await ping(url, server.ca_file) == "PONG"
        refused = await ping(url, server.ca_file, "mistaken")
        assert "refused the login" in refused and "mistaken" not in refused
        assert "not trusted" in await ping(url)
        assert "not trusted" in await ping(url.replace("127.0.0.1", "localhost"), server.ca_file)
    assert "cannot be used" in await ping(url, server.ca_file)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        (None, "No Redis is configured"),
        ("$UNSET", r"needs \$UNSET"),
        ("redis://:hunter2@host:port", "not a usable Redis URL"),
        ("rediss://host?ssl_cert_reqs=none", "not a usable Redis URL"),
    ],
)
def test_a_url_that_cannot_work_is_refused(url, said):
    with pytest.raises(UsageError, match=said):
        address_of(RedisSettings(url), {})
