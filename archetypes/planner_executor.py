"""Planner-executor: plan, work, solve (ReWOO: Xu et al., arXiv:2305.18323).

The planner writes every step before it has seen any result, with `#E1` for the evidence that step 1
will give. Code works through the steps, and starts at once those that do not need each other
(LLMCompiler, arXiv:2312.04511). Then the writer solves the request from the evidence.

    plan ──▶ execute ⇄ act ──all done──▶ answer ──something is left──▶ replan
                └──a step failed, or the plan stops to look──▶ replan ──▶ execute

However many calls the plan makes, it costs two model calls. More are needed only to read an
argument out of prose, which a smaller model can do, or to plan again.
"""

from collections.abc import Sequence
from typing import ClassVar, Self, Unpack

from langgraph.types import interrupt
from pydantic import Field, model_validator

from archetypes.kit import (
    Agent,
    AgentGraph,
    Brief,
    Decision,
    Model,
    NoUsableReply,
    Options,
    Role,
    Run,
    Stop,
    Tools,
    Unusable,
    as_data,
    at_least,
)
from archetypes.kit import Step as Traced
from archetypes.parts.loops import times_seen
from archetypes.parts.plans.interpreter import Interpreter
from archetypes.parts.plans.planned import PlannedCall, PlannedStep
from archetypes.parts.plans.progress import Item, Progress, Step
from archetypes.parts.plans.reports import items_not_done, list_of_items, outcomes

__all__ = ["build"]

PLANNER = """\
You plan tool calls. Code runs the plan, and then a writer replies to the user from the results. \
If no call is needed, or you must first ask the user something, or decline, give only an answer.
- #E1 is the result of step 1 of this turn, #E2 of step 2, and so on. Any JMESPath may follow: \
#E1.field, #E1[?field > `5` && other == 'text'], #E1[*].field | sum(@). A reference may be a whole \
argument or stand in text; write {{#E1.field}} if the text after it could be read as part of it. \
From a result in prose, a reader takes the value that the argument needs.
- A step with for_each runs once for each item of that list, as #item. Its result is the list of \
results. Code sees all of a list, even if you are shown only its start.
- A step with when is skipped if that is false, null or empty. With for_each, it tests each #item.
- If you must see a result before you can plan the rest, as when you do not know its fields, stop \
there and set more to true."""

EXECUTOR = """\
You are given a planned call whose arguments refer to results, as #E1. Rewrite it, with just the \
name or value that it needs in place of each reference. Keep a reference where the whole result is \
meant, and keep #item. If the value is not in the results, give null."""

WRITER = """\
The calls that were planned for the user's last message have run. Reply to the user from their \
results. Say plainly what was done, and what failed or was not found."""

REPLAN = """\
{outcomes}
{missing}
Plan only what is left, or answer. Steps not yet run are dropped; your first will be #E{next}."""
SAME_LOOKS = 10


class Plan(Decision):
    steps: list[PlannedStep] = []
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
    call: PlannedCall | None

    def __str__(self) -> str:
        return f"Filled in: {self.call or 'the results do not hold the value'}"


class Reply(Decision):
    words_go_to: ClassVar[str] = "answer"  # a reply in plain text is taken as this field

    why: Brief = Field(
        "", description="what more tool calls could still find or do for this request, or nothing"
    )
    unfinished: bool = False
    answer: str = Field("", description="your reply to the user, unless unfinished")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.answer.strip() or self.unfinished):
            raise ValueError("the answer is blank")
        return self


ROLES = {
    "planner": Role(PLANNER, Plan),
    "executor": Role(EXECUTOR, Filled),
    "writer": Role(WRITER, Reply),
}


class State(Progress):
    """`Progress` holds the steps, in waves that can run at once. A step has an item a call."""

    more: bool = False  # the plan stops to look
    missing: str = ""  # what the writer found to be left
    failure: str = ""  # one that no new plan has taken up
    replans: int = 0
    edit_problem: str | None = None

    def work_done(self, steps: Sequence[Traced]) -> str:
        self.take_results(steps, in_order=False)
        return list_of_items(self.steps)


