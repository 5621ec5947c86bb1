"""A plan's step: as the planner writes it, and with what has come of its calls."""

from collections.abc import Collection
from hashlib import sha256
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from archetypes.kit import Action, as_data, to_json
from archetypes.kit import Step as Traced
from archetypes.parts.plans.references import check_plain, is_reference, references_in, steps_in

# Why an item is not done, besides the problems that a call can have.
NOT_RUN, SKIPPED, HELD_BACK = "not run", "skipped", "held back"
NOT_FILLED = "its arguments could not be filled in"
_TEXT = {"type": "string"}
_LIST: dict[str, Any] = {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}
_CONDITIONS = ("when", "if", "where", "filter", "condition", "unless")


class PlannedCall(Action):
    """A call whose arguments may hold references, or be left to another."""

    model_config = ConfigDict(json_schema_extra={"action": "planned"})

    def placeholders(self) -> Collection[str]:
        return [name for name, value in self.args.items() if references_in(value)]

    def is_partial(self) -> bool:
        return True


class PlannedStep(PlannedCall):
    """One line of a plan: a call, or a call for each item of a list."""

    for_each: Any = Field(None, description="a list", json_schema_extra=_LIST)
    instruction: str = Field("", description="what the executor must decide")

    def is_partial(self) -> bool:
        return bool(self.instruction)

    @model_validator(mode="before")
    @classmethod
    def _has_no_condition(cls, data: Any) -> Any:
        """To ignore one would make the call for every item."""
        for key in _CONDITIONS if isinstance(data, dict) else ():
            if data.get(key) not in (None, ""):
                raise ValueError(f"a step has no `{key}`; put the condition in its instruction")
        return data

    @model_validator(mode="after")
    def _can_be_run(self, info: ValidationInfo) -> Self:
        if not info.context:  # it was checked before it was stored
            return self
        check_plain(self.args, self.for_each)
        if self.instruction:  # a blank is for the executor to fill
            self.args = {name: v for name, v in self.args.items() if v not in (None, "")}
        if isinstance(self.for_each, str):
            self.for_each = as_data(self.for_each.strip("{ }")) if self.for_each else None
        if not (is_reference(self.for_each) or isinstance(self.for_each, list | None)):
            raise ValueError("for_each must be a list, or a reference such as #E1")
        no_item_here = [self.args, self.instruction] if self.for_each is None else self.for_each
        if any(each.startswith("#item") for each in references_in(no_item_here)):
            raise ValueError("#item is known only in a for_each step; as text it is {{'#item'}}")
        return self


class Item(BaseModel):
    """One call of a step, and what came of it."""

    member: Any = Field(default=None, exclude=True)  # of the list; it is not stored
    awaits_judgement: bool = Field(default=False, exclude=True)
    label: str = ""  # how the user is told of it
    digest: str = ""  # of that member, to know it again in a later plan
    args: dict[str, Any] | None = None  # as it ran; None if there is no call
    call_id: str = ""
    result: str = ""
    problem: str | None = NOT_RUN
    note: str = ""  # the executor's
    remark: str = ""  # what a role cannot see from the call and its result

    @classmethod
    def of(cls, member: Any, place: int) -> Self:
        """Until its arguments name it, a record's first field does, which is mostly its id."""
        first = next(iter(member.values()), None) if isinstance(member, dict) else member
        label = f"item {place}" + (f" ({brief(first)})" if isinstance(first, str | int) else "")
        digest = "" if member is None else sha256(ascii(member).encode()).hexdigest()[:16]
        return cls(member=member, label=label, digest=digest)

    @property
    def is_left(self) -> bool:
        return self.problem not in (None, SKIPPED)

    def drop(self, problem: str, remark: str = "") -> None:
        self.args, self.problem, self.remark = None, problem, remark

    def record(self, made: Traced) -> None:
        self.result, self.problem = made["result"] or "", made["problem"]
        self.call_id = made["call"]["id"] if made["call"] else ""


class Step(PlannedStep):
    number: int
    plan: int  # the number of its plan's first step
    is_read: bool
    feeds_a_batch: bool = False  # its result may show how many calls a later step makes
    status: Literal["waiting", "running", "done", "skipped", "failed"] = "waiting"
    items: list[Item] = []  # a step has failed only if all of them have
    gaps: list[int] = []  # the steps whose failed items are missing from its results

    def __str__(self) -> str:
        each = f" for each #item of {as_text(self.for_each)}" if self.is_batch else ""
        return (
            f"{super().__str__()}{each}{self.instruction and '. Instruction: '}{self.instruction}"
        )

    @property
    def needs(self) -> set[int]:
        return steps_in(self.args, self.for_each, self.instruction)

    @property
    def is_batch(self) -> bool:
        return self.for_each is not None

    @property
    def to_send(self) -> list[Item]:
        return [item for item in self.items if item.problem == NOT_RUN]

    @property
    def ran_as_planned(self) -> bool:
        """Its one call and that call's result say all that there is to say."""
        is_plain = not (self.is_batch or self.instruction)
        return is_plain and self.status == "done" and not self.items[0].remark

    def as_written(self) -> dict[str, Any]:
        given = self.model_dump(include={*PlannedStep.model_fields})
        return {name: value for name, value in given.items() if value not in (None, "")}

    def goes_through(self, batch: "Step") -> bool:
        """Whether it takes that step's results one by one, and uses them in no other way."""
        is_each = self.for_each == (name := f"#E{batch.number}") or self.is_within(f"{name}[*]")
        return is_each and batch.is_batch and batch.number not in steps_in(self.args)

    def is_within(self, reference: str) -> bool:
        """Whether its list is what the reference stands for, or a part of that."""
        return f"{self.for_each}.".startswith((f"{reference}.", f"{reference}["))

    @property
    def all_items(self) -> str:
        return f"each of {brief(self.for_each)}"

    def give_up(self, problem: str, remark: str = "") -> None:
        """One item stands for a step that makes no call at all."""
        label = self.all_items if self.is_batch else brief(*self.args.values())
        self.items = [Item(label=label or self.tool, problem=problem, remark=remark)]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def brief(*values: Any) -> str:
    texts = (" ".join(as_text(value).split()) for value in values)
    return ", ".join(text if len(text) <= 80 else f"{text[:80]}…" for text in texts)
