"""A run that kills its own process at a chosen moment."""

import multiprocessing
import os
import signal
from contextlib import contextmanager
from pathlib import Path

from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.agents import ALL, FACT, QUESTION, build, make_tool, thread

PRELOADED = [
    *("tests.support.schedules", "openai.resources.chat", "httpcore2"),
    *(f"archetypes.{each}" for each in ALL),
]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class KillAtStep(BaseCallbackHandler):
    def __init__(self, step):
        self.step = step

    def on_chain_start(self, serialized, inputs, *, metadata=None, **kwargs):
        if (metadata or {}).get("langgraph_step") == self.step:
            die()


def agent_for(name, url, saver, effects, then=lambda: None):
    def write(topic):
        with Path(effects).open("a") as file:
            file.write(topic + "\n")
        then()
        return FACT

    model = ChatOpenAI(model="test", base_url=url, api_key="none")
    return build(name, model, [make_tool("write", write)[0]], checkpointer=saver)


@contextmanager
def saver_at(database):
    kind = PostgresSaver if "://" in database else SqliteSaver
    with kind.from_conn_string(database) as saver:
        saver.setup()
        yield saver


def exit_code_of_run(name, url, database, folder, moment):
    """Each run forks from one server process, since importing takes far longer than a run."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=_run, args=(name, url, database, folder, moment))
    process.start()
    process.join()
    return process.exitcode


def _run(name, url, database, folder, moment):
    with saver_at(database) as saver:
        then = die if moment == "in the write" else lambda: None
        agent = agent_for(name, url, saver, f"{folder}/{moment}.txt", then)
        agent.invoke(QUESTION, thread(str(moment)) | {"callbacks": [KillAtStep(moment)]})
