import contextlib

import pytest
from models.rig import Network, Rig
from models.samples import MESSAGES, SAMPLES


@pytest.fixture
async def start():
    async with contextlib.AsyncExitStack() as stack:

        async def start_rig(sample=MESSAGES, **options):
            rig = Rig(sample)
            await rig.start(stack, **options)
            return rig

        yield start_rig


@pytest.fixture
async def rig(start):
    return await start()


@pytest.fixture(params=SAMPLES)
async def any_rig(request, start):
    return await start(SAMPLES[request.param])


@pytest.fixture
async def network():
    async with contextlib.AsyncExitStack() as stack:
        yield Network(stack)