async def plan(state: State, run: Run, *, then: str, news: str = "") -> str:
    """Plan: writes every step at once, or answers. Code checks the plan before any of it runs."""
    # With `fold`, a role sees many calls to one tool as one table.
    new: Plan = await run.ask(
        "planner", news, check=lambda new: state.check_references(new.steps), fold=True
    )
    if not new.steps and new.answer:
        return end(state, run, new.answer)
    state.is_retry = bool(state.failure or state.missing)
    state.more, state.missing = new.more and bool(new.steps), ""
    adopt(state, run, new)
    return then if new.steps else "execute"


async def execute(state: State, run: Run) -> str:
    """Work: takes in the last results, and starts every step whose inputs are now there."""
    ended = state.take_results(run.results)
    if failed := [step for step in ended if state.holds_up_the_rest(step)]:
        return note_failure(state, run, failed[-1])
    if not (ready := state.this_wave):
        return "replan" if state.more else "answer"
    interpreter = Interpreter(state, run)
    if any(step.feeds_a_batch for step in ended):
        check_it_fits(interpreter, run)
    items = await run.together(fill_in(state, run, interpreter, step) for step in ready)
    if failed := [step for step in ready if step.failure]:
        return note_failure(state, run, failed[-1])
    if not state.start_wave(items, run):
        return "execute"
    return "deliver" if results_are_the_answer(state, run) else "act"


async def fill_in(state: State, run: Run, interpreter: Interpreter, step: Step) -> list[Item]:
    """The step's calls. Code fills in the references, unless one must be read out of prose."""
    try:
        if not (to_read := interpreter.arguments_to_read(step)):
            return interpreter.items(step, step.args)
        inputs = [state.step(number) for number in step.needs]
        shown = [item.call_id for each in inputs for item in each.items]
        task = f"{outcomes(inputs)}\nThe call, #E{step.number}: {step}"
        read: Filled = await run.ask("executor", task, results=shown, tools=[step.tool], fold=True)
        if read.call is None:
            raise Unusable("the earlier results do not hold the value that it needs")
        # The other arguments stay as they were planned, and perhaps approved.
        found = {name: value for name, value in read.call.args.items() if name in to_read}
        return interpreter.items(step, step.args | found)
    except Unusable as problem:
        state.give_up(step, str(problem))
        return []


async def answer(state: State, run: Run, *, max_replans: int) -> str:
    """Solve: replies from the results, or says what the plan has left undone."""
    unusual = outcomes(step for step in state.steps if not step.ran_as_planned)
    fell_short = state.failure or items_not_done(state.steps)
    if not fell_short and state.replans < max_replans and state.waves:
        reply: Reply = await run.ask("writer", unusual, fold=True)
        state.missing = (reply.why or "A fact is still missing.") if reply.unfinished else ""
        return "replan" if reply.unfinished else end(state, run, reply.answer.strip())
    # No new plan can follow, so it is asked for words, which can stream. It may still send a Reply.
    text = await run.ask("writer", unusual, reply=str, streams=not fell_short, fold=True)
    if isinstance(said := as_data(text), dict) and said.keys() <= Reply.model_fields.keys():
        if said.get("unfinished"):
            state.failure = state.failure or "the writer found the work unfinished"
            text = str(said.get("why") or "The work is unfinished.")
        text = str(said.get("answer") or text)
    return end(state, run, text)


async def replan(state: State, run: Run, *, then: str, max_replans: int) -> str:
    """Plans the rest, with every result so far in view. What has finished is kept."""
    so_far = outcomes(state.steps)
    news = REPLAN.format(outcomes=so_far, missing=state.missing, next=state.next_number)
    state.replans += bool(state.failure or state.missing)
    if state.replans > max_replans:
        why = f"the limit max_replans={max_replans} was reached"
    elif times_seen(run, (result["call"] for result in run.results)) >= SAME_LOOKS:
        why = f"the planner made the same call {SAME_LOOKS} times, with the same result"
    else:
        try:
            return await plan(state, run, then=then, news=news)
        except NoUsableReply as problem:
            why = str(problem)
    # The reason may quote a tool's error, and the reply may not.
    reason = "; ".join(filter(None, [why, state.failure]))
    return end(state, run, f"Stopped before a full answer: {why}.", reason)


