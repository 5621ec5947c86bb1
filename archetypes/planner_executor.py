"""Planner-executor: write the whole plan first, then run it without further thought.

A step may use an earlier one's result as `#E1` (ReWOO, arXiv:2305.18323), and may run once for each
item of a list. Steps that do not need each other run at once (LLMCompiler, arXiv:2312.04511).

    plan ──▶ execute ⇄ act ──all done──▶ answer ──something is left──▶ replan
                └──a step failed, or the plan stops to look──▶ replan ──▶ execute

However many calls the plan makes, it costs two model calls. More are needed only to read an
argument out of prose, which a smaller model can do, or to plan again.
"""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from langgraph.types import interrupt

from archetypes.kit import (
    Agent,
    AgentGraph,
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
from archetypes.parts.plans.progress import Item, Progress
from archetypes.parts.plans.replies import Filled, Plan, Reply, in_words
from archetypes.parts.plans.reports import account, items_left, ledger, worth_telling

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

ROLES = {
    "planner": Role(PLANNER, Plan),
    "executor": Role(EXECUTOR, Filled),
    "writer": Role(WRITER, Reply),
}

REPLAN = """\
{ledger}
{missing}
Plan only what is left, or answer. Steps not yet run are dropped; your first will be #E{next}."""
SAME_LOOKS = 10


class State(Progress):
    more: bool = False  # the plan stops to look
    missing: str = ""  # what the writer found to be left
    setback: str = ""  # a failure that no new plan has taken up
    replans: int = 0
    edit_problem: str | None = None

    def work_done(self, steps: Sequence[Traced]) -> str:
        self.file_from(steps)
        return account(self)


async def plan(state: State, run: Run, *, then: str, news: str = "") -> str:
    """Writes every step at once, or answers. Code checks the plan before any of it runs."""
    new: Plan = await run.ask("planner", news, check=partial(check, state, run), fold=True)
    if not new.steps and new.answer:
        return end(state, run, new.answer)
    state.more, state.missing = new.more and bool(new.steps), ""
    adopt(state, run, new)
    check_limit(state, run)
    return then if new.steps else "execute"


async def approve_plan(state: State, run: Run) -> str:
    """Waits for a person's "approve", "reject", or a list of steps to run instead."""
    steps = [state.steps[number].model_dump(exclude_none=True) for number in state.waiting]
    verdict = interrupt({"plan": steps, "problem": state.edit_problem})
    state.edit_problem = None
    if verdict != "approve":
        run.note("the reviewer did not take the plan as it was", problem="rejected")
    if verdict == "reject":
        return end(state, run, "The plan was rejected, so it did not run.", "plan rejected")
    if verdict != "approve":
        try:
            check(state, run, edited := run.validate(Plan, {"steps": verdict}))
        except Unusable as problem:
            state.edit_problem = str(problem)
            return "approve_plan"
        adopt(state, run, edited)
    return "execute"


async def execute(state: State, run: Run) -> str:
    """Files the last results, and starts every step whose inputs are now there."""
    if stuck := [n for n in state.file(run.results) if not state.can_go_on_without(n)]:
        return set_back(state, run, stuck[-1])
    if not (ready := state.ready(run.tools)):
        return "replan" if state.more else "answer"
    interpreter = check_limit(state, run)
    filled = await run.together(fill_in(state, run, interpreter, number) for number in ready)
    if stuck := [number for number in ready if number in state.failures]:
        return set_back(state, run, stuck[-1])
    if not (calls := state.start(dict(zip(ready, filled, strict=True)))):
        return "execute"
    state.sent(run.call(calls))
    is_direct = all(getattr(run.tools.get(call.tool), "return_direct", False) for call in calls)
    is_last = state.waiting == state.running and not state.more
    is_batch = any(map(state.is_batch, state.running))
    return "deliver" if is_direct and is_last and not (is_batch or items_left(state)) else "act"


async def fill_in(state: State, run: Run, interpreter: Interpreter, number: int) -> list[Item]:
    """The step's calls. Code fills in the references, unless one must be read out of prose."""
    step = state.steps[number]
    try:
        args, chosen = step.args, interpreter.chosen(step)
        if chosen and interpreter.needs_a_reader(step):
            needed = sorted(step.needs("args"))
            task = f"{ledger(state, needed)}\nThe call, #E{number}: {step.as_call()}"
            shown = state.calls_of(needed)
            read: Filled = await run.ask(
                "executor", task, results=shown, tools=[step.tool], fold=True
            )
            args = read.arguments_of(step)
        return interpreter.items(step, args, chosen)
    except Unusable as problem:
        state.give_up(number, str(problem))
        return []


async def replan(state: State, run: Run, *, then: str, max_replans: int) -> str:
    """Plans the rest, with every result so far in view. What has finished is kept."""
    steps = ledger(state, state.steps)
    news = REPLAN.format(ledger=steps, missing=state.missing, next=state.next_number)
    state.replans += bool(state.setback or state.missing)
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
    reason = "; ".join(filter(None, [why, state.setback]))
    return end(state, run, f"Stopped before a full answer: {why}.", reason)


async def answer(state: State, run: Run, *, max_replans: int) -> str:
    """Replies from the results, or says what the plan has left undone."""
    ask = partial(run.ask, "writer", ledger(state, worth_telling(state)), fold=True)
    fell_short = state.setback or items_left(state)
    if fell_short or state.replans >= max_replans or state.latest_plan_starts not in state.steps:
        text = await ask(reply=str, streams=not fell_short)
        if isinstance(said := as_data(text), dict) and said.get("unfinished"):
            state.setback = state.setback or "the writer found the work unfinished"
            text = str(said.get("answer") or said.get("why") or "The work is unfinished.")
        return end(state, run, in_words(text))
    reply: Reply = await ask()
    if reply.unfinished:
        state.missing = reply.why or "A fact is still missing."
        return "replan"
    return end(state, run, reply.answer)


def check(state: State, run: Run, new: Plan) -> None:
    state.check(new.steps, run.tools, is_retry=bool(state.setback))


def check_limit(state: State, run: Run) -> Interpreter:
    """Half a batch is worse than none, so a plan stops as soon as it is known not to fit."""
    interpreter = Interpreter(state, run.tools)
    if (needed := interpreter.calls_needed()) > (left := run.tool_calls_left):
        raise Stop(f"the plan needs {needed} more calls, and the limit tool_calls leaves {left}")
    return interpreter


def adopt(state: State, run: Run, new: Plan) -> None:
    run.note(plan=state.adopt(new.steps, run.tools))
    if new.steps:
        state.setback = ""


def set_back(state: State, run: Run, number: int) -> str:
    state.setback = f"step #E{number} failed: {state.failures.get(number, 'some of its items did')}"
    run.note(state.setback)
    return "replan"


def end(state: State, run: Run, text: str, stopped_by: str = "") -> str:
    """Whatever the model says, code tells the user which items of a batch were not done."""
    if not (reason := stopped_by or items_left(state) or state.setback):
        return run.end(text)
    text = f"{text}\n\n{account(state)}".strip()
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
    # A `return_direct` result ends the turn only if the plan has nothing else to do or to tell.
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
