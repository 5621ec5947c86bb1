"""Every model call is made by a named role: a prompt, a reply type and a model."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from archetypes.errors import InputError

Protocol = Literal["native", "json", "text"]


@dataclass(frozen=True)
class Role:
    """One kind of model call. In `build(roles=...)`, only the fields given replace the defaults.

    Attributes:
        prompt: What the role is for. It goes before the user's own system prompt.
        reply: A `Decision` class for a typed reply, `str` for text, or `AIMessage` for an actor,
            which replies with text or with tool calls.
        model: A chat model, or a string that names one. The default is the agent's.
    """

    prompt: str | None = None
    reply: type | None = None
    model: str | BaseChatModel | None = None


@dataclass(frozen=True)
class Question:
    """One request to a role. `Run.ask` takes these fields, and a coach may change them.

    Attributes:
        prompt: The role's prompt.
        reply: The type of reply, which is the role's unless given.
        instruction: A last message, after the thread. It is never added to the thread.
        results: The ids of this turn's calls that the role sees, with their results. None is all.
        without: The ids of calls, of any turn, that it does not see.
        tools: The tools that it may name, or True for all. By default it sees them only if its
            reply can hold a call.
        check: Gets the reply. If it raises `Unusable`, the model is told why and asked again.
        streams: Whether a reply in words is streamed to the user. Not so for a draft.
        protocol: How an actor says what to call. The default depends on its model.
        examples: Pairs of a message and a reply, shown before the thread.
        thread: "dialogue" leaves out this turn's calls, and "none" the whole thread, for an
            instruction that quotes them. What middleware changes there changes in the quotes too.
        shape_last: Describes a typed reply after the instruction, not in the system prompt.
        excerpt: A tool's name and a part of its result, such as one item of a list. It is shown
            last, as a result. Beside it are only `results`, and no call of an earlier turn.
        through: For an actor. Given its tools, it returns one to offer in their place, and what
            the prompt is to say of them. Send a reply that calls it with `keep_open`.
        samples: Of a list or record that is too long to be shown whole, shows only a little.
        fold: Shows ten or more calls to one tool as one call, with a line for each result.
    """

    prompt: str
    reply: type
    instruction: str = ""
    results: Collection[str] | None = None
    tools: Collection[str] | bool | None = None
    check: Callable[[Any], object] | None = None
    streams: bool = True
    protocol: Protocol = "native"
    examples: Sequence[tuple[str, str]] = ()
    thread: Literal["whole", "dialogue", "none"] = "whole"
    shape_last: bool = False
    fold: bool = False
    samples: bool = False
    through: Callable[[Sequence[BaseTool]], tuple[BaseTool, str]] | None = None
    without: Collection[str] = ()
    excerpt: tuple[str, str] | None = None

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return replace(self, **changes)


Ask = Callable[[Question], Awaitable[Any]]
# Stands between a role and a small model: `await coach(question, ask, state, run)` is the reply.
Coach = Callable[[Question, Ask, Any, Any], Awaitable[Any]]


def with_changes(roles: Mapping[str, Role], changes: Any) -> dict[str, Role]:
    """An archetype's roles, with what the user gave as `roles=`."""
    if not isinstance(changes, Mapping):
        raise InputError("`roles` maps a role's name to a model or to a Role")
    changed = dict(roles)
    for name, change in changes.items():
        if name not in roles:
            choices = f"choose from {', '.join(roles)}" if roles else "this archetype has none"
            raise InputError(f"unknown role {name!r}; {choices}")
        changed[name] = _changed(name, roles[name], change)
    return changed


def _changed(name: str, role: Role, change: Any) -> Role:
    given = vars(change) if isinstance(change, Role) else change
    given = given if isinstance(given, Mapping) else {"model": given}
    given = {field: value for field, value in given.items() if value is not None}
    if unknown := given.keys() - vars(role).keys():
        raise InputError(f"role {name} has no {min(unknown)!r}; it has prompt, reply and model")
    if not isinstance(given.get("prompt", ""), str):
        raise InputError(f"the prompt of role {name} must be text")
    if not isinstance(model := given.get("model", ""), str | BaseChatModel):
        raise InputError(f"role {name} needs a chat model or its name, not {type(model).__name__}")
    base = role.reply or str
    if not (isinstance(reply := given.get("reply", base), type) and issubclass(reply, base)):
        raise InputError(f"the reply of role {name} must be a subclass of {base.__name__}")
    return replace(role, **given)
