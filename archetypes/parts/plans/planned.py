"""A plan's steps as a model writes them, and what makes one unusable."""

from collections.abc import Collection
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from archetypes.kit import Action
from archetypes.parts.plans.references import ITEM, Reference, expression, mentions_one, names_in

_TEXT = {"type": "string"}
_LIST: dict[str, Any] = {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}


class PlannedCall(Action):
    """A call whose arguments may hold references."""

    model_config = ConfigDict(json_schema_extra={"action": "planned"})

    def placeholders(self) -> Collection[str]:
        return [name for name, value in self.args.items() if mentions_one(value)]


class PlannedStep(PlannedCall):
    """One line of a plan: a call, or a call for each item of a list."""

    for_each: Any = Field(None, description="a list", json_schema_extra=_LIST)
    when: Any = Field(None, description="a test", json_schema_extra={"type": "string"})

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        self.for_each, self.when = (None if v == "" else v for v in (self.for_each, self.when))
        items, test = expression(self.for_each), expression(self.when)
        is_expression = isinstance(items, Reference) and (items.names or items.text[0] in "[`")
        if not (is_expression or isinstance(items, list) or self.for_each is None):
            raise ValueError("for_each must be a list, or a reference such as #E1")
        if not (test.names if isinstance(test, Reference) else isinstance(test, bool | None)):
            raise ValueError("when must test a reference, such as #E1.status == 'open'")
        in_the_call = names_in(self.args, self.when)
        if ITEM in (in_the_call if self.for_each is None else names_in(self.for_each)):
            raise ValueError("#item means something only in the args and when of a for_each step")
        return self
