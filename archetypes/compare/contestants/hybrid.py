"""A cascade or a route over other contestants, as a contestant of its own."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from archetypes import hybrids
from archetypes.compare.common.results import ModelCall
from archetypes.compare.common.settings import Entry
from archetypes.compare.common.tasks import Task
from archetypes.compare.contestants import recipes
from archetypes.compare.contestants.contestant import Built, Contestant, ask_archetype
from archetypes.compare.contestants.metering import MEMBER
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.fingerprints import digests
from archetypes.errors import InputError
from archetypes.kit import Limits


class Hybrid(Contestant):
    def __init__(self, entry: Entry, members: Sequence[Contestant]) -> None:
        self._entry, self._members = entry, members
        self._kind: str = "cascade" if entry.cascade else "route"
        self.label = str(entry.name)
        self.own = self.baseline = self.archetype = self._built = None
        self.select = next(filter(None, (member.select for member in members)), None)
        self.model = self.models[0] if len(self.models) == 1 else None
        room = recipes.room_for(self._kind, [asdict(member.limits) for member in members])
        self.limits = Limits(**room | entry.limits)
        for name in ("model", "base_url", "select", "options"):
            if getattr(entry, name):
                raise InputError(f"{self.label} has no use for `{name}`; give it to a member")
        labels = [member.label for member in members]
        if len(set(labels)) < len(labels):
            raise InputError(f"{self.label} has two members of one name; give each a `name`")
        given = entry.router
        self._router = hybrids.Router.load(given) if isinstance(given, str) else given

    @property
    def parts(self) -> list[Contestant]:
        return [part for member in self._members for part in member.parts]

    @property
    def models(self) -> list[ModelChoice]:
        return list(dict.fromkeys(model for part in self.parts for model in part.models))

    @cached_property
    def role_names(self) -> list[str]:
        return [name for part in self.parts for name in part.role_names]

    def named(self, call: ModelCall) -> ModelCall:
        maker = call.get("member")
        part = next((part for part in self.parts if part.mark == maker), None)
        return part.named(call) if part else call

    def describe(self) -> dict[str, Any]:
        return {
            **dict.fromkeys(("archetype", "baseline", "graph", "base_url", "select")),
            "model": ", ".join(dict.fromkeys(model.name for model in self.models)) or None,
            "options": {},
            "limits": self._entry.limits,
            self._kind: {member.label: member.describe() for member in self._members},
        }

    def recipe(self, task: Task) -> recipes.Recipe:
        members = {member.label: member.recipe(task) for member in self._members}
        return recipes.of_hybrid(self._kind, members, self._router, asdict(self.limits))

    @cached_property
    def fingerprint(self) -> str:
        members = [member.fingerprint for member in self._members]
        router = self._router and self._router.as_json()
        return digests.of_data([self.label, self._kind, asdict(self.limits), members, router])

    def _build(
        self,
        tools: Sequence[BaseTool],
        task: Task,
        load: Callable[[ModelChoice], BaseChatModel],
        prepare: bool,
    ) -> Built:
        agents = {}
        for member in self._members:
            graph = member._build(tools, task, ModelChoice.load if member.own else load, prepare)[0]
            if member.baseline:
                graph = graph.standalone()
            if not isinstance(member, Hybrid):
                # Two members may call models of one name, at different prices.
                graph = graph.with_config(metadata={MEMBER: member.mark})
            agents[member.label] = graph
        try:
            if self._router:
                agent = hybrids.route(agents, by=self._router, limits=self.limits)
            else:
                agent = hybrids.cascade(list(agents.values()), limits=self.limits)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.label}: {error}") from error
        return Built(agent, partial(ask_archetype, agent))
