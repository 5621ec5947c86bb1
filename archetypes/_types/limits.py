"""How much one user turn may spend."""

from dataclasses import dataclass, fields

from archetypes.errors import InputError

_ASK_FOR_LESS = "To get the rest, call the tool again and ask for a smaller part.]"


@dataclass(frozen=True)
class Limits:
    """The budget of one user turn, across every role, parallel branch and inner agent.

    Attributes:
        model_calls: Requests to a model. It counts second tries, refused requests and middleware's
            own calls, but not the client's retries or a model that a tool calls directly.
        tool_calls: Calls to tools.
        tokens: Input plus output tokens. Checked before each call, and no reply may be longer than
            what is left.
        seconds: Working time. Waiting for approval does not count.
        tool_seconds: Time for one tool call. A sync tool cannot be killed, so it is left to finish
            in the background.
        result_chars: A longer tool result is cut, with a note that says so. A plan's references
            still see all of a list or a record that is up to 100 times as long.
    """

    model_calls: int = 50
    tool_calls: int = 1000
    tokens: int = 1_000_000
    seconds: float = 900
    tool_seconds: float = 120
    result_chars: int = 20_000

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, int | float) or not value >= 0:
                raise InputError(f"Limits.{field.name} must be a number, 0 or more, not {value!r}")


def cut_note(kept: int, total: int) -> str:
    """What follows the part of a result that is kept."""
    return f"\n[Cut: these are the first {kept} of {total} characters. {_ASK_FOR_LESS}"


def is_cut(result: str) -> bool:
    """Whether a result was longer than `Limits.result_chars`, and has lost its end."""
    return result.endswith(_ASK_FOR_LESS)
