"""Web search, by a SearXNG instance or by Tavily."""

import re
from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import BaseModel

from shared_tools._http import Service
from shared_tools._settings import key_setting, url_setting
from shared_tools._sources import Hit, Query, as_sources, check_count

# At the start of a word these pick an engine, a language or a timeout, or ask for a redirect.
_SEARXNG_PREFIXES = re.compile(r"(?<!\S)[!:<]+")
_SEARXNG_REFUSALS = {403: "The instance must list json under search.formats in its settings.yml."}
_TAVILY_REFUSALS = {
    400: "The query was refused.",
    401: "The key was refused; check TAVILY_API_KEY.",
    432: "The plan's quota is spent.",
    433: "The pay-as-you-go quota is spent.",
}


class _Result(BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Reply(BaseModel):
    results: list[_Result]
    unresponsive_engines: list[Any] = []


def searxng_search(url: str | None = None, *, k: int = 3) -> BaseTool:
    """Return `search_web` on the instance at `url`, by default `SEARXNG_URL`."""
    url = url_setting(url, "SEARXNG_URL").removesuffix("/search")
    service = Service("SearXNG", f"{url}/search", refusals=_SEARXNG_REFUSALS)

    def ask(query: str) -> _Reply:
        params = {"q": _SEARXNG_PREFIXES.sub("", query), "format": "json"}
        reply = service.read_json(_Reply, params=params)
        if not reply.results and reply.unresponsive_engines:
            raise ToolException("SearXNG found nothing, but some of its engines did not answer.")
        return reply

    return _search_tool(ask, k)


def tavily_search(
    api_key: str | None = None, *, k: int = 3, base_url: str | None = None
) -> BaseTool:
    """Return `search_web` on Tavily. The key defaults to `TAVILY_API_KEY`."""
    # Not by Tavily's SDK, which drops the `Retry-After` of a 429.
    headers = {"Authorization": f"Bearer {key_setting(api_key, 'TAVILY_API_KEY')}"}
    base_url = url_setting(base_url, "TAVILY_BASE_URL", "https://api.tavily.com")
    service = Service("Tavily", f"{base_url}/search", headers, _TAVILY_REFUSALS)

    def ask(query: str) -> _Reply:
        return service.read_json(_Reply, "POST", json={"query": query, "max_results": k})

    return _search_tool(ask, k)


def _search_tool(ask: Callable[[str], _Reply], k: int) -> BaseTool:
    check_count(k)

    @tool
    def search_web(query: Query) -> str:
        """Search the web."""
        results = ask(query).results
        hits = [Hit(hit.url, hit.title or "", hit.content or "") for hit in results if hit.url]
        return as_sources(hits[:k])

    search_web.metadata = {"effect": "read"}
    return search_web
