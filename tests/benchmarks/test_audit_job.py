from dataclasses import replace
from pathlib import Path
from random import Random

from langchain_core.messages import AIMessage

from benchmarks.jobs import audit
from benchmarks.jobs.__main__ import table
from benchmarks.jobs.job import recording_of, run

PAGE = Path(__file__).parents[2] / "docs/archetypes/self_ask.md"


def test_the_replay_gives_the_published_table_and_a_chain_that_can_be_followed():
    outcomes = []

    def play(build, seed):
        outcomes.append(audit.play(build, seed))
        return outcomes[-1]

    job = replace(audit.JOB, play=play)
    rows = {a: run(job, a, recording_of("audit", a), job.seed) for a in ("self_ask", "react")}
    assert table(rows) in PAGE.read_text("utf-8")
    assert rows["self_ask"]["Right"] == "5 of 5"
    assert rows["self_ask"]["Tokens"] <= 1.5 * rows["react"]["Tokens"]

    first, second = outcomes[0].turns
    assert {link["turn"] for link in second["chain"]} == {1, 2}
    for turn in (first, second):
        facts = {link["id"]: link for link in turn["chain"] if link["answer"] is not None}
        results = {m.tool_call_id: m.text for m in turn["messages"] if m.type == "tool"}
        for fact in facts.values():
            if fact["support"] == "derived":
                assert set() < set(fact["derived_from"]) <= facts.keys()
            else:
                assert fact["support"] == "quoted"
                assert all(p in results[fact["call"]["id"]] for p in fact["passage"].split(" … "))


def test_a_wrong_figure_or_supplier_loses_its_point():
    case = audit.make_case(Random(1), "Velde", "Norda", "Brun")
    (total, days), (penalty, deadline) = case.figures

    def right(*answers):
        turns = [{"messages": [AIMessage(text)], "usage": {"tool_calls": 0}} for text in answers]
        return audit.score(case, turns)["Right"]

    assert right(f"Norda, €{total:,}, {days} days", f"{penalty} by {deadline:%d %B %Y}") == "5 of 5"
    assert right(f"Brun, {total + 1}, {days + 1} days", f"{penalty} by 2024-01-01") == "1 of 5"
