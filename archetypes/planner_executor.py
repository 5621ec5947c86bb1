"""Planner-executor: write the whole plan first, then run it without further thought.

A step may use an earlier one's result as `#E1` (ReWOO, arXiv:2305.18323). Those references make
the plan a graph, so steps that do not need each other run at once (LLMCompiler, arXiv:2312.04511).

    plan ──▶ execute ⇄ act ──all done──▶ answer ──a fact is missing──▶ replan
                └──a step failed──▶ replan ──▶ execute

However long the plan, it costs two model calls. More are needed only to pull an argument out of
prose, which a smaller model can do, or to replan.
"""

from collections.abc import Collection
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Literal, Unpack

from langgraph.types import interrupt
from pydantic import ConfigDict, Field

from archetypes.kit import (
    Action,
    Agent,
    AgentGraph,
    Brief,
    Decision,
    Model,
    NoUsableReply,
    Options,
    Role,
    Run,
    Scratch,
    Stop,
    Tools,
    Unusable,
    at_least,
)
from archetypes.parts.evidence import is_empty
from archetypes.parts.references import needs_reading, references_in, substituted

__all__ = ["build"]

ROLES = {name: Role() for name in ("planner", "executor", "writer")}


class Step(Action):
    model_config = ConfigDict(json_schema_extra={"action": "planned"})

    def placeholders(self) -> Collection[str]:
        return [name for name, value in self.args.items() if references_in(value)]


class Plan(Decision):
    parts: list[Brief] = Field([], description="what one step finds or does, in a few words")
    steps: list[Step]

    def __str__(self) -> str:
        return "; ".join(self.parts)


class Filled(Decision):
    call: Action | None

    def __str__(self) -> str:
        return f"Filled in: {self.call or 'the results do not hold the value'}"


class Join(Decision):
    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    fact_missing: bool = False
    answer: str = Field(description="the final answer", min_length=1)


class State(Scratch):
    steps: dict[int, Step] = {}  # by number; a replan numbers its steps on from the last
    results: dict[int, str] = {}
    failures: dict[int, str] = {}
    running: list[int] = []
    missing: str = ""  # a fact that the last plan did not find
    replans: int = 0
    latest_plan_starts: int = 1
    edit_problem: str | None = None

    @property
    def waiting(self) -> list[int]:
        return [n for n in self.steps if n not in self.results and n not in self.failures]

    def outcomes(self, numbers: Collection[int] | None = None, labelled: bool = True) -> str:
        ended = self.results | {n: f"FAILED: {why}" for n, why in self.failures.items()}
        shown = sorted(ended if numbers is None else numbers)
        return "\n".join(f"{f'#E{n} = ' * labelled}{self.steps[n]}\n{ended[n]}" for n in shown)

    def partial_answer(self) -> str:
        return self.outcomes()[-2000:]


PLAN = """\
Plan the tool calls. Get facts from the tools, never from memory, one fact a step. Where a step \
needs what an earlier one finds, write #E1 for step 1's result, #E2 for step 2's, and so on."""

EXAMPLES = [
    (
        "(Example) How old is the architect of the Osk library?",
        '{"parts": ["who is the architect", "how old is #E1"], "steps": ['
        '{"tool": "search", "args": {"query": "Osk library"}}, '
        '{"tool": "search", "args": {"query": "#E1 age"}}]}',
    ),
    (
        "(Example) What do two lamps and a desk cost?",
        '{"parts": ["lamp", "desk", "the total"], "steps": ['
        '{"tool": "search", "args": {"query": "lamp"}}, '
        '{"tool": "search", "args": {"query": "desk"}}, '
        '{"tool": "calculator", "args": {"expression": "2 * #E1 + #E2"}}]}',
    ),
]

REPLAN = """\
{outcomes}

{trouble}
Plan only the steps that are still needed; your first will be #E{next}. Use the names and values \
found above. If nothing more can be done, give no steps."""

FILL = """\
{outcomes}

Rewrite this call, replacing each #E reference by just the name or value that it needs from those \
results: {step}
Keep a reference where the whole result is meant. If the value is not there, give null."""

ANSWER = """\
{outcomes}

Now give the final answer to: {question}"""

