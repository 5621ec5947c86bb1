"""The charts and tables of measured figures."""

from markupsafe import Markup

from archetypes import registry
from archetypes.compare.report.chart import score_against_cost

from .choices import own_family
from .context import Context
from .diagrams import OUTLINE, picture
from .verdicts import verdict


def catalog(context: Context) -> str:
    cards = [(registry.get(name), picture(name, OUTLINE)) for name in context.archetypes]
    return context.render("catalog", cards=cards)


def chart(context: Context) -> str:
    advice = context.published.suite["recommendation"]
    return context.render("chart", advice=advice, chart=Markup(score_against_cost(advice)))


def measured(context: Context) -> str:
    family = own_family(context.name)
    found = verdict(context.published.suite, context.name, family)
    return context.render("measured", name=context.name, family=family, verdict=found)


def trade_offs(context: Context, name: str = "suite") -> str:
    summary = context.published.suite if name == "suite" else context.published.summary(name)
    return context.render("trade_offs", results=name, summary=summary)
