"""What a job is, and how one agent's run of it is recorded, replayed and priced."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from archetypes import Limits, registry
from archetypes.kit import Agent
from archetypes.models import recorded

RECORDINGS = Path(__file__).with_name("recordings")
LARGE, SMALL = "large", "small"
# Dollars for a million tokens, in and out. They are assumed, and only their ratios matter.
PRICES = {LARGE: (2.5, 10.0), SMALL: (0.25, 1.0)}
PATIENCE = 7200  # seconds; replies that are written one by one are slow

Build = Callable[..., Agent]
"""Takes the tools and the options that all archetypes share. It adds the model itself."""


@dataclass(frozen=True)
class Outcome:
    """`turns` has each turn's result, and `checks` the table's columns, as code scored them."""

    turns: list[dict[str, Any]]
    checks: dict[str, Any]


@dataclass(frozen=True)
class Job:
    """`play` makes the data from a seed, gives the work to an agent, and scores what it did."""

    archetype: str
    play: Callable[[Build, int], Outcome]
    seed: int  # of the recordings that are kept
    small_roles: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)  # of the archetype alone


def recording_of(job: str, agent: str, folder: Path = RECORDINGS) -> Path:
    return folder / f"{job}.{agent}.jsonl"


def run(
    job: Job,
    agent: str,
    recording: Path,
    seed: int,
    base_url: str | None = None,
    small_url: str | None = None,
) -> dict[str, Any]:
    """One row of the job's table. With no `base_url`, every reply must be in the recording."""
    meters = {size: UsageMetadataCallbackHandler() for size in PRICES}

    def model(size: str) -> BaseChatModel:
        client = ChatOpenAI(
            model=size,
            base_url=small_url if size == SMALL and small_url else base_url,
            api_key=SecretStr("none"),
            timeout=PATIENCE,
            use_responses_api=False,
            callbacks=[meters[size]],
        )
        return recorded(recording, client, offline=not base_url)

    def build(tools: Any, *, limits: Limits | None = None, **options: Any) -> Agent:
        if agent == job.archetype:
            options |= job.options | {"roles": {role: model(SMALL) for role in job.small_roles}}
        limits = replace(limits or Limits(), seconds=PATIENCE)
        return registry.get(agent).build(model(LARGE), tools, limits=limits, **options)

    outcome = job.play(build, seed)
    used = [(size, each) for size in PRICES for each in meters[size].usage_metadata.values()]
    dollars = sum(
        each["input_tokens"] * PRICES[size][0] + each["output_tokens"] * PRICES[size][1]
        for size, each in used
    )
    return outcome.checks | {
        "Model calls": sum(turn["usage"]["model_calls"] for turn in outcome.turns),
        "Tokens": sum(each["total_tokens"] for _, each in used),
        "Dollars": round(dollars / 1e6, 4),
    }
