"""Archetypes, baselines and the user's own graphs, behind one way of asking."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool

from archetypes import registry
from archetypes.compare import fingerprints
from archetypes.compare.common.redaction import public_url
from archetypes.compare.common.results import ModelCall
from archetypes.compare.common.settings import Entry, Settings, as_list
from archetypes.compare.common.tasks import Task
from archetypes.compare.contestants import recipes
from archetypes.compare.contestants.baselines import NAMES as BASELINES
from archetypes.compare.contestants.baselines import Baseline
from archetypes.compare.contestants.loading import bundled_rules, load_middleware
from archetypes.compare.contestants.logged import LOGGED, ask_logged
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.contestants.own_graph import OwnGraph
from archetypes.compare.contestants.role_choices import RoleChoices
from archetypes.compare.contestants.thread import PAUSED, Reply, Thread
from archetypes.compare.fingerprints import digests
from archetypes.compare.fingerprints.identity import identity
from archetypes.errors import InputError
from archetypes.kit import Limits
from archetypes.models import ScriptedModel
from archetypes.secrets import scrub

_WITHOUT_SELECTION = ("reflex", "direct", "retrieve_once", LOGGED)


class Built(NamedTuple):
    graph: Any
    ask: Callable[[Thread, str], Reply]


class Contestant:
    def __init__(self, entry: Entry, settings: Settings, model: ModelChoice) -> None:
        options = options_of(entry)
        self._entry, self._kind = entry.model_copy(update={"options": options}), entry.archetype
        self.own = None if entry.graph is None else OwnGraph(entry.graph)
        self.label = entry.name or (self.own.name if self.own else str(self._kind))
        self.baseline = self._kind if self._kind in (*BASELINES, LOGGED) else None
        self.archetype = None if self.baseline else self._kind
        if self.archetype and _is_plain_graph(card := registry.get(self.archetype)):
            self.own = OwnGraph(card.builder)
        self.limits = Limits(**{**settings.limits, **entry.limits})
        self._rules = settings.rules
        own_prompt = options.get("system_prompt") or settings.system_prompt
        self._prompt = own_prompt.text if isinstance(own_prompt, SystemMessage) else own_prompt
        if not isinstance(self._prompt, str | None):
            raise InputError(f"{self.label}: `system_prompt` should be text")
        self._built: tuple[Sequence[BaseTool], Any, Built] | None = None

        hands_over = isinstance(entry.options.get("fallback"), str)
        needs_model = self._kind not in ("reflex", LOGGED) or hands_over
        needs_model = "model" in self.own.takes if self.own else needs_model
        self.model = model.other(entry.model, entry.base_url) if needs_model else None
        shared = {name: each for name, each in settings.roles.items() if name in self.role_names}
        try:
            self._roles = RoleChoices(options.get("roles") or {}, shared, self.model or model)
        except InputError as error:
            raise InputError(f"{self.label}: {error}") from None
        selects = (
            "middleware" in self.own.takes if self.own else self._kind not in _WITHOUT_SELECTION
        )
        select = entry.select if "select" in entry.model_fields_set else settings.select
        self.select = select if selects else None
        is_fixed = self.own.is_ready_made if self.own else bool(self.baseline)
        for name, is_unused in [
            ("model", (entry.model or entry.base_url) and not needs_model),
            ("select", entry.select and not selects),
            ("options", entry.options and is_fixed),
        ]:
            if is_unused:
                raise InputError(f"{self.label} has no use for `{name}`")

    @property
    def parts(self) -> list["Contestant"]:
        """The single agents that it is made of."""
        return [self]

    @property
    def mark(self) -> str:
        """Tells it from the other parts of a hybrid, in this process."""
        return str(id(self))

    @property
    def models(self) -> list[ModelChoice]:
        return [*filter(None, [self.model]), *self._roles.models.values()]

    @cached_property
    def role_names(self) -> list[str]:
        if self.own:
            return self.own.role_names()
        fallback = self._entry.options.get("fallback")
        archetype = fallback if isinstance(fallback, str) else self.archetype
        return list(registry.get(archetype).roles) if archetype else []

    def model_for(self, role: str) -> ModelChoice | None:
        return self._roles.models.get(role, self.model)

    def named(self, call: ModelCall) -> ModelCall:
        """The call with the name and the server to price it by. Two models may share a name."""
        if "logged" in call:
            return call
        for choice in filter(None, [self._roles.models.get(call.get("role", "")), *self.models]):
            if (choice.own_name or "") == call["model"]:
                return choice.named(call)
        return call

    def build(self, tools: Sequence[BaseTool], task: Task) -> Built:
        """Runs that share their tools share an agent, unless it could remember an earlier one."""
        key, built = (task.system_prompt, task.rules_file), self._built
        if built and built[0] is tools and built[1] == key:
            return built[2]
        new = self._build(tools, task, ModelChoice.load, prepare=True)
        if not any(p.own or p.select or "middleware" in p._entry.options for p in self.parts):
            self._built = tools, key, new
        return new

    def draw(self, tools: Sequence[BaseTool], task: Task) -> dict[str, Any]:
        """Its nodes and edges. Building it checks its options, with no model of ours loaded."""
        load = ModelChoice.load if self.own else lambda _: ScriptedModel()
        graph = self._build(tools, task, load, prepare=False).graph
        if not hasattr(graph, "get_graph"):
            return {"nodes": [], "edges": []}
        drawn = graph.get_graph()
        edges = [[edge.source, edge.target, edge.conditional] for edge in drawn.edges]
        return {"nodes": list(drawn.nodes), "edges": edges}

    def describe(self) -> dict[str, Any]:
        """For the summary."""
        return {
            "archetype": self.archetype,
            "baseline": self.baseline,
            "graph": self.own and self.own.name,
            "model": self.model and self.model.name,
            "base_url": self.model and public_url(self.model.base_url),
            "options": _plain(self._options(lambda choice: choice.name)),
            "select": _plain(self.select),
            "limits": self._entry.limits,
        }

    def recipe(self, task: Task) -> recipes.Recipe:
        """What `_build` does for such a task, for `archetypes ship`."""
        options = self._options(lambda choice: choice, task)
        graph = self.own and (self.own.name if self._entry.graph is None else self._entry.graph)
        return {
            "archetype": self.archetype,
            "baseline": self.baseline,
            "graph": recipes.value_of(graph, "graph"),
            "model": recipes.value_of(self.model),
            "options": recipes.value_of(options)["items"],
            "select": self.select and recipes.value_of(self.select)["items"],
            "rules": recipes.of_rules(self.rules_file(task), task),
            "limits": asdict(self.limits),
        }

    def rules_file(self, task: Task) -> Path | None:
        if self._kind != "reflex":
            return None
        rules = self._entry.options.get("rules", self._rules or task.rules_file)
        return Path(rules) if isinstance(rules, str | Path) else None

    @cached_property
    def fingerprint(self) -> str:
        options = self._entry.options | {"roles": self._roles.fields}
        own = [each for each in as_list(options.get("middleware", [])) if isinstance(each, str)]
        if self.own:
            own.append(self._entry.graph)
        for name in filter(None, [self.archetype, options.get("fallback")]):
            if isinstance(name, str):
                own.append(registry.get(name).builder)
        if (
            isinstance(embeddings := (self.select or {}).get("embeddings"), str)
            and ":" in embeddings
        ):
            own.append(embeddings)
        return digests.of_data(
            [
                [self.label, self._kind, asdict(self.limits), self._prompt],
                identity([sorted(options.items()), sorted((self.select or {}).items())]),
                list(self._roles.models),
                [each.fingerprint for each in self.models],
                [fingerprints.of_own(each) for each in own],
                fingerprints.of_code(),
            ]
        )

    def _options(
        self, load: Callable[[ModelChoice], Any], task: Task | None = None
    ) -> dict[str, Any]:
        options = dict(self._entry.options)
        if roles := self._roles.loaded(load):
            options["roles"] = roles
        if task and "system_prompt" in options:
            options["system_prompt"] = task.prompt_after(self._prompt)
        return options

    def _build(
        self,
        tools: Sequence[BaseTool],
        task: Task,
        load: Callable[[ModelChoice], BaseChatModel],
        prepare: bool,
    ) -> Built:
        model = load(self.model) if self.model else None
        options = self._options(load, task)
        given = as_list(options.pop("middleware", []))
        middleware = [load_middleware(each) for each in given]
        shared: dict[str, Any] = {
            "system_prompt": task.prompt_after(self._prompt),
            "limits": self.limits,
        }
        try:
            if self.select:
                from archetypes.selection import ToolSelection

                # A new one for each run, as it remembers what it chose for each query.
                middleware.append(selection := ToolSelection(**{"model": model, **self.select}))
                if prepare:
                    selection.prepare(tools)
            if own := self.own:
                offered = {"model": model, "tools": list(tools), "middleware": middleware}
                graph = own.build(shared | offered, options)
                return Built(graph, partial(own.ask, graph))
            if self.baseline == LOGGED:
                return Built(None, ask_logged)
            if self.baseline:
                assert model is not None
                baseline = Baseline(self.baseline, model, tools, middleware=middleware, **shared)
                return Built(baseline, baseline.ask)
            if rules := self.rules_file(task):
                is_checked = prepare and task.material is not None
                options["rules"] = bundled_rules(rules.resolve(), tools) if is_checked else rules
            if isinstance(fallback := options.get("fallback"), str):
                # The reflex calls no model, so these are its fallback's.
                its = {key: options.pop(key) for key in ("roles", "small_model") if key in options}
                options["fallback"] = registry.get(fallback).build(model, tools, **shared, **its)
            agent = registry.get(str(self.archetype)).build(
                model, tools, middleware=middleware, **(shared | options)
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.label}: {error}") from error
        return Built(agent, partial(ask_archetype, agent))


def options_of(entry: Entry) -> dict[str, Any]:
    options = dict(entry.options)
    if executor := options.pop("executor_model", None):  # the planner's name for a role's model
        options["roles"] = {"executor": executor, **options.get("roles", {})}
    return options


def ask_archetype(agent: Any, thread: Thread, message: str) -> Reply:
    thread.begin_turn(enforces=False)  # it keeps its own trace too, but returns none if it fails
    out = thread.send(agent, message)
    if out.get("__interrupt__"):
        return Reply("", "stopped", PAUSED, out["steps"], out["usage"])
    answer, report = str(out["messages"][-1].text), out.get("report") or None
    return Reply(answer, out["status"], out.get("reason"), out["steps"], out["usage"], report)


def _is_plain_graph(card: registry.Entry) -> bool:
    """A plug-in that does not report on its own runs is measured like the user's own graph."""
    if card.builder.startswith("archetypes."):
        return False
    try:
        keys = card.build(ScriptedModel(), []).output_channels
    except Exception:  # it may need its options; building it for real will say
        return False
    return not {"status", "steps", "usage"} <= set(keys)


def _plain(value: Any) -> Any:
    """JSON, with any other object named by its type."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, str) and "://" in value:
        return scrub(value)
    return value if isinstance(value, str | int | float | None) else type(value).__name__
