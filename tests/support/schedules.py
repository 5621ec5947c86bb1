"""Plays a seeded schedule of approvals, duplicates and kills to an agent that makes two writes.

Each message to the agent is handled by a new process, as it would be behind a queue.
"""

import asyncio
import json
import multiprocessing
import random
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from archetypes import reflex, registry
from archetypes.models import ScriptedModel
from tests.support.agents import QUESTION, thread
from tests.support.doomed import PRELOADED, die, saver_at

PAYEES = ("a", "b")
PLACES = ("top", "subgraph", "fallback", "tool")
MISHAPS = ("before the write", "after the write", "the model fails", 1, 2, 3, 4, 5)
MOST_MESSAGES = 16


@dataclass(frozen=True)
class Stage:
    """What stays the same throughout a schedule."""

    agent: str  # an archetype, or "create_agent"
    database: str
    folder: Path
    place: str
    is_async: bool
    durability: str | None

    @property
    def is_ours(self):
        return self.agent != "create_agent"


@dataclass(frozen=True)
class Message:
    given: object
    mishap: str | int | None = None  # a number kills the process as that many nodes have begun
    twin: str | None = None  # "first" or "second", of two copies that are handled at once


class Mishaps(BaseCallbackHandler):
    run_inline = True

    def __init__(self, stage, message):
        self.stage, self.message, self.nodes = stage, message, 0

    def on_chain_start(self, serialized, inputs, *, metadata=None, name=None, **kwargs):
        if name == (metadata or {}).get("langgraph_node"):
            if self.message.twin:
                (self.stage.folder / self.message.twin).touch()
                _wait_for(self.stage.folder / "second")
            self.nodes += 1
            if self.nodes == self.message.mishap:
                die()


def _wait_for(path):
    deadline = time.monotonic() + 5
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.005)


def _agent(stage, message, saver):
    @tool
    def pay(payee: str) -> str:
        """Pay someone."""
        if message.mishap == "before the write":
            die()
        with (stage.folder / "paid").open("a") as paid:
            paid.write(payee)
        if message.mishap == "after the write":
            die()
        time.sleep(0.1 if message.twin else 0)
        return "Paid."

    def calls_in_turn(name, field, values):
        def reply(messages):
            done = sum(each.type == "tool" for each in messages)
            if done and message.mishap == "the model fails":
                raise ValueError("the model is down")
            if done == (1 if stage.agent == "code_act" else len(values)):
                return "Done."
            made = {"id": f"{name}{done}", "name": name, "args": {field: values[done]}}
            if stage.agent == "code_act":
                code = f"for each in {values!r}:\n try: await {name}(each)\n except Exception: pass"
                made |= {"name": "run_python", "args": {"code": code}}
            return AIMessage("", tool_calls=[made])

        return ScriptedModel(replies=[reply] * 9)

    pay.metadata = {"effect": "irreversible"}
    build = registry.get(stage.agent).build if stage.is_ours else create_agent
    asks = {"middleware": [HumanInTheLoopMiddleware({"pay": True})]}
    asks = {"approve_writes": True} if stage.is_ours else asks
    payer = calls_in_turn("pay", "payee", PAYEES)
    if stage.place == "top":
        return build(payer, [pay], checkpointer=saver, **asks)
    if stage.place == "fallback" and stage.is_ours:
        return reflex.build(fallback=build(payer, [pay]), checkpointer=saver, **asks)
    inner = build(payer, [pay], name="clerk", **asks)
    if stage.place != "tool":
        parent = StateGraph(MessagesState).add_node("clerk", inner).add_edge(START, "clerk")
        return parent.compile(checkpointer=saver)

    @tool
    def clerk(request: str) -> str:
        """Hand the job on."""
        return inner.invoke({"messages": [("user", request)]})["messages"][-1].text

    boss = calls_in_turn("clerk", "request", ["Pay both."])
    return build(boss, [inner if stage.is_ours else clerk], checkpointer=saver)


