import asyncio
import io
import json
import logging
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

import pytest
from langchain_core.tools import ToolException

from archetypes import reflex
from archetypes.cli.main import main
from shared_tools.mcp import MCPServers

SERVER = str(Path(__file__).with_name("mcp_server.py"))


def local(pid_file, **env):
    return {"command": sys.executable, "args": [SERVER, str(pid_file)], "env": env}


def assert_ended(pid_file):
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)


@pytest.fixture
def remote_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, SERVER, "http", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp?key=S3CR3T"
            process.kill()


def test_a_local_and_a_remote_server(tmp_path, remote_url, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HELLO", "Привет")
    config = {
        "a": local(tmp_path / "pid", GREETING="${HELLO}${UNSET:-!}", PORT=1),
        "b": {"type": "http", "url": remote_url},
        "off": {"command": "no-such-command", "disabled": True},
    }
    with MCPServers({"mcpServers": config}) as servers:
        tools = {tool.name: tool for tool in servers.tools()}
        assert {name: tools[name].metadata["effect"] for name in tools if name[0] == "a"} == {
            "a_read_notes": "read",
            "a_notes_add": "write",
            "a_crash": "irreversible",
            "a_process_id": "irreversible",
            "a_shop_______": "irreversible",
            "a_shop________2": "irreversible",
        }
        assert tools["a_shop________2"].invoke({}) == "убрать"
        # One session serves sync calls, and async ones from any loop.
        tools["a_notes_add"].invoke({"text": "раз"})
        asyncio.run(tools["a_notes_add"].ainvoke({"text": "два"}))
        tools["b_notes_add"].invoke({"text": "far"})
        assert tools["b_read_notes"].invoke({}) == " far"
        with pytest.raises(ToolException, match="the note is empty"):
            tools["a_notes_add"].invoke({"text": ""})

        rules = [reflex.Rule("read", "a_read_notes"), reflex.Rule("crash", "a_crash")]
        agent = reflex.build(None, servers.tools(), rules=rules)
        asked = {"messages": [("user", "read")]}
        for out in (agent.invoke(asked), asyncio.run(agent.ainvoke(asked))):
            assert out["messages"][-1].text == "Привет! раз два"

        steps = agent.invoke({"messages": [("user", "crash")]})["steps"]
        assert [step["problem"] for step in steps if step["kind"] == "tool"] == ["outcome unknown"]
        assert tools["a_read_notes"].invoke({}) == "Привет!"  # from a new process
    with pytest.raises(ToolException, match="closed"):
        tools["b_read_notes"].invoke({})
    assert "S3CR3T" not in caplog.text


@contextmanager
def serving(kind, listener):
    command = [sys.executable, SERVER, kind, str(listener.fileno())]
    with listener, subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.mark.parametrize(("kind", "path"), [("http", "mcp"), ("sse", "sse")])
def test_a_remote_server_that_was_down_is_reached_again(kind, path):
    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    with serving(kind, listener):
        url = f"http://127.0.0.1:{address[1]}/{path}"
        servers = MCPServers({"mcpServers": {"a": {"type": kind, "url": url}}})
    with servers:
        read, add, crash = servers.tools()[:3]
        with socket.socket() as held, pytest.raises(ToolException, match="Nothing was sent"):
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind(address)
            add.invoke({"text": "lost"})
        with serving(kind, socket.create_server(address)):
            add.invoke({"text": "once"})
            assert read.invoke({}) == " once"
        with serving(kind, socket.create_server(address)):  # and restarted between two calls
            assert add.invoke({"text": "again"}) == "added"
            with pytest.raises(TimeoutError, match="outcome unknown"):
                crash.invoke({})


def test_a_local_server_that_ended_is_started_once_for_parallel_calls(tmp_path):
    with MCPServers({"mcpServers": {"a": local(tmp_path / "pid")}}) as servers:
        process_id = servers.tools()[3]
        os.kill(first := int(process_id.invoke({})), signal.SIGKILL)
        [second] = set(process_id.batch([{}] * 4))
        assert int(second) != first and process_id.invoke({}) == second
    assert_ended(tmp_path / "pid")


def test_the_command_ends_even_a_server_that_lingers(tmp_path):
    config = {"mcpServers": {"notes": local(tmp_path / "pid", GREETING="Привет", LINGER="1")}}
    (tmp_path / "mcp.json").write_text(json.dumps(config), encoding="utf-8-sig")
    (tmp_path / "rules.yaml").write_text("- when: read\n  tool: read_notes\n")
    flags = ["--mcp", "mcp.json", "--tools", "read_notes", "--rules", "rules.yaml", "--json"]
    command = [sys.executable, "-m", "archetypes", "run", "reflex", "read", *flags]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    assert json.loads(done.stdout)["answer"] == "Привет"
    assert_ended(tmp_path / "pid")


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({"command": "no-such-command"}, "No such file or directory: no-such-command"),
        ({"command": sys.executable, "args": ["-c", ""]}, "cannot connect to MCP server 'a'"),
        ({"command": "x", "args": "S3CR3T"}, "'a': args: Input should be a valid list"),
        ({"command": "x", "env": {"KEY": "${UNSET}"}}, "'a': UNSET is not set"),
        ({"url": "example.invalid/S3CR3T"}, "url must be a URL"),
        ("S3CR3T", 'needs a "command" or a "url"'),
        ({"disabled": True}, "no server"),
    ],
)
def test_a_bad_server_gets_one_line(server, message, tmp_path, capfd):
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"a": server}}))
    assert main(["tools", "--mcp", str(tmp_path / "mcp.json")]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line and "S3CR3T" not in line


def test_a_failed_start_ends_the_other_servers_and_hides_the_url(tmp_path, dead_url):
    silent = f"echo $$ > {tmp_path}/pid; exec cat 3>&1 > /dev/null"
    config = {"a": {"command": "sh", "args": ["-c", silent]}, "b": {"url": f"{dead_url}/S3CR3T"}}
    with pytest.raises(ValueError, match="cannot connect to MCP server 'b'") as raised:
        MCPServers({"mcpServers": config})
    assert "S3CR3T" not in str(raised.value)
    assert_ended(tmp_path / "pid")


@pytest.mark.parametrize(("text", "message"), [("{,}", "not JSON"), ("[]", "looks like")])
def test_a_bad_file(text, message, tmp_path):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        MCPServers(tmp_path / "mcp.json")


def test_a_missing_extra_prints_its_install_line(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "shared_tools.mcp")
    monkeypatch.setitem(sys.modules, "mcp.types", None)
    assert main(["run", "react", "?", "--mcp", "mcp.json"]) == 2
    assert 'pip install ".[mcp]"' in capsys.readouterr().err


def test_a_local_server_starts_when_stderr_is_no_file(tmp_path):
    config = {"mcpServers": {"a": local(tmp_path / "pid")}}
    with redirect_stderr(io.StringIO()), MCPServers(config) as servers:
        assert "read_notes" in [tool.name for tool in servers.tools()]
