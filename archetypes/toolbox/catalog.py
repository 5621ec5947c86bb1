"""The bundled tools by name, and how each is set up. A module is imported only when needed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from archetypes.loading import load_object

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

_NO_KEY = "none"
_NO_URL = "https://example.invalid"


@dataclass(frozen=True)
class Family:
    """Tools that are set up together: from a flag's value, or else from the environment."""

    examples: Mapping[str, Mapping[str, Any]]  # each tool's name, and the arguments of one call
    build: Callable[..., list[BaseTool]]
    stand_in: Any = None  # a setting that lets `build` run, only to describe the tools
    flag: str | None = None


def _from(name: str) -> Callable[..., list[BaseTool]]:
    def build(*setting: Any) -> list[BaseTool]:
        found = load_object(f"shared_tools.{name}")
        made = found if hasattr(found, "invoke") else found(*setting)  # a tool, or its factory
        if isinstance(made, list):
            return made
        return made.tools() if hasattr(made, "tools") else [made]

    return build


def _documents(source: Any) -> list[BaseTool]:
    def tell(line: str) -> None:  # a file's name may hold anything
        print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=sys.stderr)

    return load_object("shared_tools.documents:document_tools")(source, on_skip=tell)


def _page_reader(*only_to_describe: Any) -> list[BaseTool]:
    if only_to_describe:
        return [load_object("shared_tools.pages:_tool")(allow_private=False)]
    return _from("pages:page_reader")()


def _web_search(*url: str) -> list[BaseTool]:
    if url or os.environ.get("SEARXNG_URL"):
        return _from("web:searxng_search")(*url)
    if os.environ.get("TAVILY_API_KEY"):
        return _from("web:tavily_search")()
    raise ValueError("neither SEARXNG_URL nor TAVILY_API_KEY is set")


FAMILIES = (
    Family({"calculator": {"expression": "(12 + 3.5) * 2"}}, _from("calculator:calculator")),
    Family({"get_current_time": {"time_zone": "Asia/Tokyo"}}, _from("clock:get_current_time")),
    Family(
        {"search": {"query": "refund policy"}, "read_document": {"id": "d1"}},
        _documents,
        stand_in=["A document."],
        flag="docs",
    ),
    Family(
        {"search_logs": {"query": "job 41 failed"}},
        _from("logs:log_search"),
        stand_in=__file__,
        flag="logs",
    ),
    Family(
        {
            "read_file": {"path": "notes.md", "start_line": 51},
            "list_folder": {"path": "."},
            "grep": {"pattern": "timeout|refused"},
            "append_to_wiki": {"page": "Runbook", "line": "Restart the queue first."},
        },
        _from("files:file_tools"),
        stand_in=".",
        flag="files",
    ),
    Family(
        {
            "create_task": {"text": "Renew the lease", "priority": 1, "deadline": "2027-03-31"},
            "list_tasks": {"status": "todo"},
            "update_task": {"task_id": 1, "status": "done"},
            "delete_task": {"task_id": 1},
        },
        _from("tracker:Tracker"),
        stand_in=":memory:",
        flag="tracker",
    ),
    Family(
        {
            "balance": {"account": "main"},
            "transfer": {"source": "main", "target": "wages", "amount": 120.5},
            "undo_transfer": {"transfer_id": 1},
            "pay_out": {"account": "main", "payee": "Ada", "amount": 40},
        },
        _from("ledger:Ledger"),
        stand_in=":memory:",
        flag="ledger",
    ),
    Family(
        {"search_wikipedia": {"query": "Ada Lovelace"}},
        _from("wikipedia:wikipedia_search"),
        stand_in=_NO_URL,
    ),
    Family({"search_arxiv": {"query": "language model agents"}}, _from("arxiv:arxiv_search")),
    Family({"search_web": {"query": "SQLite release notes"}}, _web_search, stand_in=_NO_URL),
    Family({"read_page": {"url": "https://sqlite.org/about.html"}}, _page_reader, stand_in=True),
    Family(
        {"query_wolfram_alpha": {"query": "distance from Earth to Mars"}},
        _from("wolfram:wolfram_alpha"),
        stand_in=_NO_KEY,
    ),
    Family({"get_stock_price": {"symbol": "AAPL"}}, _from("finnhub:stock_price"), stand_in=_NO_KEY),
    Family(
        {"send_slack_message": {"channel": "ops", "text": "The import is done."}},
        _from("slack:slack_message"),
        stand_in=_NO_KEY,
    ),
    Family(
        {"trigger_zapier_webhook": {"zap": "new_lead", "payload": {"name": "Ada"}}},
        _from("zapier:zapier_webhook"),
        stand_in={"new_lead": _NO_URL},
    ),
)
