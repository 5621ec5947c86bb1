"""A recorded model is a subclass of its own client, so it is sent just what that would be sent.

LangChain's cache cannot do this: it sees no error, no role and no `.stream()`. VCR.py sees HTTP
alone, and so no model that runs in this process, and it stores each request whole.
"""

import os
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables.config import run_in_executor

from archetypes.concurrency import run_now
from archetypes.errors import InputError
from archetypes.models import clients
from archetypes.models.keys import keys_of
from archetypes.models.recording import replies, requests
from archetypes.models.recording.cover import covering
from archetypes.models.recording.file import Call, Disk, File, Model
from archetypes.models.recording.miss import NotRecorded
from archetypes.models.specs import is_users_own, resolve
from archetypes.models.wire.streaming import WATCHER
from archetypes.secrets import HIDDEN, scrub

_REPEAT: ContextVar[int] = ContextVar("archetypes_repeat", default=0)
ASKER = "archetypes_asker"  # in a call's metadata: who asks, if that is no node of a graph
_RUN: ContextVar[dict[str, Any]] = ContextVar("archetypes_model_run")
_OF_STREAMS = ("stream", "stream_usage", "stream_options")


def recorded(
    path: str | os.PathLike[str], model: str | BaseChatModel, offline: bool = False
) -> BaseChatModel:
    """Return a model that replays the calls that a file holds, and records the rest.

    Args:
        path: The recording, in JSON Lines. Several models and processes may share one.
        model: A name such as `openai:gpt-4o` or `local`, or any chat model.
        offline: Replay only. A name then needs no key, and a new request raises `NotRecorded`.

    Raises:
        InputError: The file is damaged or of a newer format; or, offline, it is missing.
    """
    return Recording(Disk(Path(path)), offline).of(model)


class Recording:
    def __init__(self, disk: Disk, offline: bool) -> None:
        self.file, self.offline = File(disk), offline
        self._recorders: dict[Any, _Recorder] = {}
        if offline and not self.file.models:
            raise InputError(f"there is no recording at {disk.name}; first record it, not offline")

    def of(
        self, model: str | BaseChatModel, base_url: str | None = None, label: str = ""
    ) -> BaseChatModel:
        """`label` tells apart models that differ only in their server."""
        if isinstance(model, BaseChatModel):
            return self._twin(model, label)
        if not isinstance(model, str):
            raise InputError(f"recorded needs a chat model or its name, not {type(model).__name__}")
        if is_users_own(model):
            return self.of(resolve(model, base_url), label=label)
        name, live = model + label, partial(resolve, model, base_url)
        known = {each["model"]: each for each in self.file.models}
        is_embedded = model.partition(":")[0] == "local" and not base_url
        if self.offline or (is_embedded and name in known):
            # An object is stored under the name that its provider knows it by.
            entry = known.get(name) or known.get(name.partition(":")[2])
            given = _stand_in(entry, model)
            return _Recorder(self, given, label, start=live).twin_of(given)
        given = live()
        return _Recorder(self, given, label, name=name).twin_of(given)

    @contextmanager
    def of_a_run(self, label: str, repeat: int) -> Iterator[None]:
        """Meanwhile every chat model is recorded, and gets the replies of this repeat."""
        token = _REPEAT.set(repeat)
        try:
            with covering(partial(self._twin, label=label)):
                yield
        finally:
            _REPEAT.reset(token)

    def _twin(self, model: BaseChatModel, label: str) -> BaseChatModel:
        """Models that are alike share a recorder, since a node may make one for each call."""
        settings = requests.as_json(requests.settings_of(model, type(model)))
        if (key := (type(model), label, settings, *keys_of(model))) not in self._recorders:
            self._recorders[key] = _Recorder(self, model, label)
        return self._recorders[key].twin_of(model)


def _stand_in(entry: Model | None, name: str) -> BaseChatModel:
    """The client with its settings and no connection, which its constructor might open."""
    entry = entry or Model(
        model=name, client="langchain_openai:ChatOpenAI", settings={"model_name": name}, traits={}
    )
    package, _, kind = entry["client"].partition(":")
    try:
        is_vendors = package.startswith("langchain_")  # a file must not choose what code runs
        client = getattr(import_module(package), kind) if is_vendors else None
    except (ImportError, AttributeError):
        raise InputError(f"to replay {name}, install {package.partition('.')[0]}") from None
    if not (isinstance(client, type) and issubclass(client, BaseChatModel)):
        raise InputError(f"{name} was recorded from an object of your own; give that object")
    return client.model_construct(**entry["settings"] | entry["traits"])


