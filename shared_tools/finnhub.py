"""Stock quotes from Finnhub. Its own SDK is not used, since that puts the key in the URL."""

from datetime import UTC, datetime
from typing import Annotated

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import BaseModel, Field

from shared_tools._http import Service
from shared_tools._settings import key_setting, url_setting

_REFUSALS = {
    401: "The key was refused; check FINNHUB_API_KEY.",
    403: "The key's plan does not cover this symbol.",
}


class _Quote(BaseModel):
    price: float = Field(alias="c")
    previous_close: float = Field(alias="pc")
    time: datetime = Field(alias="t")


def stock_price(api_key: str | None = None, *, base_url: str | None = None) -> BaseTool:
    """Return `get_stock_price`. The key defaults to `FINNHUB_API_KEY`."""
    headers = {"X-Finnhub-Token": key_setting(api_key, "FINNHUB_API_KEY")}
    base_url = url_setting(base_url, "FINNHUB_BASE_URL", "https://api.finnhub.io/api/v1")
    service = Service("Finnhub", f"{base_url}/quote", headers, _REFUSALS)

    @tool
    def get_stock_price(symbol: Annotated[str, Field(min_length=1, max_length=30)]) -> str:
        """Get a stock's latest price by its ticker symbol, such as AAPL."""
        symbol = symbol.strip().removeprefix("$").upper()
        quote = service.read_json(_Quote, params={"symbol": symbol})
        if not quote.price:  # an unknown symbol gets a quote of zeros
            raise ToolException(f"Finnhub has no price for {symbol}. Give a ticker, such as AAPL.")
        return (
            f"{symbol}: {quote.price:.15g} at {quote.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
            f" (previous close {quote.previous_close:.15g})"
        )

    get_stock_price.metadata = {"effect": "read", "failed": False}  # a symbol may be "ERROR"
    return get_stock_price
