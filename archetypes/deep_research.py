"""Deep research: split the question, research the parts in parallel, and write a cited report.

    plan ──▶ research ⇄ search ──all done──▶ find gaps ──none──▶ write ⇄ critique
                 ▲──────────new subtopics────────┘

Each subtopic has a researcher, who reads only its own results, keeps the passages that matter,
revises its hypothesis, and asks for more. The researchers advance in rounds, so that they share
one budget and never make the same query twice.

Nothing is taken on the model's word: a finding is a quote that code has located in a retrieved
source, and a citation that does not check is dropped with its claim.
"""

from typing import Literal, Unpack

from pydantic import BaseModel, Field

from archetypes.kit import (
    Action,
    Agent,
    AgentGraph,
    Answer,
    Brief,
    Decision,
    Model,
    ModelError,
    NoUsableReply,
    Options,
    Role,
    Run,
    Scratch,
    Tools,
    at_least,
)
from archetypes.parts.citations import (
    Claim,
    as_text,
    checked,
    cited,
    markdown,
    without_citations,
)
from archetypes.parts.evidence import (
    Source,
    contains,
    find_passage,
    has_figures,
    merge_sources,
    sources_in,
)

__all__ = ["build"]

ROLES = {name: Role() for name in ("planner", "researcher", "writer", "critic")}

MAX_QUERIES = 2  # for one researcher in one round
CALLS_TO_FINISH = 2  # model calls kept back to write and critique


class Subtopic(Decision):
    title: Brief = Field(description="a short question")
    queries: list[Action] = Field(min_length=1, json_schema_extra={"maxItems": MAX_QUERIES})


class Plan(Decision):
    subtopics: list[Subtopic] = Field(min_length=1)


class Excerpt(Decision):
    quote: str = Field(description="a sentence, copied exactly")
    reliable: bool = True


class KeepLooking(Decision):
    hypothesis: Brief = Field(description="your best guess, in a few words")
    queries: list[Action] = Field(min_length=1, json_schema_extra={"maxItems": MAX_QUERIES})


class Notes(Decision):
    relevant: list[Excerpt]
    next: Answer | KeepLooking

    def __str__(self) -> str:
        return f"{len(self.relevant)} relevant passage(s); {self.next}"


class Gaps(Decision):
    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    next: Answer | Plan


class Draft(Decision):
    claims: list[Claim]
    conflicts: list[Claim] = []
    answer: str = Field(description="the final answer", min_length=1)


class Critique(Decision):
    why: Brief = Field(description="one short sentence")
    correct: bool


class Finding(BaseModel):
    source: str
    passage: str
    reliable: bool


class Researcher(BaseModel):
    title: str
    queries: list[Action]  # none left means done
    hypothesis: str = ""
    has_read: list[str] = []
    findings: list[Finding] = []
    rounds: int = 0


class State(Scratch):
    question: str = ""
    researchers: list[Researcher] = []
    sources: dict[str, str] = {}
    asked: list[Action] = []
    failures: list[str] = []
    gap_rounds: int = 0
    draft: Draft | None = None
    criticism: str = ""
    revisions: int = 0

    @property
    def findings(self) -> list[Finding]:
        return [finding for researcher in self.researchers for finding in researcher.findings]

    def evidence(self) -> str:
        doubt = {True: "", False: " (unreliable source)"}
        lines = (f"[{f.source}] {f.passage}{doubt[f.reliable]}" for f in self.findings)
        return "\n".join(dict.fromkeys(lines))

    def partial_answer(self) -> str:
        return self.draft.answer if self.draft else self.evidence()

    def outputs(self) -> dict[str, str]:
        """The report is kept current, so that a turn that is stopped still has one."""
        return {"report": report(self) if self.researchers else ""}


PLAN = """\
Do not answer yet. Give one subtopic for each thing that this asks about, with the tool call that \
researches it. Add no background. One or two are usually enough, and {most} is the most."""

READ = """\
{sources}

Your subtopic: {title}{hypothesis}
Quote the sentences above that help to answer it, and both sides where sources disagree. A source \
is not reliable if it is hearsay, opinion or out of date. Answer the subtopic if they settle it; \
if not, give new tool calls."""

FIND_GAPS = """\
Findings so far:
{evidence}

The question: {question}
If the findings settle it, answer. If not, give a new subtopic for what is missing, using the \
names found so far."""

UNSUPPORTED = """\
Findings so far:
{evidence}

No finding says "{answer}". Give one subtopic that looks for that fact, using the names found."""

WRITE = """\
Findings so far:
{evidence}
{criticism}
The question: {question}
From these findings alone, state the claims that answer it, each with its sources. List \
a conflict only where sources disagree on the same fact: give both sides, and trust the \
reliable one."""

CRITIQUE = """\
Findings so far:
{evidence}

The question: {question}
Draft answer: {answer}
Does it answer the question, and do the findings support it?"""