class _NoteRun(BaseCallbackHandler):
    """LangChain tells a streaming model nothing of its run, but it does tell a callback."""

    run_inline = True

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        _note_run(run.get("metadata"), run.get("parent_run_id"))


def _note_run(metadata: dict[str, Any] | None, parent: Any) -> None:
    _RUN.set({ASKER: parent} | (metadata or {}))


class _Recorder:
    """`start` makes the real model, if the given one only stands in for it."""

    def __init__(
        self,
        recording: Recording,
        given: BaseChatModel,
        label: str,
        start: Callable[[], BaseChatModel] | None = None,
        name: str | None = None,
    ) -> None:
        self._file, self._offline = recording.file, recording.offline
        self._client, self._label, self._start = type(given), label, start
        self._class = requests.vendors_class(self._client) or self._client
        self._own_caps = {name: vars(given)[name] for name in clients.CAPS if name in vars(given)}
        self._keys = keys_of(given)
        self._asked: Counter[tuple[Any, str]] = Counter()
        self._first_step: dict[tuple[Any, str], Any] = {}
        self._lock = threading.Lock()
        if not (self._offline or start):
            self._file.add_model(self._entry(given, name))
        client = self._client
        members: dict[str, Any] = {"__module__": client.__module__}
        for method in (_generate, _agenerate, _stream, _astream):
            if getattr(client, method.__name__) is not getattr(BaseChatModel, method.__name__):
                members[method.__name__] = method
        members["model_config"] = {"defer_build": True}  # nothing is validated by this class
        members["answer_by_recording"] = staticmethod(self.answer)
        self._kind = type(client.__name__, (client,), members)
        for native in ("_stream_chat_model_events", "_astream_chat_model_events"):
            setattr(self._kind, native, None)  # these would go round the four methods

    def twin_of(self, given: BaseChatModel) -> BaseChatModel:
        callbacks: Any = getattr(given.callbacks, "handlers", given.callbacks) or ()
        # What LangChain's cache answered would never be recorded.
        fields = {"callbacks": [*callbacks, _NoteRun()], "cache": False}
        return _seen_as(self._kind, given.model_copy(update=fields))

    def _entry(self, given: BaseChatModel, name: str | None) -> Model:
        settings = requests.settings_of(given, self._client)
        names = (settings.get(field) for field in ("model_name", "model", "model_id"))
        traits = {"profile": given.profile, "output_version": given.output_version}
        if clients.is_other_server(given):
            traits["openai_api_base"] = HIDDEN
        entry = {
            "model": name or str(next(filter(None, names), self._class.__name__)) + self._label,
            "client": f"{self._class.__module__}:{self._class.__name__}",
            "settings": settings,
            "traits": traits,
        }
        return requests.map_text(requests.as_data(entry), lambda text: scrub(text, self._keys))

    async def answer(
        self, model: BaseChatModel, messages: Any, given: dict[str, Any], is_async: bool
    ) -> AIMessage:
        if manager := given.pop("run_manager"):  # a copy of the model may have other callbacks
            _note_run(manager.metadata, manager.parent_run_id)
        run, request = _RUN.get({}), self._request(model, messages, given)
        # A node that asks the same again wants another reply. A test that runs again does not.
        asking = run.get(ASKER), requests.digest(request)
        with self._lock:
            self._asked[asking] += bool(run.get(ASKER))
            request += [f"try: {self._asked[asking]}"] * (self._asked[asking] > 1)
        try:
            call = self._found(request, run.get("role"))
            is_replayed = call is not None
            if call is None:
                call = await self._ask(model, messages, given, is_async, request)
            if "reply" not in call:
                raise replies.error_of(call["error"])
        except BaseException:
            with self._lock:
                self._asked[asking] -= bool(run.get(ASKER))
            raise
        # Where a thread is trimmed, one reply may come twice in it.
        step = run.get("langgraph_step")
        first_step = self._first_step.setdefault((run.get("thread_id"), call["id"]), step)
        message = replies.message_of(call["reply"], with_new_ids=first_step != step)
        message.response_metadata["recorded_as"] = call["id"]
        message.response_metadata |= {"replayed": True} if is_replayed else {}
        return message

    def _request(self, model: BaseChatModel, messages: Any, given: dict[str, Any]) -> list[str]:
        """Without the cap that the engine puts on a reply, which follows what is left to spend."""
        uncapped = model.model_copy(update=self._own_caps) if self._own_caps else model
        settings = requests.as_json(requests.settings_of(uncapped, self._client))
        own, extra = getattr(model, "extra_body", None) or {}, given.get("extra_body") or {}
        added = {k: v for k, v in extra.items() if k != "max_tokens" and own.get(k) != v}
        return [
            f"model: {self._class.__name__}{self._label} {settings}",
            *requests.paragraphs(messages, given | {"extra_body": added}),
            *([f"repeat: {_REPEAT.get() + 1}"] if _REPEAT.get() else []),
        ]

    def _found(self, request: list[str], role: str | None) -> Call | None:
        """Online, a refused request is sent again: that is free, and the cause may be gone."""
        call = self._file.find(requests.digest(request))
        if call is None:
            request = requests.without_secrets(request, self._keys)
            call = self._file.find(requests.digest(request))
        if call and (self._offline or "reply" in call or call["error"]["kind"] == "unusable"):
            return call
        if not self._offline:
            return None
        lines = requests.lines_of(request)
        difference = requests.first_difference(self._file.nearest(lines, role), lines)
        whose = f"the {role}'s" if role else "the model's"
        raise NotRecorded(  # with no folder, since it goes into a report
            f"{whose} request is not in the recording {Path(self._file.name).name}. {difference}. "
            "If the change is meant, record again."
        )

    async def _ask(
        self, model: Any, messages: Any, given: dict[str, Any], is_async: bool, request: list[str]
    ) -> Call:
        """Never as a stream, so that a reply is the same however it was first asked for."""
        if self._start:
            caps = {name: getattr(model, name) for name in self._own_caps}
            real = await run_in_executor(None, self._start) if is_async else self._start()
            model = real.model_copy(update=caps)
        if getattr(model, "streaming", False):
            model = model.model_copy(update={"streaming": False})
        model = _seen_as(self._client, model)
        generate = model._agenerate if is_async else model._generate
        given = {name: value for name, value in given.items() if name not in _OF_STREAMS}
        shown = requests.without_secrets(request, self._keys)
        call = Call(id=requests.digest(request), role=_RUN.get({}).get("role"), request=[])
        if shown != request:  # so that it is found where the secret has another value
            call["id_without_secrets"] = requests.digest(shown)
        try:
            result = generate(messages, **given)
            result = await result if is_async else result
        except Exception as error:
            failure = replies.stored_error(error, self._keys)
            if failure and not replies.is_held(error, self._file.find(call["id"])):
                self._file.add_call(call | {"error": failure}, requests.lines_of(shown))
            raise
        call["reply"] = replies.stored_reply(result, self._keys)
        return self._file.add_call(call, requests.lines_of(shown))


