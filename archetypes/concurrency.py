"""One coroutine serves both `invoke` and `ainvoke`.

Under `invoke`, everything that the engine awaits blocks instead of suspending, so the coroutine
runs to its end in a single step and needs no event loop.
"""

import asyncio
import contextvars
import os
import threading
import time
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
Work = Coroutine[Any, Any, T]
Inbox = SimpleQueue[Callable[[], None]]

# A thread waits this long for more work: new threads would cost a fifth of a step's CPU.
IDLE_SECONDS = 2
_idle: list[Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child has none of the threads


class OutOfTime(Exception):
    """Our own deadline passed, as opposed to a `TimeoutError` raised by the work itself."""


class NeedsEventLoop(RuntimeError):
    """Under `invoke`, the work awaited something that does suspend."""


def run_now(work: Work[T]) -> T:
    try:
        work.send(None)
    except StopIteration as finished:
        return finished.value
    work.close()
    raise NeedsEventLoop


async def sleep(seconds: float, is_async: bool) -> None:
    if is_async:
        await asyncio.sleep(seconds)
    else:
        time.sleep(seconds)


def in_thread(function: Callable[[], T]) -> Future[T]:
    """Unlike a pool's, a daemon thread that hangs does not keep the process from exiting."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def work() -> None:
        try:
            finish = partial(future.set_result, context.run(function))
        except BaseException as error:
            finish = partial(future.set_exception, error)
        _idle.append(inbox)  # first, so that whoever waits finds this thread for its next work
        finish()

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = Inbox()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(work)
    return future


def _serve(inbox: Inbox) -> None:
    while True:
        try:
            inbox.get(timeout=IDLE_SECONDS)()
        except Empty:
            with suppress(ValueError):  # someone has just taken this inbox, so work is coming
                _idle.remove(inbox)
                return


async def within(seconds: float, work: Work[T], is_async: bool) -> T:
    """Raises `OutOfTime` after `seconds`. A thread cannot be killed, so it is left behind."""
    seconds = min(seconds, threading.TIMEOUT_MAX)
    if not is_async:
        future = in_thread(partial(run_now, work))
        try:
            future.exception(seconds)  # which returns the work's own error, and does not raise it
        except TimeoutError:
            raise OutOfTime from None
        return future.result()
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await work
    except TimeoutError:
        if deadline.expired():
            raise OutOfTime from None
        raise


async def together(works: Iterable[Work[T]], is_async: bool) -> list[T]:
    """Runs all at once. A failure is raised only when every one has ended."""
    if not is_async:
        futures = [in_thread(partial(run_now, work)) for work in works]
        wait(futures)
        return [future.result() for future in futures]
    tasks = [asyncio.create_task(work) for work in works]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]
