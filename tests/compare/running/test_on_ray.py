"""On a cluster of its own: loopback only, with no dashboard, statistics or metadata probes."""

import os
import signal
import socket
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest

from archetypes.compare.common.settings import checked
from archetypes.compare.running.arena import Arena
from archetypes.compare.running.on_ray import _Worker, connected
from archetypes.compare.running.simulated_user import DONE
from archetypes.errors import InputError
from archetypes.hybrids import Router
from tests.support.agents import make_tool
from tests.support.comparing import TOOLS, cancel, clerk, column, fresh_shop

needs_ray = pytest.mark.skipif(find_spec("ray") is None, reason='needs the extra "ray"')
NOTING_ITS_PROCESS = """
import os, pathlib
inner = lookup.func

def noting(topic):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    return inner(topic)

lookup.func = noting
"""


def without_times(comparison):
    rows = [row | {"seconds": None} for row in comparison.rows()]
    return sorted(rows, key=lambda row: (row["task_id"], row["agent"], row["repeat"]))


@needs_ray
def test_the_results_match_also_when_a_worker_is_killed(run, server):
    Path("kit.py").write_text(TOOLS + NOTING_ITS_PROCESS)
    settings = {"agents": "react,create_agent", "tools": "kit:lookup", "repeats": 2}
    here = run(out="here", prices="1,4", **settings)
    suite = run(out="suite here", tasks=None, agents="reflex", limit=8)
    Path(f"{os.getpid()}.pid").unlink()
    answer, killed = server.brain, []

    def kill_the_first_worker_to_call_the_tool(request):
        if not killed and (noted := list(Path().glob("*.pid"))):
            killed.append(int(noted[0].stem))
            os.kill(killed[0], signal.SIGKILL)
        return answer(request)

    server.brain = kill_the_first_worker_to_call_the_tool
    with connected("local", num_cpus=1) as ray:
        there = run(ray="auto", concurrency=3, prices="1,4", **settings)
        suite_there = run(ray="auto", out="suite there", tasks=None, agents="reflex", limit=8)
        live = run(ray="auto", out="live", agents="react", world=lambda: [make_tool("write")[0]])
        Router(["react"], [0], {}).save("router.json")
        hybrids = [{"cascade": ["reflex", "react"]}, {"route": ["react"], "router": "router.json"}]
        server.script = ["Velm"] * 4
        mixed = run(ray="auto", out="mixed", agents=hybrids, prices="1,4")
        server.script = ["cancel 1", clerk, clerk, DONE]
        tasks = [{"user": "Wants to cancel.", "expected_calls": cancel("1")}]
        [talked] = run(
            ray="auto", out="talk", tasks=tasks, agents="react", world=fresh_shop
        ).results()
        numbers = count()
        server.brain = lambda request: f"reply {next(numbers)}"
        taped = {"agents": "react,create_agent", "repeats": 2, "recording": "calls.jsonl"}
        recorded = run(ray="auto", out="recorded", concurrency=3, **taped)
        taped |= {"offline": True, "base_url": None}
        replayed = run(ray="auto", out="replayed", **taped)
        with pytest.raises(InputError, match="module:attr"):
            run(ray="auto", model=server.model(), base_url=None, out="object")
        [node] = ray.nodes()
        assert node["NodeManagerAddress"] == "127.0.0.1"
        assert not list(
            Path(ray._private.worker._global_node.get_logs_dir_path()).glob("dashboard.*")
        )
    assert without_times(there) == without_times(here)
    assert (
        without_times(recorded) == without_times(replayed) == without_times(run(out="o", **taped))
    )
    assert len(set(column(replayed, "answer", "react"))) == 4
    assert without_times(suite_there) == without_times(suite)
    assert column(there, "status") == ["answered"] * 8
    assert column(mixed, "status") == ["answered"] * 4 and all(column(mixed, "cost"))
    assert column(live, "score") == [1, 0]
    assert (talked["score"], talked["ending"], len(talked["user_calls"])) == (1, "user", 2)
    workers = {int(file.stem) for file in Path().glob("*.pid")}
    assert len(workers) == 2 and killed[0] in workers and os.getpid() not in workers

    # The executor is no part of a result, so either goes on from the other.
    server.requests.clear()
    run(prices="1,4", **settings)
    assert server.requests == []


@needs_ray
def test_an_address_where_nothing_listens_is_refused_at_once(run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cannot use Ray at .*refused"):
            run(ray=f"127.0.0.1:{unused.getsockname()[1]}")


def test_without_the_extra_it_gives_the_install_line(run, monkeypatch):
    monkeypatch.setattr("archetypes.extras.find_spec", lambda name: name != "ray")
    with pytest.raises(InputError, match=r'pip install "\.\[ray\]"'):
        run(ray="auto")


def test_a_worker_with_other_code_makes_no_run(users_folder):
    settings = checked({"agents": "reflex", "tools": "kit:lookup"})
    here = Arena(settings).fingerprint
    assert _Worker(settings, ".", here).problem() is None
    Path("kit.py").write_text(TOOLS + "# an older copy")
    assert "differ" in _Worker(settings, ".", here).attempt(None, "reflex")["reason"]
