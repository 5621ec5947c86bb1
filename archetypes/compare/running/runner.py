"""Do jobs that mostly wait, a bounded number at a time."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple, TypeVar

Job = TypeVar("Job")
T = TypeVar("T")
_NO_MORE: Any = object()


class _Begun(NamedTuple):
    job: Any


def run_all(
    jobs: Iterable[Job],
    do: Callable[[Job], T],
    concurrency: int,
    record: Callable[[T], None] = lambda result: None,
    may_start: Callable[[Job, int], bool] = lambda job, active: True,
    announce: Callable[[Job], None] = lambda job: None,
) -> Generator[T, None, None]:
    """Start the jobs in order, and yield each result once it is recorded.

    Each thread takes its own next job, so none waits for the caller to show a result. `record` and
    `may_start` are called one at a time, and never after this is closed. `may_start` is told how
    many jobs are going; if it refuses one when none is, the rest are dropped. `announce` gets each
    job as it begins, in the caller's thread, and in order with the results.
    """
    waiting, turn = iter(jobs), threading.Condition()
    job, active, is_closed = next(waiting, _NO_MORE), 0, False
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def take() -> Job:
        nonlocal job, active
        with turn:
            while job is not _NO_MORE and not is_closed:
                if may_start(job, active):
                    taken, job, active = job, next(waiting, _NO_MORE), active + 1
                    done.put(_Begun(taken))
                    return taken
                if not active:
                    break
                turn.wait()
            return _NO_MORE

    def work() -> None:
        nonlocal active
        try:
            while (taken := take()) is not _NO_MORE:
                result = do(taken)
                with turn:
                    if not is_closed:
                        record(result)
                        done.put(result)
                    active -= 1
                    turn.notify_all()
        except BaseException as error:
            done.put(error)
        done.put(_NO_MORE)

    try:
        for _ in range(concurrency):
            # Unlike a pool's threads, a daemon does not hold up Ctrl-C.
            threading.Thread(target=work, daemon=True).start()
        for _ in range(concurrency):
            while (result := done.get()) is not _NO_MORE:
                if isinstance(result, BaseException):
                    raise result
                if isinstance(result, _Begun):
                    announce(result.job)
                else:
                    yield result
    finally:
        with turn:
            is_closed = True
            turn.notify_all()
