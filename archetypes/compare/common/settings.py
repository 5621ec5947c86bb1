"""All that describes a comparison, checked in one place for flags, a YAML file and Python."""

import math
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from archetypes.compare.common.tasks import MAX_TURNS
from archetypes.errors import InputError
from archetypes.kit import Limits
from archetypes.models.further import role_models
from archetypes.parts.routing.router import Router

MAX_CONCURRENCY = 256
MAX_REPEATS = 1000
DEFAULT_TURNS = 30
MAX_MEMBERS = 20
HYBRIDS = ("cascade", "route")
# Each names the data behind some tools.
DATA = ("docs", "logs", "files", "tracker", "ledger", "mcp")
# A folder keeps these until a command names others.
KEPT = ("rank_by", "current", "margin")
_AMOUNT = re.compile(r"\$?\s*(\d+\.?\d*|\.\d+)\s*([km]?)\s*(tokens|usd|)", re.IGNORECASE)


class Amount(NamedTuple):
    size: float
    unit: Literal["USD", "tokens"]


def _amount(value: Any) -> Any:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf:
        return Amount(value, "USD")
    found = _AMOUNT.fullmatch(str(value).strip())
    if not found or (found[2] and found[3].lower() != "tokens"):
        raise ValueError("give US dollars, such as 2.50, or tokens, such as 500k tokens")
    size = float(found[1]) * {"": 1, "k": 1e3, "m": 1e6}[found[2].lower()]
    return Amount(size, "tokens" if found[3].lower() == "tokens" else "USD")


def as_list(value: Any) -> list[Any]:
    """A list as it is, `a,b` as two names, and anything else as one item."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _limits(value: Any) -> dict[str, Any]:
    given = asdict(value) if isinstance(value, Limits) else value
    names = [field.name for field in fields(Limits)]
    if not isinstance(given, dict) or given.keys() - names:
        raise ValueError(f"give some of {', '.join(names)}")
    Limits(**given)
    return given


def _selection(value: Any) -> Any:
    if value in (None, False, "none"):
        return None
    return {"strategy": value} if isinstance(value, str) else value


def _model(value: Any) -> Any:
    from langchain_core.language_models import BaseChatModel

    if not isinstance(value, str | BaseChatModel | None):
        raise ValueError("give a name such as openai:gpt-4o, or a LangChain chat model")
    return value


def _model_or_list(value: Any) -> Any:
    return list(map(_model, value)) if value and isinstance(value, list | tuple) else _model(value)


def _router(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike | Router | None):
        raise ValueError("give the file of a saved router")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _roles(value: Any) -> Any:
    if not isinstance(value, str | list):
        return value
    given = role_models([value] if isinstance(value, str) else value)
    return {role: as_list(spec) if "," in spec else spec for role, spec in given.items()}


def _rank_by(value: Any) -> Any:
    """A shell may eat the `^`."""
    return "pass^k" if re.fullmatch(r"pass[\^_-]?k", str(value).lower()) else value


def _share(value: Any) -> Any:
    """A bare 20 could mean 20%, and would then let any rise pass."""
    text = str(value).strip()
    if not re.fullmatch(r"\d+(\.\d+)?\s*%|0?\.\d+|0", text):
        raise ValueError("give a percentage, such as 20%")
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class _Price(_Strict):
    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


def _prices(value: Any) -> Any:
    """`IN,OUT` and `{input, output}` price every model; `MODEL=IN,OUT` prices one."""
    if isinstance(value, str | list):
        table = {}
        for text in [value] if isinstance(value, str) else value:
            model, _, pair = str(text).rpartition("=")
            if pair.count(",") != 1:
                raise ValueError("give IN,OUT or MODEL=IN,OUT, in US dollars a million tokens")
            table[model.strip() or "*"] = dict(
                zip(("input", "output"), pair.split(","), strict=True)
            )
        return table
    return {"*": value} if isinstance(value, dict) and "input" in value else value


Model = Annotated[Any, AfterValidator(_model)]
Models = Annotated[Any, AfterValidator(_model_or_list)]
Place = Annotated[str, BeforeValidator(lambda v: os.fspath(v) if isinstance(v, Path) else v)]
SomeLimits = Annotated[dict[str, Any], BeforeValidator(_limits)]
Selection = Annotated[dict[str, Any] | None, BeforeValidator(_selection)]


class Entry(_Strict):
    """One contestant as the user wrote it. What it leaves out comes from the comparison."""

    name: str | None = Field(default=None, min_length=1, max_length=200)
    archetype: str | None = None
    graph: Any = None
    options: dict[str, Any] = {}
    model: Models = None
    base_url: str | None = None
    select: Selection = None
    limits: SomeLimits = {}
    cascade: list["Entry"] | None = Field(default=None, min_length=2)
    route: list["Entry"] | None = Field(default=None, min_length=1)
    router: Annotated[Any, AfterValidator(_router)] = None

    @model_validator(mode="after")
    def _names_one_agent(self) -> Self:
        if bool(self.route) != bool(self.router):
            raise ValueError("`route` and `router`, the file of a saved router, go together")
        if self.cascade or self.route:
            self.name = self.name or ("cascade" if self.cascade else "route")
            if self.archetype or self.graph is not None or (self.cascade and self.route):
                raise ValueError("give only one of `archetype`, `graph`, `cascade` and `route`")
            return self
        if self.archetype is None and self.graph is None:
            self.archetype = self.name
        if (self.archetype is None) == (self.graph is None):
            raise ValueError("give either `archetype` or `graph`")
        return self


def _entry(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return {"archetype" if isinstance(value, str) and ":" not in value else "graph": value}


def _entries(value: Any) -> Any:
    entries = _listed(value)
    labels = [each.get("name") or each.get("archetype") for each in entries]
    known = {k: v for k, v in zip(labels, entries, strict=True) if isinstance(k, str)}
    return [_with_members(entry, known, depth=0) for entry in entries]


def _with_members(entry: dict[str, Any], known: Mapping[str, Any], depth: int) -> dict[str, Any]:
    """A member that is another contestant's name becomes a copy of that contestant."""

    def member(given: Any, name: Any = None) -> dict[str, Any]:
        found = known.get(given) if isinstance(given, str) else None
        renamed = {} if name is None else {"name": name}
        return _with_members((found or _entry(given)) | renamed, known, depth + 1)

    for kind in HYBRIDS:
        if (given := entry.get(kind)) is None:
            continue
        if depth > 1:
            raise ValueError("a hybrid holds itself, or hybrids are nested more than two deep")
        if len(given if isinstance(given, Mapping) else as_list(given)) > MAX_MEMBERS:
            raise ValueError(f"a hybrid has at most {MAX_MEMBERS} members")
        if isinstance(given, Mapping):
            entry = entry | {kind: [member(each or name, name) for name, each in given.items()]}
        else:
            entry = entry | {kind: [member(each) for each in as_list(given)]}
    return entry


