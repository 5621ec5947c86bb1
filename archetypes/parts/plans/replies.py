"""What the planner, the executor and the writer reply."""

from typing import Any, ClassVar, Self

from pydantic import AliasChoices, Field, model_validator

from archetypes.kit import Brief, Decision, Unusable, as_data
from archetypes.parts.plans.progress import Planned, Step


class Plan(Decision):
    steps: list[Step] = []
    more: bool = False
    answer: str | None = Field(None, description="your reply to the user, if there are no steps")

    def __str__(self) -> str:
        return "It stops to look, and then plans the rest." if self.more and self.steps else ""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        self.answer = (self.answer or "").strip()
        if "steps" not in self.model_fields_set and not self.answer:
            raise ValueError("it has neither steps nor an answer")
        return self


class Filled(Decision):
    call: Planned | None

    def __str__(self) -> str:
        return f"Filled in: {self.call or 'the results do not hold the value'}"

    def arguments_of(self, step: Step) -> dict[str, Any]:
        """Those that hold no reference stay as they were planned, and perhaps approved."""
        if self.call is None:
            raise Unusable("the earlier results do not hold the value that it needs")
        return step.args | {k: v for k, v in self.call.args.items() if k in step.to_be_read()}


class Reply(Decision):
    words_go_to: ClassVar[str] = "answer"

    why: Brief = Field(
        "",
        description="what more tool calls could still find or do for this request, or nothing",
        validation_alias=AliasChoices("why", "thought"),
    )
    unfinished: bool = Field(False, validation_alias=AliasChoices("unfinished", "fact_missing"))
    answer: str = Field("", description="your reply to the user, unless unfinished")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        self.answer = self.answer.strip()
        if not (self.answer or self.unfinished):
            raise ValueError("the answer is blank")
        return self


def in_words(text: str) -> str:
    """A writer that was asked for plain text may still give it as `{"answer": …}`."""
    match as_data(text):
        case {"answer": str(answer), **rest} if answer and rest.keys() <= {"why", "unfinished"}:
            return answer
    return text
