import subprocess
import sys

import genai_prices
import pytest
from genai_prices.data import providers

from orchestrata.models.price_book import PriceBook
from orchestrata.models.price_lookup import look_up
from orchestrata.models.rates import Tokens

ANTHROPIC = "https://api.anthropic.com"
OPENAI = "https://api.openai.com/v1"
GOOGLE = "https://generativelanguage.googleapis.com"


@pytest.mark.parametrize(
    ("maker", "url"), [("anthropic", ANTHROPIC), ("openai", OPENAI), ("google", GOOGLE)]
)
@pytest.mark.parametrize("all_input", [1000, 200_000, 200_001, 900_000])
@pytest.mark.parametrize("tier", ["", "priority", "fast"])
def test_our_arithmetic_agrees_with_the_price_lists_own(maker, url, all_input, tier):
    [provider] = [provider for provider in providers if provider.id == maker]
    names = [model.id for model in provider.models if model.is_match(model.id)]
    # Google also resells other makers' models, on another API.
    names = [name for name in names if maker != "google" or name.startswith("gemini")]
    names = [name for name in names if look_up(url, name)]
    usage = genai_prices.Usage(
        input_tokens=all_input,
        output_tokens=500,
        cache_read_tokens=300,
        cache_write_tokens=200,
        cache_write_5m_tokens=150,
        cache_write_1h_tokens=50,
    )
    context = {"speed" if maker == "anthropic" else "service_tier": tier}
    tokens = Tokens(all_input - 500, 500, 300, 150, 50)
    ours = {name: look_up(url, name).usd(tokens, tier) for name in names}
    theirs = {
        name: genai_prices.calc_price(usage, name, provider_id=maker, price_context=context)
        for name in names
    }
    assert len(ours) > 10
    assert ours == pytest.approx({name: float(found.total_price) for name, found in theirs.items()})


def test_a_resellers_own_name_for_a_model_is_priced_by_its_address():
    assert look_up("https://openrouter.ai/api/v1", "deepseek/deepseek-chat") is not None
    assert look_up("http://127.0.0.1:1", "home-made") is None


def test_a_listed_model_with_no_rates_is_not_free():
    assert look_up(OPENAI, "tts-1") is None


async def test_a_price_is_looked_up_once():
    book = PriceBook()
    first, second = book.price(OPENAI, "gpt-5"), book.price(OPENAI, "gpt-5")
    assert await first is await second is await book.price(OPENAI, "gpt-5")
    assert await first == look_up(OPENAI, "gpt-5")


async def test_a_failed_look_up_is_an_unknown_price_and_is_tried_again(monkeypatch, tmp_path):
    book = PriceBook()
    with monkeypatch.context() as broken:
        broken.setenv("PYTHONHOME", str(tmp_path))
        assert await book.price(OPENAI, "gpt-5") is None
    assert await book.price(OPENAI, "gpt-5") is not None


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("grant", {"aiohttp", "genai_prices"}), ("gateway", {"genai_prices", "pydantic"})],
)
def test_heavy_libraries_stay_out_of_the_daemon(module, heavy):
    program = f"import sys, orchestrata.models.{module}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "msgspec" in loaded and not heavy & loaded
