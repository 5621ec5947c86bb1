"""The second executor: the same attempts on a Ray cluster. Scoring and saving stay here."""

import logging
import os
import queue
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from langchain_core.globals import set_llm_cache

from archetypes.compare.common.redaction import redact
from archetypes.compare.common.settings import Entry, Settings
from archetypes.compare.common.tasks import Task
from archetypes.compare.running.arena import Arena, Attempt, failed
from archetypes.errors import InputError
from archetypes.extras import require
from archetypes.loading import one_line
from archetypes.models.recording.file import Disk

_RETRIES = 3
_CONNECT_SECONDS = 10


class _Shared:
    """The recording, in one place, so that workers which ask the same are given one reply."""

    def __init__(self, data: bytes) -> None:
        self._data, self._saved = bytearray(data), len(data)

    def read(self, start: int) -> bytes:
        return bytes(self._data[start:])

    def append(self, data: bytes) -> None:
        self._data += data

    def unsaved(self) -> bytes:
        start, self._saved = self._saved, len(self._data)
        return self.read(start)


class _SharedDisk(Disk):
    def __init__(self, name: str, shared: Any) -> None:
        self.name, self._shared = name, shared

    def read(self, start: int) -> bytes:
        import ray

        return ray.get(self._shared.read.remote(start))

    def append(self, data: bytes) -> None:
        import ray

        ray.get(self._shared.append.remote(data))


class _Worker:
    """Models and tools hold connections, so each worker makes its own from the settings."""

    def __init__(
        self, settings: Settings, folder: str, fingerprint: str | None, disk: Disk | None = None
    ) -> None:
        if Path(folder).is_dir():
            os.chdir(folder)
            sys.path.append(folder)
        self._problem, self._for_good = None, ExitStack()
        try:
            self._arena = Arena(settings, disk)
            if fingerprint and self._arena.fingerprint != fingerprint:
                raise InputError("its code, data or packages differ from this machine's")
            for contestant in self._arena.contestants.values():
                for model in contestant.models:
                    model.load()
                for own in filter(None, (part.own for part in contestant.parts)):
                    self._for_good.enter_context(own.without_caches())
        except InputError as error:
            self._problem = redact(f"a Ray worker cannot run this comparison: {error}", [])
        set_llm_cache(None)

    def problem(self) -> str | None:
        return self._problem

    def attempt(self, task: Task, label: str, repeat: int = 0) -> Attempt:
        if self._problem:  # it was restarted, perhaps on another machine
            return failed(self._problem, 0)
        attempt = self._arena.attempt(task, label, repeat)
        # Only this machine knows the secrets in its environment.
        told = ("reason", "steps", "user_failure")
        return attempt | redact({key: attempt[key] for key in told if key in attempt}, [])


@contextmanager
def cluster(settings: Settings, fingerprint: str) -> Iterator[Callable[[Task, str, int], Attempt]]:
    """Gives a stand-in for `Arena.attempt`, which `settings.concurrency` threads may call."""
    with connected(str(settings.ray)) as ray, ExitStack() as cleanup:
        sent = settings.model_copy(update={"tasks": None, "scorer": None, "judge": None})
        try:
            ray.cloudpickle.dumps(sent)
        except Exception as error:
            raise InputError(
                "with --ray, name models, tools and graphs as provider:name or module:attr; "
                f"an object cannot be sent ({one_line(error)})"
            ) from None
        # Runs mostly wait, so each worker takes several at a time.
        count = max(1, min(settings.concurrency, int(ray.available_resources().get("CPU", 1))))
        remote = ray.remote(
            num_cpus=1,
            max_concurrency=ceil(settings.concurrency / count),
            max_restarts=-1,
            max_task_retries=_RETRIES,
        )(_Worker)
        expected = None if _holds_objects(sent) else fingerprint
        disk, save = _share_recording(ray, settings.recording, cleanup)
        workers = [remote.remote(sent, str(Path.cwd()), expected, disk) for _ in range(count)]
        for worker in workers:
            cleanup.callback(ray.kill, worker)
        try:
            problems = ray.get([worker.problem.remote() for worker in workers])
        except ray.exceptions.RayError as error:
            raise InputError(f"a Ray worker cannot start: {_cause(error)}") from None
        if problem := next(filter(None, problems), None):
            raise InputError(problem)
        free: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for slot in range(settings.concurrency):
            free.put(workers[slot % count])

        def attempt(task: Task, label: str, repeat: int) -> Attempt:
            worker = free.get()
            try:
                return ray.get(
                    worker.attempt.remote(replace(task, scorer=_elsewhere), label, repeat)
                )
            except ray.exceptions.RayError as error:
                return failed(f"Ray: {_cause(error)}", 0)
            finally:
                free.put(worker)
                save()

        yield attempt


def _share_recording(
    ray: Any, file: str | None, cleanup: ExitStack
) -> tuple[Disk | None, Callable[[], None]]:
    """Gives the workers' disk, and what copies their new calls to this machine's file."""
    if not file:
        return None, lambda: None
    here, saving = Disk(Path(file).expanduser()), threading.Lock()
    shared = ray.remote(num_cpus=0)(_Shared).remote(here.read(0))

    def save() -> None:
        with saving:
            if new := ray.get(shared.unsaved.remote()):
                here.append(new)

    cleanup.callback(ray.kill, shared)
    cleanup.callback(save)
    return _SharedDisk(here.name, shared), save


@contextmanager
def connected(address: str, **options: Any) -> Iterator[Any]:
    """Gives the `ray` module. A connection that the user has made is used, and left open."""
    require("ray", "--ray")
    import ray

    with ExitStack() as cleanup:
        if not ray.is_initialized():
            if address == "local":
                _keep_to_this_machine(cleanup)
                options["include_dashboard"] = False
            try:
                if (head := urlsplit(f"//{address}")).port:  # Ray itself would try for minutes
                    socket.create_connection((head.hostname, head.port), _CONNECT_SECONDS).close()
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
            except Exception as error:
                raise InputError(f"cannot use Ray at {address}: {one_line(error)}") from None
            cleanup.callback(ray.shutdown)
        yield ray


def _keep_to_this_machine(cleanup: ExitStack) -> None:
    """Until `cleanup` ends, Ray listens on loopback only and starts no API server.

    That server asks the cloud vendors' metadata addresses where it is, even with the dashboard and
    the usage statistics off, and Ray has no setting against it. So this sets two private names of
    Ray's. If a release renames either, it fails here, before Ray has started anything.
    """
    from ray._private import node, ray_constants

    settings: list[tuple[Any, str, Any]] = [
        (node.Node, "start_api_server", lambda *_, **__: None),
        (ray_constants, "ENABLE_RAY_CLUSTER", False),
    ]
    for owner, name, value in settings:
        cleanup.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
    # Ray's own processes read these.
    for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        if name in os.environ:
            cleanup.callback(os.environ.update, {name: os.environ[name]})
        cleanup.callback(os.environ.pop, name, None)
        os.environ[name] = "0"


def _holds_objects(value: Any) -> bool:
    """A worker gets copies of live objects, which cannot differ but need not hash alike."""
    if isinstance(value, Settings | Entry):
        return _holds_objects(vars(value) | {"prices": None})
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_objects, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, str | int | float | None)


def _elsewhere(outcome: Any) -> Any:
    raise AssertionError("a worker does not score")


def _cause(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