JOIN = """\
{outcomes}

The question: {question}
Some results may be about other things. Do they state every fact that the answer needs?"""


async def plan(state: State, run: Run, *, approve: bool) -> Literal["approve_plan", "execute"]:
    """Writes every step at once. Code checks the plan before any of it runs."""
    adopt(state, run, await ask_for_plan(state, run))
    return "approve_plan" if approve and state.waiting else "execute"


async def ask_for_plan(state: State, run: Run, news: str = "") -> Plan:
    fits = partial(check, state, run)
    return await run.ask(
        "planner",
        news,
        reply=Plan,
        prompt=PLAN,
        examples=EXAMPLES,
        check=fits,
        thread="dialogue",
    )


async def approve_plan(state: State, run: Run) -> Literal["approve_plan", "execute", "finish"]:
    """Waits for a person's "approve", "reject", or a list of steps to run instead."""
    steps = [state.steps[number].model_dump() for number in state.waiting]
    verdict = interrupt({"plan": steps, "problem": state.edit_problem})
    state.edit_problem = None
    if verdict == "reject":
        return run.end("The plan was rejected, so it did not run.", "stopped", "plan rejected")
    if verdict != "approve":
        try:
            edited = run.validate(Plan, {"steps": verdict})
            check(state, run, edited)
        except Unusable as problem:
            state.edit_problem = str(problem)
            return "approve_plan"
        adopt(state, run, edited)
    return "execute"


async def execute(state: State, run: Run) -> Literal["act", "replan", "answer"]:
    """Files the last results, and starts every step whose inputs are now there."""
    failures_before = len(state.failures)
    for number, result in zip(state.running, run.results, strict=False):
        (state.results if result["ok"] else state.failures)[number] = result["result"] or ""
    state.running = []
    if len(state.failures) > failures_before:
        return "replan"
    needs, waiting = dependencies(state.steps, run), state.waiting
    ready = [number for number in waiting if needs[number].isdisjoint(waiting)]
    if not ready:
        return "answer"
    actions = await run.together(fill_in(state, run, number) for number in ready)
    if len(state.failures) > failures_before:
        return "replan"
    state.running = ready
    run.call([action for action in actions if action])
    return "act"


async def fill_in(state: State, run: Run, n: int) -> Action | None:
    """The step's call with its references replaced: by code if it can, else by the executor."""
    step = state.steps[n]
    args = step.args
    try:
        if empty := [m for m in references_in(args) if is_empty(state.results[m])]:
            raise Unusable(f"it needs #E{min(empty)}, which found nothing")
        if needs_reading(args, state.results):
            prompt = FILL.format(outcomes=state.outcomes(references_in(args)), step=step)
            filled = await run.ask(
                "executor",
                prompt,
                reply=Filled,
                shape_last=True,
                tools=[step.tool],
                thread="dialogue",
            )
            if filled.call is None:
                raise Unusable("the earlier results do not hold the value that it needs")
            # The other arguments stay as they were planned, and perhaps approved.
            args = args | {k: v for k, v in filled.call.args.items() if k in step.placeholders()}
        call = Action(tool=step.tool, args=substituted(args, state.results))
        return run.validate(Action, call.model_dump()) if references_in(step.args) else call
    except Unusable as problem:
        state.failures[n] = str(problem)
        return None


async def replan(
    state: State, run: Run, *, approve: bool, max_replans: int
) -> Literal["approve_plan", "execute"]:
    """Plans what is left after a failed step or a missing fact, and keeps what has finished."""
    if state.missing:
        trouble, state.missing = state.missing, ""
    else:
        number, why = list(state.failures.items())[-1]
        trouble = f"A step failed: #E{number} = {state.steps[number]} gave: {why}"
        run.note(trouble)
    if state.replans >= max_replans:
        raise Stop(f"the limit max_replans={max_replans} was reached. {trouble}")
    state.replans += 1
    news = REPLAN.format(outcomes=state.outcomes(), trouble=trouble, next=first_free_number(state))
    try:
        new = await ask_for_plan(state, run, news)
    except NoUsableReply as problem:
        raise Stop(f"{problem}. {trouble}") from None
    if all(step in [state.steps[n] for n in state.results] for step in new.steps):
        new.steps = []  # their results are already here
    adopt(state, run, new)
    return "approve_plan" if approve and state.waiting else "execute"