async def plan(state: State, run: Run, *, max_subtopics: int) -> Literal["research"]:
    """Splits the question into subtopics, each with a researcher and its first queries."""
    if run.tools:
        prompt = PLAN.format(most=max_subtopics)
        new = await run.ask("planner", prompt, reply=Plan, shape_last=True, thread="dialogue")
        state.question = run.question
        assign(state, run, new.subtopics[:max_subtopics])
    return "research"


def assign(state: State, run: Run, subtopics: list[Subtopic]) -> None:
    titles = [without_citations(subtopic.title, state.sources) for subtopic in subtopics]
    for title, subtopic in zip(titles, subtopics, strict=True):
        state.researchers.append(Researcher(title=title, queries=subtopic.queries))
    run.note(plan=titles)


async def research(state: State, run: Run) -> Literal["search", "find_gaps"]:
    """Starts a round: every open researcher's queries, less those that anyone has made before."""
    calls: list[Action] = []
    room = run.tool_calls_left
    readers = run.model_calls_left - CALLS_TO_FINISH
    for researcher in state.researchers:
        new = [q for q in researcher.queries[:MAX_QUERIES] if q not in [*state.asked, *calls]]
        # The first round goes ahead whatever the budget: with nothing read, there is no report.
        if new and (state.asked or calls) and (readers <= 0 or len(calls) + len(new) > room):
            state.failures.append(f"{researcher.title}: not finished within the limits")
            new = []
        researcher.queries = [q for n, q in enumerate(new) if q not in new[:n]]
        calls += researcher.queries
        readers -= bool(new)
    if not calls:
        return "find_gaps"
    state.asked += calls
    run.call(calls)
    return "search"


async def read(state: State, run: Run, *, max_rounds: int) -> Literal["research"]:
    """Each researcher reads its own new sources, all at the same time."""
    results, readings = iter(run.results), []
    for researcher in (r for r in state.researchers if r.queries):
        found: list[Source] = []
        errors = []
        for query, result in zip(researcher.queries, results, strict=False):
            if result["ok"]:
                found += sources_in(result["result"] or "", fallback_id=query.tool)
            else:
                errors.append(f"{query} failed: {result['result']}")
        state.failures += [f"{researcher.title}: {error}" for error in errors]
        new = [s for s in merge_sources(state.sources, found) if s.id not in researcher.has_read]
        researcher.has_read += [source.id for source in new]
        researcher.rounds += 1
        if found and not new:
            researcher.queries = []
        else:
            readings.append(take_notes(state, run, researcher, new, errors, max_rounds))
    failures = [failure for failure in await run.together(readings) if failure]
    if failures and len(failures) == len(readings) and not state.findings:
        raise failures[0]
    return "research"


async def take_notes(
    state: State,
    run: Run,
    researcher: Researcher,
    sources: list[Source],
    errors: list[str],
    max_rounds: int,
) -> Exception | None:
    """One researcher's round. Its failure is returned, so that the others can go on."""
    so_far = f"\nYour hypothesis so far: {researcher.hypothesis}" if researcher.hypothesis else ""
    tried = ", ".join(map(str, researcher.queries))
    shown = "\n\n".join([*map(str, sources), *errors]) or f"Nothing came of {tried}."
    prompt = READ.format(sources=shown, title=researcher.title, hypothesis=so_far)
    researcher.queries = []
    try:
        notes = await run.ask("researcher", prompt, reply=Notes, shape_last=True, thread="dialogue")
    except (ModelError, NoUsableReply) as failure:
        state.failures.append(f"{researcher.title}: the researcher failed: {failure}")
        return failure
    for excerpt in notes.relevant:
        located = ((s.id, find_passage(excerpt.quote, s.text)) for s in sources)
        source, passage = next(((i, p) for i, p in located if p), ("", None))
        if passage and all(passage != known.passage for known in researcher.findings):
            researcher.findings.append(
                Finding(source=source, passage=passage, reliable=excerpt.reliable)
            )
    if isinstance(notes.next, KeepLooking) and researcher.rounds < max_rounds:
        researcher.hypothesis, researcher.queries = notes.next.hypothesis, notes.next.queries
    return None


async def find_gaps(
    state: State, run: Run, *, max_subtopics: int, max_gap_rounds: int
) -> Literal["research", "write", "finish"]:
    """Looks over all the findings, and adds subtopics for what is still missing."""
    if not state.findings:
        reason = "no source gave evidence"
        return run.end(f"I cannot answer this: {reason}.", "unanswered", reason)
    if state.gap_rounds >= max_gap_rounds or run.model_calls_left <= CALLS_TO_FINISH + 2:
        return "write"
    state.gap_rounds += 1
    prompt = FIND_GAPS.format(evidence=state.evidence(), question=state.question)
    gaps = (await run.ask("planner", prompt, reply=Gaps, shape_last=True, thread="dialogue")).next
    if isinstance(gaps, Answer) and not has_figures(state.evidence() + state.question, gaps.answer):
        prompt = UNSUPPORTED.format(evidence=state.evidence(), answer=gaps.answer)
        gaps = Plan(
            subtopics=[
                await run.ask("planner", prompt, reply=Subtopic, shape_last=True, thread="dialogue")
            ]
        )
    proposed = gaps.subtopics if isinstance(gaps, Plan) else []
    new = [s for s in proposed if any(query not in state.asked for query in s.queries)]
    if not new:
        return "write"
    assign(state, run, new[:max_subtopics])
    return "research"