def _seen_as(kind: Any, model: BaseChatModel) -> Any:
    """The same fields under another class. No constructor runs, and nothing is copied."""
    seen = object.__new__(kind)
    seen.__setstate__(model.__getstate__())
    return seen


def _generate(
    self: Any, messages: Any, stop: Any = None, run_manager: Any = None, **given: Any
) -> ChatResult:
    given |= {"stop": stop, "run_manager": run_manager}
    message = run_now(self.answer_by_recording(self, messages, given, is_async=False))
    return ChatResult(generations=[ChatGeneration(message=message)])


async def _agenerate(
    self: Any, messages: Any, stop: Any = None, run_manager: Any = None, **given: Any
) -> ChatResult:
    given |= {"stop": stop, "run_manager": run_manager}
    message = await self.answer_by_recording(self, messages, given, is_async=True)
    return ChatResult(generations=[ChatGeneration(message=message)])


def _stream(self: Any, *asked: Any, **given: Any) -> Iterator[ChatGenerationChunk]:
    yield from _chunks(self, self._generate(*asked, **given))


async def _astream(self: Any, *asked: Any, **given: Any) -> AsyncIterator[ChatGenerationChunk]:
    for chunk in _chunks(self, await self._agenerate(*asked, **given)):
        yield chunk


def _chunks(model: BaseChatModel, result: Any) -> Iterator[ChatGenerationChunk]:
    watcher = WATCHER.get() if clients.is_openai(model) else None
    return replies.chunks_of(result.generations[0].message, watcher)
