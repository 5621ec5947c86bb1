"""The threads that keep deadlines are reused, and that must never show."""

import multiprocessing
import threading
from contextvars import ContextVar

import pytest

from archetypes import concurrency
from archetypes.concurrency import in_thread


def test_work_never_waits_behind_work_that_hangs():
    release = threading.Event()
    hung = [in_thread(release.wait) for _ in range(40)]
    assert in_thread(lambda: "done").result(30) == "done"
    release.set()
    assert all(future.result(30) for future in hung)


def test_no_work_is_lost_to_a_thread_that_is_leaving(monkeypatch):
    monkeypatch.setattr(concurrency, "IDLE_SECONDS", 0.00005)
    assert [in_thread(lambda n=n: n).result(30) for n in range(300)] == list(range(300))


def test_work_does_not_see_the_context_of_earlier_work():
    user = ContextVar("user", default="nobody")
    in_thread(lambda: user.set("Ada")).result(30)
    assert in_thread(user.get).result(30) == "nobody"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    in_thread(int).result(30)
    child = multiprocessing.get_context("fork").Process(target=lambda: in_thread(int).result(10))
    child.start()
    child.join()
    assert child.exitcode == 0
