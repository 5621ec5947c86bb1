"""The flags that commands share, and the model and tools that they name.

LangChain is imported inside the functions, so that `--help` and `list` start at once.
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool


def add_model_flags(parser: argparse.ArgumentParser, *, with_roles: bool = False) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        default="local",
        metavar="SPEC",
        help="local (the default), local:REPO_OR_PATH, provider:name or module:attr",
    )
    group.add_argument("--base-url", metavar="URL", help="the server to send requests to")
    if with_roles:
        group.add_argument(
            "--role",
            "--roles",
            dest="roles",
            action="append",
            metavar="ROLE=SPEC",
            help="a role's own model, such as critic=openai:gpt-4o-mini; repeat it for more",
        )


def add_tool_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tools")
    group.add_argument(
        "--tools",
        type=comma_list,
        action="extend",
        default=[],
        metavar="A,B",
        help="names from `archetypes tools`, or your own as module:attr or file.py:attr",
    )
    group.add_argument(
        "--docs", metavar="PATH", help="search and read these text, PDF, DOCX and HTML files"
    )
    group.add_argument("--logs", metavar="FILE", help="add `search_logs` over this log")
    group.add_argument("--files", metavar="FOLDER", help="add the file tools, confined to this")
    group.add_argument("--tracker", metavar="FILE", help="add the task tools on this database")
    group.add_argument("--ledger", metavar="FILE", help="add the ledger's tools on this database")
    group.add_argument("--mcp", metavar="CONFIG", help="add the tools of an mcpServers file")
    group.add_argument(
        "--read-only",
        type=comma_list,
        action="extend",
        default=[],
        metavar="A,B",
        help="tools that change nothing, and so may be retried or run in parallel",
    )
    group.add_argument("--rules", metavar="FILE", help="the reflex's rules, in YAML")


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only JSON on stdout")


def comma_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def model_from(args: argparse.Namespace) -> BaseChatModel:
    from archetypes.models import resolve

    return resolve(args.model, args.base_url)


def tools_from(args: argparse.Namespace) -> list[BaseTool]:
    """Return the tools that the flags name, which may be none."""
    from archetypes.toolbox.lookup import check_read_only, find_tools, marked

    tools = marked(find_tools(args.tools, vars(args)), args.read_only)
    check_read_only(args.read_only, [tool.name for tool in tools])
    return tools