def _listed(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, Mapping):
        return [{"name": name, **_entry(each or {})} for name, each in value.items()]
    given = as_list(value)
    # The same name twice is one contestant.
    return [_entry(v) for n, v in enumerate(given) if not isinstance(v, str) or v not in given[:n]]


class Settings(_Strict):
    """docs/reference/comparison.md describes each."""

    tasks: Any = None
    limit: int | None = Field(None, ge=1)
    all: bool = False
    seed: int = 0
    system_prompt: str | None = None

    agents: Annotated[list[Entry], BeforeValidator(_entries), Field(min_length=1)] | None = None
    model: Models = "local"
    models: Annotated[list[Model], BeforeValidator(as_list), Field(min_length=1)] | None = None
    base_url: str | None = None
    roles: Annotated[dict[str, Any], BeforeValidator(_roles)] = {}
    select: Selection = None
    limits: SomeLimits = {}
    rules: Place | None = None

    user_model: Model = None
    user_base_url: str | None = None
    max_turns: int = Field(DEFAULT_TURNS, ge=1, le=MAX_TURNS)

    tools: Annotated[list[Any], BeforeValidator(as_list)] = []
    docs: Place | None = None
    logs: Place | None = None
    files: Place | None = None
    tracker: Place | None = None
    ledger: Place | None = None
    mcp: Place | None = None
    world: Any = None
    read_only: Annotated[list[str], BeforeValidator(as_list)] = []
    allow_writes: bool = False
    live_reads: bool = False
    logged_model: str | None = None

    repeats: int = Field(1, ge=1, le=MAX_REPEATS)
    scorer: Any = None
    allow_scorers: Annotated[list[str], BeforeValidator(as_list)] = []
    judge: Model = None
    judge_base_url: str | None = None
    prices: Annotated[dict[str, _Price], BeforeValidator(_prices)] = {}
    rank_by: Annotated[Literal["score", "pass^k"], BeforeValidator(_rank_by)] | None = None
    current: str | None = None
    margin: float | None = Field(None, ge=0, lt=1)
    fail_under: float | None = Field(None, ge=0, le=1)
    baseline: Place | None = None
    allow_unwanted_writes: int = Field(0, ge=0)
    max_cost_rise: Annotated[float, BeforeValidator(_share), Field(ge=0)] | None = None

    recording: Place | None = None
    offline: bool = False
    budget: Annotated[Amount, BeforeValidator(_amount)] | None = None
    race: bool = False
    concurrency: int = Field(1, ge=1, le=MAX_CONCURRENCY)
    ray: str | None = Field(None, min_length=1)
    out: Place | None = None

    @model_validator(mode="after")
    def _has_one_main_model(self) -> Self:
        """A judge, a simulated user and a shared URL go by the first of a list."""
        if isinstance(self.model, list):
            self.models = self.models or self.model
        if self.models and (isinstance(self.model, list) or "model" not in self.model_fields_set):
            self.model = self.models[0]
        return self

    @property
    def price_table(self) -> dict[str, dict[str, float]]:
        return {model: price.model_dump(exclude_none=True) for model, price in self.prices.items()}


def check_current(name: str | None, contestants: Collection[str]) -> None:
    if name is not None and name not in contestants:
        choices = ", ".join(get_close_matches(name, contestants) or list(contestants)[:20])
        raise InputError(
            f"--current: no contestant is called {name[:200]!r}; choose from {choices}"
        )


def checked(values: Mapping[str, Any], source: str | None = None) -> Settings:
    """`source` is the file that the values are from. A value of None counts as left out."""
    try:
        return Settings.model_validate({k: v for k, v in values.items() if v is not None})
    except ValidationError as error:
        first = error.errors()[0]
    key, *inner = first["loc"]
    problem = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if first["type"] == "extra_forbidden":
        parts: dict[Any, type[BaseModel]] = {"agents": Entry, "prices": _Price}
        known = list(parts.get(key, Settings).model_fields)
        choices = get_close_matches(str(first["loc"][-1]), known) or known
        problem = f"there is no such setting; choose from {', '.join(choices)}"
    as_flag = source is None and key in Settings.model_fields
    names = [f"--{key}".replace("_", "-") if as_flag else str(key)]
    names += [f"item {part + 1}" if isinstance(part, int) else part for part in inner]
    raise InputError(": ".join(filter(None, [source, ", ".join(names), problem])))
