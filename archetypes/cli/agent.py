"""The agent that `run` and `chat` talk to, from their shared flags."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from archetypes import registry
from archetypes.cli import options, selection_flags
from archetypes.errors import InputError

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph

    from archetypes.cli.trace_view import TraceView

DEMO_WORLD = "With no tool flag, the tools and rules are those of a small invented world."


def add_agent_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="NAME",
        help="one from `archetypes list`, or your own agent as module:attr or file.py:attr",
    )
    parser.add_argument("--thread", metavar="ID", help="start or go on with this saved thread")
    parser.add_argument(
        "--db", metavar="PLACE", help="a SQLite file or postgresql:// address for the threads"
    )
    parser.add_argument(
        "--out", metavar="FILE", help="save the report, or else the answer and its chain of facts"
    )
    parser.add_argument(
        "--yes", action="store_true", help="run tools that change things without asking first"
    )
    parser.add_argument(
        "--system-prompt", "--system", dest="system", metavar="TEXT", help="your instructions"
    )
    options.add_model_flags(parser, with_roles=True)
    options.add_tool_flags(parser)
    selection_flags.add_select_flags(parser)
    parser.set_defaults(model=None)  # so that it is known whether the flag was given


def check_name(name: str) -> None:
    """Before the libraries load, so that a slip is told at once."""
    if name.endswith(".py"):
        raise InputError(f"name the agent, or the function that builds it, too: {name}:agent")
    if ":" not in name:
        registry.get(name)


def build_agent(
    args: argparse.Namespace, cleanup: ExitStack, view: TraceView, checkpointer: Any, store: Any
) -> CompiledStateGraph:
    from archetypes._types.roles import with_changes
    from archetypes.kit import Limits, effect_of
    from archetypes.models.further import role_models

    memory = {"checkpointer": checkpointer, "store": store}
    if ":" in args.name:
        from archetypes.cli.own_agent import OwnAgent

        own = OwnAgent(args)
        made = _made_from(args, own.wants, cleanup) | memory | {"limits": Limits()}
        return own.build(made, cleanup, view)

    entry = registry.get(args.name)
    is_reflex = entry.name == "reflex"
    if args.rules and not is_reflex:
        raise InputError(f"--rules is for the reflex, and {entry.name} has no use for it")
    if args.system and is_reflex:
        raise InputError("--system is for a model, and the reflex calls none")
    if args.roles:
        with_changes(entry.roles, role_models(args.roles))
    given = _made_from(args, {"tools", "rules" if is_reflex else "model"}, cleanup) | memory
    if not args.yes and any(effect_of(tool) != "read" for tool in given["tools"]):
        given["approve_writes"] = True
    try:
        agent = entry.build(given.pop("model"), given.pop("tools"), **given)
    except TypeError as error:  # a plug-in may not take all of these
        raise InputError(f"cannot build {entry.name}: {error}") from error
    if not agent.checkpointer:
        raise InputError(f"{entry.builder} must compile its graph with the `checkpointer` given")
    return agent


def _made_from(args: argparse.Namespace, wanted: set[str], cleanup: ExitStack) -> dict[str, Any]:
    """The tools and rules are read first: a mistake in them should not wait for a model to load."""
    from archetypes.models.further import role_models
    from archetypes.reflex import load_rules

    args.model, roles = args.model or "local", role_models(args.roles or ())
    rules = load_rules(args.rules) if args.rules else None
    tools = options.tools_from(args) if "tools" in wanted else []
    if "tools" in wanted and not tools:
        from archetypes.compare.suite import demo_world

        world = cleanup.enter_context(demo_world())
        tools, rules = list(world.tools), world.rules if rules is None else rules
        names = ", ".join(tool.name for tool in tools)
        print(f"No tools were given, so using the invented demo world: {names}", file=sys.stderr)
    if "rules" in wanted and rules is None:
        raise InputError("the reflex needs --rules FILE to use your tools")
    model = options.model_from(args) if "model" in wanted else None
    made: dict[str, Any] = {"model": model, "tools": tools, "system_prompt": args.system or None}
    made["middleware"] = selection_flags.middleware_from(args, model, tools)
    made |= {"roles": _loaded(roles, args, model)} if roles else {}
    return made | ({"rules": rules} if "rules" in wanted else {})


def _loaded(roles: dict[str, str], args: argparse.Namespace, model: Any) -> dict[str, Any]:
    from archetypes.models import resolve
    from archetypes.models.further import server_for

    models = {args.model: model} if model else {}
    for spec in set(roles.values()) - models.keys():
        models[spec] = resolve(spec, server_for(spec, args.model, args.base_url))
    return {role: models[spec] for role, spec in roles.items()}
