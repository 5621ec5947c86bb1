from pathlib import Path

from benchmarks import code_growth
from benchmarks.jobs import batch
from benchmarks.jobs.__main__ import table
from benchmarks.jobs.job import recording_of, run

PAGE = (Path(__file__).parents[2] / "docs/archetypes/code_act.md").read_text("utf-8")


def replay(job, name, agent):
    return run(job, agent, recording_of(name, agent), job.seed)


def test_the_replays_give_the_published_tables():
    rows = {agent: replay(batch.JOB, "batch", agent) for agent in ("code_act", "react")}
    larger = replay(batch.TEN_TIMES, "batch_1200", "code_act")

    assert table(rows) in PAGE
    assert rows["code_act"]["Tokens"] <= rows["react"]["Tokens"] / 4
    assert (larger["Right reminders"], larger["Wrong or repeated"]) == ("203 of 203", 0)
    assert larger["Total right"] and larger["Bounce told"]
    assert f"{larger['Model calls']} calls and {larger['Tokens']:,} tokens" in PAGE


def test_a_wrong_sum_a_second_reminder_and_a_silent_answer_all_count():
    books = batch.Books(1, 120)
    _, send = books.tools()
    (email, late), *_ = (each for each in books.late.items() if each[0] != books.bounces)
    right = {"invoice_ids": [each.row["id"] for each in late], "to": email.upper()}
    owed = float(sum(each.amount for each in late))
    for amount in (owed, owed, owed + 0.01):
        send.invoke(right | {"amount_due": amount})

    assert [*books.score("All 1,000.00 are sent.").values()] == ["1 of 22", 2, False, False]


def test_a_thread_grows_in_step_with_its_calls():
    replies = code_growth.written_replies()
    small, large = (code_growth.cost(replies, size) for size in (150, 600))
    assert small["Stored, MB"] < large["Stored, MB"] <= 4.2 * small["Stored, MB"]
