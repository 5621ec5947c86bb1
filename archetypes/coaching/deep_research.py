"""Coaching for deep research: short requests that quote what matters, and claims for Markdown."""

from pydantic import AliasChoices, Field

from archetypes import deep_research as pattern
from archetypes.coaching.declining import may_decline
from archetypes.deep_research import KeepLooking, Notes, Subtopic
from archetypes.kit import Action, Answer, Ask, Brief, Decision, Question, Run, Step
from archetypes.parts.evidence import report
from archetypes.parts.evidence.findings import MAX_QUERIES
from archetypes.parts.evidence.report import Research, claim_line
from archetypes.parts.evidence.sources import contains, has_figures, sources_in

# What each role is told in place of its prompt, after what it is shown.
PLAN = """\
Do not answer yet. Give one subtopic for each thing that this asks about, with the tool call that \
researches it. Add no background. One or two are usually enough, and {most} is the most."""
READ = """\
Quote the sentences above that help to answer it, and both sides where sources disagree. A source \
is not reliable if it is hearsay, opinion or out of date. Answer the subtopic if they settle it; \
if not, give new tool calls."""
FIND_GAPS = """\
If the findings settle it, answer. If not, give a new subtopic for what is missing, using the \
names found so far."""
UNSUPPORTED = """\
No finding says "{answer}". Give one subtopic that looks for that fact, using the names found."""
WRITE = """\
From these findings alone, state the claims that answer it, each with its sources. List \
a conflict only where sources disagree on the same fact: give both sides, and trust the \
reliable one."""
CRITIQUE = "Does it answer the question, and do the findings support it?"


class Plan(Decision):
    subtopics: list[Subtopic] = Field(min_length=1)


class Gaps(Decision):
    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    next: Answer | Plan


class Claim(Decision):
    text: str = Field(description="one sentence")
    sources: list[str] = Field(description="source id")


class Draft(Decision):
    claims: list[Claim]
    conflicts: list[Claim] = []
    answer: str = Field(description="the final answer", min_length=1)
    title: Brief = Field("", description="a short title")


class Critique(Decision):
    why: Brief = Field("", description="one short sentence")
    correct: bool = Field(validation_alias=AliasChoices("correct", "ok"))


def reworded(question: Question, shown: str, told: str, reply: type) -> Question:
    """A prompt that the user gave for the role stays, and then ours is left out."""
    is_ours = any(question.prompt == role.prompt for role in pattern.ROLES.values())
    return question.but(
        prompt="" if is_ours else question.prompt,
        instruction="\n".join(filter(None, [shown, told if is_ours else ""])),
        reply=reply,
        check=None,
        shape_last=True,
        thread="dialogue",
    )


def findings(state: Research) -> str:
    doubt = {True: "", False: " (unreliable source)"}
    lines = (f"[{f.source}] {f.passage}{doubt[f.reliable]}" for f in state.findings)
    return "\n".join(["Findings so far:", *dict.fromkeys(lines)])


def not_made(queries: list[Action], run: Run) -> list[Action]:
    """A small model asks for the same call again and again. After a change, that may be right."""
    made: list[Action] = []
    for call in (step["call"] for step in run.steps if step["call"]):
        made = made if run.effect(call["name"]) == "read" else []
        made.append(Action(tool=call["name"], args=call["args"]))
    if any(run.effect(query.tool) != "read" and query not in made for query in queries):
        return queries
    return [query for query in queries[:MAX_QUERIES] if query not in made]


async def planner(question: Question, ask: Ask, state: Research, run: Run) -> pattern.Plan:
    if state.researchers:
        return pattern.Plan(subtopics=await gaps(question, ask, state, run))
    if not run.tools:
        return await ask(question)
    most = "".join(filter(str.isdigit, question.instruction))
    plan = await ask(reworded(question, "", PLAN.format(most=most), Plan))
    return pattern.Plan(subtopics=plan.subtopics)


async def gaps(question: Question, ask: Ask, state: Research, run: Run) -> list[Subtopic]:
    """It tends to fill a gap from memory, so a figure that no finding has is looked for."""
    shown = f"{findings(state)}\n\nThe question: {run.question}"
    reply = (await ask(reworded(question, shown, FIND_GAPS, Gaps))).next
    proposed = reply.subtopics if isinstance(reply, Plan) else []
    if isinstance(reply, Answer) and not has_figures(shown, reply.answer):
        shown = f"{findings(state)}\n\n{UNSUPPORTED.format(answer=reply.answer)}"
        proposed = [await ask(reworded(question, shown, "", Subtopic))]
    new = [each.model_copy(update={"queries": not_made(each.queries, run)}) for each in proposed]
    return [subtopic for subtopic in new if subtopic.queries]


