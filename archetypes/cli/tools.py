"""`archetypes tools`: the bundled tools and what each still needs, or an MCP server's tools."""

from __future__ import annotations

import argparse
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from archetypes.cli.options import add_json_flag
from archetypes.cli.terminal import print_json, printable
from archetypes.errors import InputError
from archetypes.toolbox.catalog import FAMILIES, Family

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "tools",
        help="list the tools, and what each still needs",
        description="List each bundled tool with its effect, an example, and what it still needs.",
    )
    parser.add_argument("--mcp", metavar="CONFIG", help="list these MCP servers' tools instead")
    add_json_flag(parser)
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    from archetypes.toolbox.lookup import mcp_tools

    if args.mcp is None:
        cards = [card for family in FAMILIES for card in _cards(family)]
    else:
        cards = [_card(tool) for tool in mcp_tools(args.mcp)]
    if args.json:
        print_json({"tools": cards})
    else:
        print(printable("\n\n".join(map(_text, cards))))
    return 0


def _cards(family: Family) -> list[dict[str, Any]]:
    tools, needs = [], None
    if family.flag:
        needs = f"needs --{family.flag}"
    else:
        try:
            tools = family.build()
        except ValueError as error:
            needs = str(error)
    try:
        tools = tools or family.build(*filter(None, [family.stand_in]))
    except ValueError as error:  # an optional setting is wrong
        raise InputError(str(error)) from error
    return [_card(tool, family.examples[tool.name], needs) for tool in tools]


def _card(
    tool: BaseTool, example: Mapping[str, Any] | None = None, needs: str | None = None
) -> dict[str, Any]:
    from archetypes.kit import effect_of, parameters_of

    return {
        "name": tool.name,
        "summary": tool.description.strip().partition("\n")[0],
        "effect": effect_of(tool),
        "parameters": parameters_of(tool),
        "example": example,
        "needs": needs,
    }


def _text(card: Mapping[str, Any]) -> str:
    lines = [f"{card['name']} ({card['effect']}): {card['needs'] or 'ready'}", card["summary"]]
    if card["example"]:
        arguments = (f"{name}={json.dumps(value)}" for name, value in card["example"].items())
        lines.append(f"{card['name']}({', '.join(arguments)})")
    return "\n  ".join(lines)
