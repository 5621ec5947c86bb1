"""Run a coroutine from plain code, even where an event loop is running, as in a notebook."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

_T = TypeVar("_T")


def wait_for(work: Coroutine[Any, Any, _T]) -> _T:
    def run() -> _T:
        # Unlike `asyncio.run`, this does not wait for a thread that a timeout has left behind.
        with closing(asyncio.new_event_loop()) as loop:
            try:
                return loop.run_until_complete(work)
            finally:
                loop.run_until_complete(loop.shutdown_asyncgens())

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()
