"""With a small model, reflection's roles get examples and shorter briefs, and nothing else."""

import pytest

from archetypes.coaching.reflection import BRIEFS
from archetypes.kit import Role
from archetypes.reflection import build
from tests.support.agents import action, ask, make_tool
from tests.support.players import reply_type

OK, NO = {"ok": True}, {"ok": False, "why": "Не то."}
DONE = {"next": {"answer": "Done."}}


def write(topic):
    return {"next": {"calls": [action("lookup", topic=topic)]}}


def run(server, script, **options):
    (change, runs), (undo, _) = (
        make_tool("write", lambda topic: f'{{"topic": "{topic}"}}', undo="undo"),
        make_tool("write", name="undo"),
    )
    server.script = [script[0], "Yes.", *script[1:]]  # the tool fits
    out = ask(build(server.model(profile={"tool_calling": False}), [change, undo], **options))
    return out, runs


def told_to_the_actor(server):
    moves = [r for r in server.requests if getattr(reply_type(r), "__name__", "") == "Move"]
    return moves[-1]["messages"][-1]["content"]


def test_each_judge_is_asked_once_with_its_brief(server):
    out, runs = run(server, [write("a"), OK, OK, DONE, OK])

    roles = [step["role"] for step in out["steps"] if step["role"]]
    assert (roles[2:], runs) == (["verifier", "checker", "actor", "critic"], ["a"])
    assert all(server.sent.count(brief) == 1 for brief in BRIEFS.values())


def test_a_users_own_prompt_stays(server):
    run(server, [write("a"), OK, OK, DONE, OK], roles={"critic": Role("Будь строг.")})
    assert "Будь строг." in server.sent


@pytest.mark.parametrize(
    ("verdicts", "made"), [([OK, OK], 'lookup({"topic": "a"})'), ([NO], "none"), ([OK, NO], "none")]
)
def test_the_actor_is_told_which_changes_stand(verdicts, made, server):
    run(server, [write("a"), *verdicts, DONE, OK])
    assert f"Changes made so far: {made}." in told_to_the_actor(server)


def test_an_actor_that_asks_for_one_refused_call_over_and_over_is_stopped(server):
    out, runs = run(server, [write("a"), NO, write("a"), NO, *[write("a")] * 9])
    assert (out["status"], runs, "same call 3 times" in out["reason"]) == ("stopped", [], True)