async def write(state: State, run: Run) -> Literal["critique"]:
    """Drafts the claims. Code drops any that its cited sources do not bear out."""
    prompt = WRITE.format(
        evidence=state.evidence(), criticism=state.criticism, question=state.question
    )
    draft = await run.ask("writer", prompt, reply=Draft, shape_last=True, thread="dialogue")
    claims = checked(draft.claims, state.sources, state.question)
    conflicts = checked(draft.conflicts, state.sources, state.question)
    if dropped := len(draft.claims) + len(draft.conflicts) - len(claims) - len(conflicts):
        run.note(f"Dropped {dropped} claim(s) that the cited sources do not bear out.")
    answer = without_citations(draft.answer, state.sources) or "See the report."
    state.draft = Draft(claims=claims, conflicts=conflicts, answer=answer)
    return "critique"


async def critique(state: State, run: Run, *, max_revisions: int) -> Literal["write", "finish"]:
    """Holds the draft against the findings, and may send it back."""
    assert state.draft
    if state.revisions < max_revisions and run.model_calls_left > 0:
        prompt = CRITIQUE.format(
            evidence=state.evidence(), question=state.question, answer=state.draft.answer
        )
        verdict = await run.ask(
            "critic", prompt, reply=Critique, shape_last=True, thread="dialogue"
        )
        if not verdict.correct:
            state.revisions += 1
            state.criticism = (
                f'\nYour answer "{state.draft.answer}" was criticized: {verdict.why}\n'
            )
            return "write"
    if not has_figures(" ".join([state.question, *state.sources.values()]), state.draft.answer):
        run.note("The answer has a figure that is in no source, so the checked claims replace it.")
        state.draft.answer = " ".join(claim.text for claim in state.draft.claims)
    if not state.draft.claims and not contains(state.evidence(), state.draft.answer):
        state.draft, reason = None, "the sources do not bear out an answer"
        return run.end(f"I cannot answer this: {reason}.", "unanswered", reason)
    return run.end(state.draft.answer)


def report(state: State) -> str:
    draft = state.draft or Draft(claims=[], answer="There is no full answer.")
    doubt = {True: "", False: " (judged unreliable)"}
    sections = {
        "Summary": [cited(claim.text, claim.sources) for claim in draft.claims],
        "Conflicts": [cited(claim.text, claim.sources) for claim in draft.conflicts],
    }
    for researcher in state.researchers:
        sections.setdefault(f"Evidence: {researcher.title}", []).extend(
            cited(f'"{f.passage}"', [f.source]) + doubt[f.reliable] for f in researcher.findings
        )
    empty = [f"{r.title}: nothing was found" for r in state.researchers if not r.findings]
    sections["What is missing"] = [as_text(line) for line in [*state.failures, *empty]]
    used = [f.source for f in state.findings]
    used += [source for claim in draft.claims + draft.conflicts for source in claim.sources]
    sections["Sources"] = [cited("", [source]).strip() for source in dict.fromkeys(used)]
    return markdown(state.question, draft.answer, sections)


def build(
    model: Model,
    tools: Tools = None,
    *,
    max_subtopics: int = 4,
    max_rounds: int = 2,
    max_gap_rounds: int = 1,
    max_revisions: int = 1,
    **options: Unpack[Options],
) -> Agent:
    """Builds a deep-research agent. It takes the arguments of `create_agent`, `limits`, and these.

    The result has one more key, `report`, in Markdown.

    Args:
        max_subtopics: How many subtopics the plan, or one search for gaps, may add.
        max_rounds: How often each researcher may search and read.
        max_gap_rounds: How often findings may lead to new subtopics.
        max_revisions: How often the critique may send the report back.
    """
    at_least(1, max_subtopics=max_subtopics, max_rounds=max_rounds)
    at_least(0, max_gap_rounds=max_gap_rounds, max_revisions=max_revisions)
    graph = AgentGraph("deep_research", model, tools, options, roles=ROLES, state=State)
    graph.add_node(plan, to="research", max_subtopics=max_subtopics)
    graph.add_node(research, to=["search", "find_gaps"])
    graph.add_tools("search", to="read", return_direct=False)
    graph.add_node(read, to="research", max_rounds=max_rounds)
    graph.add_node(
        find_gaps,
        to=["research", "write", "finish"],
        max_subtopics=max_subtopics,
        max_gap_rounds=max_gap_rounds,
    )
    graph.add_node(write, to="critique")
    graph.add_node(critique, to=["write", "finish"], max_revisions=max_revisions)
    return graph.compile()
