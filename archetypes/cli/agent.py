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

DEMO_WORLD = "With no tool flag, the tools and rules are those of a small invented world."


def add_agent_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="one of those that `archetypes list` gives")
    parser.add_argument(
        "--yes", action="store_true", help="run tools that change things without asking first"
    )
    parser.add_argument(
        "--system-prompt", "--system", dest="system", metavar="TEXT", help="your instructions"
    )
    options.add_model_flags(parser, with_roles=True)
    options.add_tool_flags(parser)
    selection_flags.add_select_flags(parser)


def build_agent(
    args: argparse.Namespace, cleanup: ExitStack, checkpointer: Any, store: Any
) -> CompiledStateGraph:
    """Read the tools and rules first: a mistake in them should not wait for a model to load."""
    from archetypes._types.roles import with_changes
    from archetypes.kit import effect_of
    from archetypes.models.further import role_models
    from archetypes.reflex import load_rules

    entry = registry.get(args.name)
    is_reflex = entry.name == "reflex"
    if args.rules and not is_reflex:
        raise InputError(f"--rules is for the reflex, and {entry.name} has no use for it")
    if args.system and is_reflex:
        raise InputError("--system is for a model, and the reflex calls none")
    if roles := role_models(args.roles or ()):
        with_changes(entry.roles, roles)
    rules = load_rules(args.rules) if args.rules else None
    tools = options.tools_from(args)
    if not tools:
        from archetypes.compare.suite import demo_world

        world = cleanup.enter_context(demo_world())
        tools, rules = list(world.tools), world.rules if rules is None else rules
        names = ", ".join(tool.name for tool in tools)
        print(f"No tools were given, so using the invented demo world: {names}", file=sys.stderr)
    if is_reflex and rules is None:
        raise InputError("the reflex needs --rules FILE to use your tools")
    model = None if is_reflex else options.model_from(args)
    given: dict[str, Any] = {
        "middleware": selection_flags.middleware_from(args, model, tools),
        "system_prompt": args.system or None,
        "checkpointer": checkpointer,
        "store": store,
    }
    if roles:
        given["roles"] = _loaded(roles, args, model)
    if is_reflex:
        given["rules"] = rules
    if not args.yes and any(effect_of(tool) != "read" for tool in tools):
        given["approve_writes"] = True
    try:
        agent = entry.build(model, tools, **given)
    except TypeError as error:  # a plug-in may not take all of these
        raise InputError(f"cannot build {entry.name}: {error}") from error
    if not agent.checkpointer:
        raise InputError(f"{entry.builder} must compile its graph with the `checkpointer` given")
    return agent


def _loaded(roles: dict[str, str], args: argparse.Namespace, model: Any) -> dict[str, Any]:
    from archetypes.models import resolve
    from archetypes.models.further import server_for

    models = {args.model: model}
    for spec in set(roles.values()) - {args.model}:
        models[spec] = resolve(spec, server_for(spec, args.model, args.base_url))
    return {role: models[spec] for role, spec in roles.items()}
