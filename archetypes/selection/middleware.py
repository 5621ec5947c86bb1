"""The middleware: narrows each model request to a few tools, and widens it when asked to."""

import asyncio
import threading
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool

from archetypes._types.options import at_least
from archetypes.concurrency import in_thread, run_now
from archetypes.errors import InputError
from archetypes.metering.meter import inside
from archetypes.models.specs import chat_model
from archetypes.selection.asking import Asker, NoList
from archetypes.selection.needs import needs_of, shortened
from archetypes.selection.searching import find_tools, is_search, searches_planned
from archetypes.selection.strategy import Name, Ranker, Stage, Strategy

_SEARCHES_KEPT = 3
_SEARCH_ROUNDS = 2  # for one decision; then it must be made with the tools found
_CATALOGS_KEPT = 8
_QUERIES_KEPT = 256
Request = ModelRequest[Any]
Response = ModelResponse[Any]


class ToolSelection(AgentMiddleware[Any, Any, Any]):
    """Shows the model only the tools that suit the request and the current step.

    Args:
        strategy: "standard": a model reads every description and chooses. "semantic": the nearest
            descriptions by embeddings. "hierarchical": first groups, then tools in them.
        k: How many tools one selection gives. A catalog within `k` is shown whole.
        always: The names of tools that are always shown, besides those.
        search: Whether the agent gets `find_tools`, to search the catalog again.
        model: Chooses, and writes examples and groups' descriptions. The default is the agent's.
        embeddings: LangChain `Embeddings`, or the name of a fastembed model. The default is
            all-MiniLM-L6-v2, which knows only English.
        examples: How many requests the model writes for each tool, to be indexed too; 20 at most.
        groups: `{name: {"description": ..., "tools": [names]}}`. Tools left out form one more
            group. By default all are formed by clustering.
        group_by: How the hierarchical strategy picks groups: by "model" or by "embeddings".
        tool_by: How it then picks tools.
        top_groups: How many groups it picks.
    """

    def __init__(
        self,
        strategy: Name = "semantic",
        *,
        k: int = 5,
        always: Collection[str] = (),
        search: bool = True,
        model: str | BaseChatModel | None = None,
        embeddings: Embeddings | str | None = None,
        examples: int = 0,
        groups: Mapping[str, Any] | None = None,
        group_by: Stage = "model",
        tool_by: Stage = "embeddings",
        top_groups: int = 2,
    ) -> None:
        at_least(1, k=k)
        if isinstance(always, str) or not all(isinstance(name, str) for name in always):
            raise InputError("always must be a list of tool names")
        self._strategy = Strategy(
            strategy,
            embeddings=embeddings,
            examples=examples,
            groups=groups,
            group_by=group_by,
            tool_by=tool_by,
            top_groups=top_groups,
        )
        self.tools = [find_tools] if search else []
        self._k, self._always = k, dict.fromkeys(always)
        self._model = None if model is None else chat_model(model)
        self._rankers: dict[tuple[int, tuple[tuple[str, str], ...]], Ranker] = {}
        self._indexing = threading.Lock()

    def prepare(self, tools: Sequence[BaseTool | Callable[..., Any] | dict[str, Any]]) -> None:
        """Indexes the tools now, not in the first turn, and checks `always` and `groups`."""
        given = [
            t if isinstance(t, BaseTool) else as_tool(t) for t in tools if not isinstance(t, dict)
        ]
        names = {tool.name for tool in given}
        if unknown := [name for name in self._always if name not in names]:
            raise InputError(f"{unknown[0]!r} is to be always on, but no tool has that name")
        self._strategy.check_groups(names)
        if len(catalog := self._catalog(given)) > self._k:
            self._ranker(catalog, self._model)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        async def here(work: Callable[[], Request]) -> Request:
            return work()

        async def send(narrowed: Request) -> Response:
            return handler(narrowed)

        return run_now(self._exchange(request, here, send))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        # Embedding and searching would hold up the event loop.
        return await self._exchange(request, lambda w: asyncio.wrap_future(in_thread(w)), handler)

    async def _exchange(
        self,
        request: Request,
        run: Callable[[Callable[[], Request]], Awaitable[Request]],
        send: Callable[[Request], Awaitable[Response]],
    ) -> Response:
        """A plan cannot use a tool that it has yet to find, so one that searches is made again."""
        if not request.tools:
            return await send(request)
        searches: list[str] = []
        rounds_left = _SEARCH_ROUNDS
        while True:
            narrowed = await run(partial(self._narrowed, request, searches, rounds_left > 0))
            response = await send(narrowed)
            could_search = any(map(is_search, _runnable(narrowed.tools)))
            if not could_search or not (wanted := searches_planned(response.result)):
                return response
            rounds_left = 0 if set(wanted) <= set(searches) else rounds_left - 1
            searches += wanted

    def _narrowed(self, request: Request, searches: list[str], may_search: bool) -> Request:
        tools = _runnable(request.tools)
        by_name = {tool.name: tool for tool in tools}
        search = next(filter(is_search, tools), None)
        catalog = self._catalog(tools)
        if len(catalog) <= self._k:
            return request.override(tools=[t for t in request.tools if t is not search])
        if unknown := [name for name in self._always if name not in by_name]:
            warnings.warn(f"the always-on tool {unknown[0]!r} is not in the request", stacklevel=1)

        rank, needs = self._ranker(catalog, self._model or request.model), needs_of(request)

        def best(query: str) -> list[str]:
            try:
                return rank(query, self._k) if query else []
            except NoList:
                return []  # the agent can still search

        # What lasts the whole turn comes first, so that the prompt's start stays the same.
        names = [*self._always, *best(needs.request)]
        for query in [*(needs.searches if search else ()), *searches][-_SEARCHES_KEPT:]:
            names += [query.strip(), *best(shortened(query))]  # it may be a tool's exact name
        names += needs.called[: self._k]
        if not self._strategy.asks_for_each_query:  # which would double the model calls
            names += best(needs.step)
        if isinstance(request.tool_choice, str):
            names.append(request.tool_choice)
        chosen = [by_name[name] for name in dict.fromkeys(names) if name in by_name]
        built_in = [tool for tool in request.tools if isinstance(tool, dict)]
        searching = [search] if search and may_search else []
        return request.override(tools=[*chosen, *searching, *built_in])

    def _catalog(self, tools: Iterable[BaseTool]) -> dict[str, str]:
        return {
            tool.name: tool.description
            for tool in tools
            if tool.name not in self._always and not is_search(tool)
        }

    def _ranker(self, catalog: dict[str, str], model: BaseChatModel | None) -> Ranker:
        """Keyed by content, since middleware before this one may give each user other tools."""
        model = model if self._strategy.needs_model else None
        key = id(model) if self._strategy.asks_for_each_query else 0, tuple(catalog.items())
        if known := self._rankers.get(key):
            return known
        # Indexing serves every later turn, so it is not charged to this one's limits.
        with self._indexing, inside(None):
            if key not in self._rankers:
                ranker = self._strategy.ranker(catalog, None if model is None else Asker(model))
                if len(self._rankers) >= _CATALOGS_KEPT:
                    del self._rankers[next(iter(self._rankers))]
                self._rankers[key] = lru_cache(_QUERIES_KEPT)(ranker)
            return self._rankers[key]


def _runnable(tools: Iterable[BaseTool | dict[str, Any]]) -> list[BaseTool]:
    """A provider's built-in tools are dicts. They have no description to select by."""
    return [tool for tool in tools if not isinstance(tool, dict)]
