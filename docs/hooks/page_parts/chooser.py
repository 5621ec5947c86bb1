"""The questions that lead to an archetype."""

from pathlib import Path

import yaml

from archetypes import registry

from .context import Context


def chooser(context: Context) -> str:
    choices = yaml.safe_load(Path(__file__).with_name("chooser.yaml").read_bytes())
    outcomes = choices["outcomes"]
    for name in outcomes.keys() & context.archetypes:
        outcomes[name] = {"title": f"Try {name}", "why": registry.get(name).summary} | outcomes[
            name
        ]
    return context.render("chooser", **choices)