async def researcher(question: Question, ask: Ask, state: Research, run: Run) -> Notes:
    """It is shown only the sources that are new to it."""
    own = next(each for each in state.researchers if each.results is question.results)
    steps, latest = own.steps(run), [result["call"] for result in run.results]
    now = [step for step in steps if step["call"] in latest]
    seen = {source for step in steps if step not in now for source in as_sources(step)}
    found = list(dict.fromkeys(source for step in now for source in as_sources(step)))
    if found and seen.issuperset(found):
        return Notes(relevant=[], next=Answer(answer=own.hypothesis or "Nothing new."))
    calls = [Action.model_validate(step["call"]) for step in now]
    errors = [f"{c} failed: {s['result']}" for c, s in zip(calls, now, strict=True) if not s["ok"]]
    shown = "\n\n".join([*(source for source in found if source not in seen), *errors])
    shown = shown or f"Nothing came of {', '.join(map(str, calls))}."
    task = f"Your subtopic: {own.title}"
    task += f"\nYour hypothesis so far: {own.hypothesis}" if own.hypothesis else ""
    asked = reworded(question, f"{shown}\n\n{task}", READ, question.reply)
    results = (m for m in run.messages if m.type == "tool" and m.tool_call_id in own.results)
    if any(not isinstance(result.content, str) for result in results):  # it may hold an image
        asked = reworded(question, task, READ, question.reply).but(thread="whole")
    notes: Notes = await ask(asked)
    if isinstance(notes.next, KeepLooking):
        notes.next.queries = not_made(notes.next.queries, run)
    return notes


def as_sources(step: Step) -> list[str]:
    """Word for word, so that what middleware changes in the result changes in the quote too."""
    if not step["ok"] or not (call := step["call"]):
        return []
    result = step["result"] or ""
    sources = [str(source) for source in sources_in(result, call["name"])]
    return sources if all(each in result for each in sources) else [f"[{call['name']}] {result}"]


async def writer(question: Question, ask: Ask, state: Research, run: Run) -> report.Draft:
    """It lists claims, and code lays them out. It cannot correct a false one, so that goes."""
    if not state.findings:
        return report.Draft(answer="I cannot answer this.")
    was = state.draft.answer if state.draft else ""
    criticism = f'\nYour answer "{was}" was criticized: {state.criticism}\n' if was else ""
    shown = f"{findings(state)}\n{criticism}\nThe question: {run.question}"
    draft: Draft = await ask(reworded(question, shown, WRITE, Draft))

    def holds(report_text: str, answer: str = " ") -> bool:
        return not state.checked(report.Draft(report=report_text, answer=answer)).problems

    count = len(draft.claims) + len(draft.conflicts)
    draft.claims = [c for c in draft.claims if holds(claim_line(c.text, c.sources))]
    draft.conflicts = [c for c in draft.conflicts if holds(claim_line(c.text, c.sources))]
    if dropped := count - len(draft.claims) - len(draft.conflicts):
        run.note(f"Dropped {dropped} claim(s) that the cited sources do not bear out.")
    if not draft.claims and not contains(findings(state), draft.answer):
        return report.Draft(report=claim_line(draft.answer, []), answer=draft.answer)
    if draft.claims and not holds(report.Draft(**draft.model_dump()).report, draft.answer):
        run.note("The answer has a figure that is in no source, so the checked claims replace it.")
        draft.answer = " ".join(claim.text for claim in draft.claims)
    # Its claims often leave out a fact that was found, so the reader gets the quotes too.
    laid_out = report.Draft(**draft.model_dump())
    return laid_out.model_copy(update={"report": f"{laid_out.report}\n\n{state.evidence()}"})


async def critic(question: Question, ask: Ask, state: Research, run: Run) -> pattern.Critique:
    """It rejects many a right answer, so it judges only once, and the report says what it said."""
    assert state.draft
    if state.criticism:
        state.failures.append(f"{state.labels['not reviewed']}: {state.criticism}")
        return pattern.Critique(ok=True)
    shown = f"{findings(state)}\n\nThe question: {run.question}\nDraft answer: {state.draft.answer}"
    verdict = await ask(reworded(question, shown, CRITIQUE, Critique))
    return pattern.Critique(ok=verdict.correct, why=verdict.why)


COACHES = {
    "planner": may_decline(planner),
    "researcher": researcher,
    "writer": writer,
    "critic": critic,
}
