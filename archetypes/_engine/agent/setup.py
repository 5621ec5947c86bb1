"""What one compiled agent shares among all its threads."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from langchain.agents import AgentState
from langchain.agents.middleware import PIIMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from archetypes._engine.agent.approval import with_approval
from archetypes._engine.agent.as_tool import as_tool, setup_of, tools_of
from archetypes._engine.agent.response_format import as_strategy
from archetypes._engine.agent.tool_runner import ToolRunner
from archetypes._engine.thread.state import Schemas
from archetypes._types.json_text import to_json
from archetypes._types.limits import Limits
from archetypes._types.options import Model, Options, Tools
from archetypes._types.roles import Coach, Role, with_changes
from archetypes._types.scratch import Scratch
from archetypes._types.tools import check_effects
from archetypes.errors import InputError
from archetypes.loading import load_object
from archetypes.models.clients import calls_tools
from archetypes.models.specs import chat_model
from archetypes.models.wire.memory import Servers


class Player(NamedTuple):
    """A role, ready to be asked."""

    role: Role
    model: BaseChatModel
    is_coached: bool


class Setup:
    def __init__(
        self,
        archetype: str,
        model: Model | None,
        tools: Tools,
        options: Options,
        roles: Mapping[str, Role],
        scratch: type[Scratch],
        coaching: str | Mapping[str, Coach],
        agents: Sequence[Any],
    ) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__.keys()):
            raise TypeError(f"build() got an unexpected keyword argument {unknown[0]!r}")
        self.archetype, self.scratch, self._coaching = archetype, scratch, coaching
        self.name, self.limits = options.get("name"), options.get("limits") or _room_for(agents)
        if not isinstance(self.limits, Limits):
            raise InputError(
                "`limits` must be a Limits, such as Limits(model_calls=10); "
                "in YAML, put it beside `options`"
            )
        system = options.get("system_prompt")
        self.system_message = SystemMessage(system) if isinstance(system, str) else system
        self.response_format = as_strategy(options.get("response_format"))
        self.answer_classes = _classes_in(self.response_format)

        self.roles = with_changes(roles, options.get("roles") or {})
        self.players = _players(self.roles, model, options.get("small_model"))
        self.is_coached = any(player.is_coached for player in self.players.values())
        self.servers = Servers()

        self.middleware = tuple(options.get("middleware") or ())
        if len({m.name for m in self.middleware}) < len(self.middleware):
            raise InputError("the same middleware is given twice")
        self.approve_writes = bool(options.get("approve_writes"))
        # Even without the option, since an outer agent may ask for approval.
        self.approving_middleware = with_approval(self.middleware)

        given = [*(t for m in self.middleware for t in getattr(m, "tools", ())), *(tools or ())]
        self.provider_tools = [tool for tool in given if isinstance(tool, dict)]
        if self.provider_tools and not any(role.reply is AIMessage for role in roles.values()):
            raise InputError(
                f"{archetype} runs each call itself, so it cannot use a provider's own tool, "
                f"{to_json(self.provider_tools[0])[:80]}; give it a LangChain tool, or use react"
            )
        self.tool_runner = ToolRunner(_with_agents_as_tools(given))
        self.tools = self.tool_runner.tools_by_name
        check_effects(self.tools)

        self.reachable_tools: list[BaseTool] = list(self.tools.values())
        self.blank_outputs = scratch().outputs()
        self.users_schemas = [schema] if (schema := options.get("state_schema")) else []
        for agent in agents:
            self._take_in(agent)

        self.input_guards: list[PIIMiddleware] = self._input_guards(agents)

        own = [*(m.state_schema for m in self.approving_middleware), *self.users_schemas]
        self.schemas = Schemas([AgentState, *filter(None, own)], self.blank_outputs)

    def _take_in(self, agent: Any) -> None:
        """An agent that finishes our turn gives our result its keys, and acts in our name."""
        tools = tools_of(agent)
        # A graph that does not say what it may do counts as an unmarked tool.
        self.reachable_tools += [as_tool(agent)] if tools is None else tools
        if inner := setup_of(agent):
            self.blank_outputs |= inner.blank_outputs
            self.answer_classes += inner.answer_classes
            self.users_schemas = [*inner.users_schemas, *self.users_schemas]
        elif "report" in getattr(agent, "output_channels", ()):
            self.blank_outputs["report"] = ""

    def _input_guards(self, agents: Sequence[Any]) -> list[PIIMiddleware]:
        """Its own, and, if it has no tool itself, those that every agent inside it has."""
        own = [each for each in self.middleware if isinstance(each, PIIMiddleware)]
        inner: list[list[PIIMiddleware]] = [
            setup.input_guards if (setup := setup_of(each)) else [] for each in agents
        ]
        if self.tools or not inner:
            return own
        shared = set.intersection(*({guard.name for guard in guards} for guards in inner))
        return own + [guard for guard in inner[0] if guard.name in shared]

    @cached_property
    def coaches(self) -> Mapping[str, Coach]:
        """Named by a string, they are never imported for a capable model."""
        return load_object(self._coaching) if isinstance(self._coaching, str) else self._coaching


def _classes_in(response_format: Any) -> list[Any]:
    forms = ToolStrategy(response_format.schema).schema_specs if response_format else []
    return [form.schema for form in forms if form.schema_kind in ("pydantic", "dataclass")]


def _room_for(agents: Sequence[Any]) -> Limits:
    """Limits that the user never set must not cut short an agent that was given larger ones."""
    inner = [vars(setup.limits if (setup := setup_of(each)) else Limits()) for each in agents]
    defaults = vars(Limits()).items()
    total = {name: max(most, sum(each[name] for each in inner)) for name, most in defaults}
    return Limits(**total)


def _players(roles: Mapping[str, Role], model: Model | None, small: Any) -> dict[str, Player]:
    if small not in (None, True, False):
        raise InputError(f"small_model must be True, False or None, not {small!r}")
    named: dict[str, BaseChatModel] = {}
    players = {}
    for name, role in roles.items():
        chosen = model if role.model is None else role.model
        if isinstance(chosen, str) and chosen not in named:
            named[chosen] = chat_model(chosen)
        own = named[chosen] if isinstance(chosen, str) else chat_model(chosen)
        players[name] = Player(role, own, not calls_tools(own) if small is None else small)
    return players


def _with_agents_as_tools(given: Sequence[Any]) -> list[Any]:
    agents = {id(each): as_tool(each) for each in given if isinstance(each, Pregel)}
    if len({tool.name for tool in agents.values()}) < len(agents):
        raise InputError("two agents in `tools` have the same name; build each with its own `name`")
    return [agents.get(id(each), each) for each in given if not isinstance(each, dict)]