async def approve_plan(state: State, run: Run) -> str:
    """Waits for a person's "approve", "reject", or a list of steps to run instead."""
    fields = set(PlannedStep.model_fields)
    steps = [step.model_dump(include=fields, exclude_none=True) for step in state.waiting]
    verdict = interrupt({"plan": steps, "problem": state.edit_problem})
    state.edit_problem = None
    if verdict == "approve":
        return "execute"
    run.note("the reviewer did not take the plan as it was", problem="rejected")
    if verdict == "reject":
        return end(state, run, "The plan was rejected, so it did not run.", "plan rejected")
    try:
        edited = run.validate(Plan, {"steps": verdict})
        state.check_references(edited.steps)
    except Unusable as problem:
        state.edit_problem = str(problem)
        return "approve_plan"
    adopt(state, run, edited)
    return "execute"


def adopt(state: State, run: Run, new: Plan) -> None:
    state.replace_waiting(new.steps, run)
    run.note(plan=[f"#E{step.number} = {step}" for step in state.waiting])
    if new.steps:
        state.failure = ""
    check_it_fits(Interpreter(state, run), run)


def check_it_fits(interpreter: Interpreter, run: Run) -> None:
    """Half a batch is worse than none, so a plan stops as soon as it is known not to fit."""
    if (needed := interpreter.calls_needed()) > (left := run.tool_calls_left):
        raise Stop(f"the plan needs {needed} more calls, and the limit tool_calls leaves {left}")


def note_failure(state: State, run: Run, step: Step) -> str:
    state.failure = f"step #E{step.number} failed: {step.failure or 'some of its items did'}"
    run.note(state.failure)
    return "replan"


def results_are_the_answer(state: State, run: Run) -> bool:
    """Those of `return_direct` tools are, if the plan has nothing else to do or to tell."""
    running = (step for step in state.this_wave if step.status == "running")
    is_direct = all(run.tools[step.tool].return_direct and not step.is_batch for step in running)
    return is_direct and not (state.waiting or state.more or items_not_done(state.steps))


def end(state: State, run: Run, text: str, stopped_by: str = "") -> str:
    """Whatever the model says, code tells the user which items of a batch were not done."""
    if not (reason := stopped_by or items_not_done(state.steps) or state.failure):
        return run.end(text)
    text = f"{text}\n\n{list_of_items(state.steps)}".strip()
    return run.end(text, "stopped" if stopped_by else "unanswered", reason)


def build(
    model: Model,
    tools: Tools = None,
    *,
    executor_model: Model | None = None,
    max_replans: int = 2,
    review_plan: bool = False,
    **options: Unpack[Options],
) -> Agent:
    """Builds a planner-executor. It takes the arguments that all archetypes share, and these.

    Args:
        executor_model: The model of the role `executor`, which reads arguments out of prose.
        max_replans: How often a failed step or unfinished work may lead to a new plan. A plan that
            stops to look does not count.
        review_plan: Interrupts with each plan before it runs. Needs a checkpointer.
    """
    at_least(0, max_replans=max_replans)
    if executor_model:
        options["roles"] = {"executor": executor_model, **(options.get("roles") or {})}
    coaching = "archetypes.coaching.planner_executor:COACHES"
    graph = AgentGraph(
        "planner_executor", model, tools, options, roles=ROLES, state=State, coaching=coaching
    )
    then = "approve_plan" if review_plan else "execute"
    after_planning = list(dict.fromkeys([then, "execute", "finish"]))
    deliver = ["deliver"] if any(tool.return_direct for tool in graph.tools.values()) else []

    graph.add_node(plan, to=after_planning, then=then)
    if review_plan:
        graph.add_node(approve_plan, to=after_planning)
    graph.add_node(execute, to=["act", *deliver, "execute", "replan", "answer"])
    graph.add_tools("act", to="execute", return_direct=False, keep_data=True)
    if deliver:
        graph.add_tools("deliver", to="execute")
    graph.add_node(replan, to=after_planning, then=then, max_replans=max_replans)
    graph.add_node(answer, to=["replan", "finish"], max_replans=max_replans)
    return graph.compile()
