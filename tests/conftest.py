import gc
import os
import shutil
import signal
import ssl
from functools import cache
from uuid import uuid4

import pytest
from hypothesis import settings

from tests.support.agents import brain
from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the processes that the tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # likewise under nohup
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
# Each model client would read the certificates anew, which takes longer than most tests.
ssl.create_default_context = cache(ssl.create_default_context)
gc.set_threshold(50_000)  # as the command does

# A file stays on one worker, so a slow one that started last would leave the other idle.
SLOWEST = (
    "tests/site/",
    "tests/test_docs.py",
    "tests/test_installed.py",
    "tests/models/test_embedded.py",
    "tests/compare/running/test_on_ray.py",
    "tests/engine/",
    "tests/shared_tools/test_mcp.py",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(SLOWEST))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """.ci/run provides all but the public data sets, so there any other skip is a failure."""
    report = yield
    is_strict = os.environ.get("ARCHETYPES_TEST_NO_SKIPS")
    if is_strict and report.skipped and "../shared/data" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"this must not skip here: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """A developer's own keys must not let a test reach a paid service."""
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name.startswith(("OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    """A model server that plays every role, until a test gives it a script or another brain."""
    running = Server()
    running.brain = brain()
    yield running
    running.close()
    assert running.faults == []


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH, as .ci/run installs it")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """A place for threads: a new SQLite file, or a new schema on a PostgreSQL server."""
    if request.param == "sqlite":
        yield str(tmp_path / "threads.db")
        return
    if not (url := os.environ.get("ARCHETYPES_TEST_POSTGRES")):
        pytest.skip("set ARCHETYPES_TEST_POSTGRES to a server's address, as .ci/run does")
    import psycopg

    schema = f"test_{uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{url}?options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")
