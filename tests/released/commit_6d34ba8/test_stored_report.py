"""A report that commit 6d34ba8 wrote is asked about and revised."""

import sqlite3
from contextlib import closing

from langgraph.checkpoint.sqlite import SqliteSaver

from archetypes.models import ScriptedModel
from tests.released.commit_6d34ba8.agents import PAGES, agent_for
from tests.released.commit_6d34ba8.test_stored_threads import THREADS
from tests.support.agents import thread

LABEL = "deep_research/report"


def test_its_quotes_and_its_numbers_serve_the_next_turns():
    def planner(sent):
        assert "450 houses" in sent[-1].text and PAGES["rivers"] in sent[-1].text
        return {"subtopics": []}

    revised = "В Орне 50 домов [lookup-2], а не 60 [lookup-2]."
    replies = [
        {"answer": "It has 50 houses [3]."},
        *(planner, {"report": revised, "answer": "50"}, {"ok": True}),
    ]
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        (saver := SqliteSaver(connection)).setup()
        connection.executescript("\n".join(THREADS[LABEL]))
        agent = agent_for(LABEL, ScriptedModel(replies=replies), saver, [].append)
        asked, again = (agent.invoke({"messages": [m]}, thread(LABEL)) for m in ("[3]?", "Again."))

    assert [(each["number"], each["quote"]) for each in asked["citations"]] == [(3, PAGES["Орн"])]
    assert "В Орне 50 домов [1], а не 60 (unverified)." in again["report"]
    assert again["usage"]["tool_calls"] == 0