def _handle(stage, message, reply_to):
    config = thread(stage.folder.name) | {"callbacks": [Mishaps(stage, message)]}

    async def handle():
        kind = AsyncPostgresSaver if "://" in stage.database else AsyncSqliteSaver
        async with kind.from_conn_string(stage.database) as saver:
            agent = _agent(stage, message, saver)
            return await agent.ainvoke(message.given, config, durability=stage.durability)

    try:
        if stage.is_async:
            out = asyncio.run(handle())
        else:
            with saver_at(stage.database) as saver:
                agent = _agent(stage, message, saver)
                out = agent.invoke(message.given, config, durability=stage.durability)
    except Exception as error:
        reply = None if "the model is down" in str(error) else {"error": repr(error)}
        if "may be a late copy" in str(error):
            reply = {"refused": str(error)}
    else:
        pauses = out.get("__interrupt__", ())
        questions = [{"id": each.id, **each.value["action_requests"][0]} for each in pauses]
        reply = {"questions": questions, "last": out["messages"][-1].text}
    finally:
        if message.twin:
            (stage.folder / message.twin).touch()
    reply_to.write_text(json.dumps(reply))


def _send(stage, message, twice=False):
    """The reply, or None if there was none. Of two, the client takes the one that got further."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    copies = [replace(message, twin=each) for each in ("first", "second")] if twice else [message]
    files = [stage.folder / f"reply-{number}" for number in range(len(copies))]
    for stale in [*files, stage.folder / "first", stage.folder / "second"]:
        stale.unlink(missing_ok=True)
    processes = []
    for copy, file in zip(copies, files, strict=True):
        processes.append(context.Process(target=_handle, args=(stage, copy, file)))
        processes[-1].start()
    for process in processes:
        process.join()
    replies = [json.loads(file.read_text()) if file.exists() else None for file in files]
    is_unsure = twice or "refused" in (replies[0] or ())
    if is_unsure and not any("error" in reply for reply in replies):
        return _send(stage, Message(None))  # which tells how things stand
    return next((reply for reply in replies if reply and "error" in reply), replies[0])


def play(seed, database, folder, agent="react"):
    """What went wrong, and the schedule's story. Nothing has if the first is None."""
    dice = random.Random(seed)
    folder.mkdir(parents=True)
    (folder / "paid").touch()
    with saver_at(database):  # which makes the tables
        pass
    place, is_async = PLACES[seed % len(PLACES)], dice.random() < 0.5
    stage = Stage(agent, database, folder, place, is_async, dice.choice([None, "sync"]))
    verdicts = {payee: dice.choice(["approve"] * 3 + ["reject"]) for payee in PAYEES}
    story, allowed, doubted, sent = [stage], set(), set(), []
    message, reply = None, _send(stage, Message(QUESTION))
    for number in range(MOST_MESSAGES):
        if reply and ("error" in reply or not reply["questions"]):
            break
        is_calm, twice = number > MOST_MESSAGES / 2, False
        if reply is None:  # the client tries again, or just asks the thread to go on
            given = dice.choice([None, message.given])
        elif sent and not is_calm and dice.random() < 0.3:
            given = dice.choice(sent)  # an old decision arrives late; an approval, bare too
        else:
            [question] = reply["questions"]
            payee, is_doubt = question["args"]["payee"], "may have" in question["description"]
            doubted |= {payee} if is_doubt else set()
            key = question["id"] if is_doubt else payee
            verdict = verdicts.setdefault(key, dice.choice(["approve", "reject"]))
            allowed |= {(payee, key)} if verdict == "approve" else set()
            answer = {"decisions": [{"type": verdict}]}
            forms = [Command(resume={question["id"]: answer}), Command(resume=answer)]
            given, twice = forms[0] if is_calm else dice.choice(forms), dice.random() < 0.3
            sent += forms if verdict == "approve" else forms[:1]
        is_struck = not (is_calm or twice) and dice.random() < 0.5
        message = Message(given, dice.choice(MISHAPS) if is_struck else None)
        reply = _send(stage, message, twice)
        story.append((message, "twice" * twice, reply, (folder / "paid").read_text()))
    return _fault(Counter((folder / "paid").read_text()), allowed, doubted, reply), story


def _fault(paid, allowed, doubted, last_reply):
    approvals = Counter(payee for payee, _ in allowed)
    if any(not approvals[payee] for payee in paid):
        return "a write ran with no approval"
    if paid - approvals:
        return "a write ran twice on one approval"
    if last_reply != {"questions": [], "last": "Done."}:
        return "the turn did not reach its end"
    if approvals.keys() - paid.keys() - doubted:
        return "an approved write was lost"
    return None
