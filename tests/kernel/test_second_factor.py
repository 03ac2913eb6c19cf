import pyotp
import pytest

from orchestrata.domain.errors import OrchestrataError
from orchestrata.kernel.permissions.second_factor import SecondFactor


class Phone:
    now = 1_800_000_000

    def __init__(self, folder):
        self._file = folder / "totp.json"

    def daemon(self):
        return SecondFactor(self._file, lambda: self.now)

    def code(self, seconds_ahead=0):
        return pyotp.TOTP(self.secret).at(self.now + seconds_ahead)


@pytest.fixture
async def phone(tmp_path):
    phone = Phone(tmp_path)
    factor = phone.daemon()
    phone.secret = (await factor.begin("ada")).secret
    with pytest.raises(OrchestrataError, match="wrong"):
        await factor.confirm(phone.code(600))
    assert not factor.enrolled
    await factor.confirm(phone.code())
    phone.now += 60
    return phone


async def test_a_code_is_good_once_even_across_a_restart(phone):
    await phone.daemon().verify(f" {phone.code()[:3]} {phone.code()[3:]}\n")
    for used in (phone.code(), phone.code(-30)):
        with pytest.raises(OrchestrataError, match="has been used"):
            await phone.daemon().verify(used)


async def test_guesses_are_throttled_even_across_a_restart(phone):
    for guesses, pause in ((3, 30), (1, 60)):
        for _ in range(guesses):
            with pytest.raises(OrchestrataError, match="That code is wrong"):
                await phone.daemon().verify(phone.code(600))
        with pytest.raises(OrchestrataError, match=f"Try again in {pause} seconds"):
            await phone.daemon().verify(phone.code())
        phone.now += pause
    await phone.daemon().verify(phone.code())


async def test_an_enrolment_that_is_not_confirmed_in_time_replaces_nothing(phone):
    factor = phone.daemon()
    other = pyotp.TOTP((await factor.begin("ada")).secret)
    phone.now += 601
    with pytest.raises(OrchestrataError, match="No enrolment"):
        await factor.confirm(other.at(phone.now))
    await factor.verify(phone.code())
