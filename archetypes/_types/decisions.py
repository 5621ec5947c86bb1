"""Typed replies: pydantic models that a role fills in, and that code then acts on."""

from collections.abc import Collection
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from archetypes._types.arguments import argument_problems, fit_arguments, known_name
from archetypes._types.json_text import to_json
from archetypes._types.repairs import decoded, with_fitting_fields
from archetypes._types.tools import parameters_of

# A server that constrains decoding ends a rambling thought here. A longer one is still accepted.
Brief = Annotated[str, Field(json_schema_extra={"maxLength": 300})]


class Decision(BaseModel):
    """A reply that code acts on. A field's description tells the model what to write there."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    def __str__(self) -> str:
        """How the decision reads in the trace."""
        return "; ".join(
            f"{name.replace('_', ' ')}: {value}"
            for name, value in self
            if isinstance(value, str | bool) and value != ""
        )

    @model_validator(mode="before")
    @classmethod
    def _mends_its_fields(cls, data: Any) -> Any:
        return with_fitting_fields(cls, data) if isinstance(data := decoded(data), dict) else data


class Action(Decision):
    """A call that the model wants made. It is checked against the tools that the model saw."""

    model_config = ConfigDict(json_schema_extra={"action": "exact"})

    tool: str = Field(validation_alias=AliasChoices("tool", "name"))
    args: dict[str, Any] = Field(default={}, validation_alias=AliasChoices("args", "arguments"))

    def __str__(self) -> str:
        return f"{self.tool}({to_json(self.args)})"

    def placeholders(self) -> Collection[str]:
        """The arguments whose value is not known yet."""
        return ()

    def is_partial(self) -> bool:
        """Whether it may lack arguments that its tool needs."""
        return False

    @model_validator(mode="after")
    def _fits_its_tool(self, info: ValidationInfo) -> Self:
        if not info.context:
            return self
        tools = info.context["tools"]
        self.tool = known_name(self.tool, tools)
        if self.tool not in tools:
            raise ValueError(f"there is no tool {self.tool!r}; the tools are {list(tools)}")
        tool = tools[self.tool]
        self.args = fit_arguments(tool, self.args, self.placeholders())
        unknown_yet = [*self.placeholders()]
        if self.is_partial():
            unknown_yet += parameters_of(tool)["properties"].keys() - self.args.keys()
        if problems := argument_problems(tool, self.args, unknown_yet):
            raise ValueError(f"bad arguments for {self.tool}: {'; '.join(problems)}")
        if (self.tool, self.args) in info.context["rejected"]:
            raise ValueError(f"the user rejected {self}; do not propose it again")
        return self


class Answer(Decision):
    """A reply to the user, as one arm of a union: a small model seldom ends a loop with a null."""

    answer: str = Field(description="the final answer")

    @field_validator("answer")
    @classmethod
    def _is_not_blank(cls, answer: str) -> str:
        if not answer.strip():
            raise ValueError("it is blank")
        return answer.strip()


class Verdict(Decision):
    """The reply of a role that judges."""

    why: Brief = Field("", description="one short sentence")
    ok: bool = Field(validation_alias=AliasChoices("ok", "correct"))


D = TypeVar("D", bound=Decision)