async def answer(state: State, run: Run, *, max_replans: int) -> Literal["replan", "finish"]:
    """Answers from the results, or names the fact that the look-ups missed."""
    # Without the labels, which a small model would give as its answer.
    known = {"outcomes": state.outcomes(labelled=False), "question": run.question}
    latest = [step for n, step in state.steps.items() if n >= state.latest_plan_starts]
    only_read = latest and all(run.effect(step.tool) == "read" for step in latest)
    if only_read and state.replans < max_replans:
        join = await run.ask(
            "writer", JOIN.format(**known), reply=Join, shape_last=True, thread="dialogue"
        )
        if not join.fact_missing:
            return run.end(join.answer)
        state.missing = join.thought or "A fact is still missing."
        return "replan"
    text = await run.ask("writer", ANSWER.format(**known).strip(), thread="dialogue")
    if state.failures and not latest:  # nothing was planned to make the failure good
        last = max(state.failures)
        return run.end(text, "unanswered", f"step #E{last} failed: {state.failures[last]}")
    return run.end(text)


def first_free_number(state: State) -> int:
    return max([*state.results, *state.failures], default=0) + 1


def with_plan(state: State, new: Plan) -> dict[int, Step]:
    """The steps that have ended, and the new ones in place of those that were waiting."""
    ended = {n: step for n, step in state.steps.items() if n not in state.waiting}
    return ended | dict(enumerate(new.steps, first_free_number(state)))


def adopt(state: State, run: Run, new: Plan) -> None:
    state.steps, state.latest_plan_starts = with_plan(state, new), first_free_number(state)
    run.note(plan=[f"#E{number} = {state.steps[number]}" for number in state.waiting])


def dependencies(steps: dict[int, Step], run: Run) -> dict[int, set[int]]:
    """A step waits for those it refers to. A write also keeps its place among all the others."""
    writes = {n for n, step in steps.items() if run.effect(step.tool) != "read"}
    return {
        n: references_in(step.args) | {m for m in steps if m < n and writes & {m, n}}
        for n, step in steps.items()
    }


def check(state: State, run: Run, new: Plan) -> None:
    """Before anything runs. Tools and arguments were checked when the steps were parsed."""
    steps = with_plan(state, new)
    written = [state.steps[n] for n in state.results if run.effect(state.steps[n].tool) != "read"]
    for step in new.steps:
        if step in written:
            raise Unusable(f"{step} is already done")
        if missing := references_in(step.args) - (steps.keys() - state.failures.keys()):
            raise Unusable(f"{step} refers to #E{min(missing)}, which has no result")
    try:
        TopologicalSorter(dependencies(steps, run)).prepare()
    except CycleError as cycle:
        loop = " needs ".join(f"#E{number}" for number in reversed(cycle.args[1]))
        raise Unusable(f"the steps form a cycle: {loop}") from None


def build(
    model: Model,
    tools: Tools = None,
    *,
    executor_model: Model | None = None,
    max_replans: int = 2,
    review_plan: bool = False,
    **options: Unpack[Options],
) -> Agent:
    """Builds a planner-executor. It takes the arguments of `create_agent`, `limits`, and these.

    Args:
        executor_model: Pulls arguments out of earlier results. The default is `model`.
        max_replans: How often a failed step or a missing fact may lead to a new plan.
        review_plan: Interrupts with each plan before it runs. Needs a checkpointer.
    """
    at_least(0, max_replans=max_replans)
    ways = ["approve_plan", "execute"] if review_plan else ["execute"]
    if executor_model:
        options["roles"] = {"executor": executor_model, **(options.get("roles") or {})}
    graph = AgentGraph("planner_executor", model, tools, options, roles=ROLES, state=State)
    graph.add_node(plan, to=ways, approve=review_plan)
    if review_plan:
        graph.add_node(approve_plan, to=["approve_plan", "execute", "finish"])
    graph.add_node(execute, to=["act", "replan", "answer"])
    graph.add_tools("act", to="execute")
    graph.add_node(replan, to=ways, approve=review_plan, max_replans=max_replans)
    graph.add_node(answer, to=["replan", "finish"], max_replans=max_replans)
    return graph.compile()
