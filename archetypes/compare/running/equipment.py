"""The user's tools for each run, and the guard that keeps a comparison from repeating writes."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from langchain_core.tools import BaseTool

from archetypes.compare import fingerprints
from archetypes.compare.common.settings import DATA, Settings
from archetypes.compare.common.states import snapshot
from archetypes.compare.common.tasks import LoggedTurn, Task, World
from archetypes.compare.contestants.standalone import callable_from_sync
from archetypes.compare.fingerprints import digests
from archetypes.compare.logs.replay import replaying
from archetypes.compare.scoring import check_world
from archetypes.errors import InputError
from archetypes.files.data_files import as_text, read_bytes
from archetypes.kit import effect_of
from archetypes.loading import load_object, one_line
from archetypes.toolbox.catalog import FAMILIES
from archetypes.toolbox.lookup import as_tool, check_read_only, find_tools, marked

_SCRIPT = re.compile(r'"([^"]+\.(?:py|js|mjs|ts))"')


class Equipment:
    """Tools that every run shares, and the factory of those that each run gets afresh."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        names = [each for each in settings.tools if isinstance(each, str)]
        named = find_tools(names, vars(settings))
        given = [as_tool(each, "`tools`") for each in settings.tools if not isinstance(each, str)]
        self._shared = World(marked([*given, *named], settings.read_only))
        world = settings.world
        self._factory = load_object(world) if isinstance(world, str) else world
        if world is not None and not callable(self._factory):
            raise InputError("--world must name a function that returns fresh tools")

    def open(self, task: Task) -> AbstractContextManager[World]:
        """A task with `material` brings its own world."""
        if task.logged and self._settings.live_reads:
            return self._filling_gaps(task.logged)
        return self.own_world() if task.material is None else task.open_world()

    @contextmanager
    def _filling_gaps(self, turn: LoggedTurn) -> Iterator[World]:
        with self.own_world() as real:
            tools = [callable_from_sync(tool) for tool in real.tools]
            with replaying(turn, tools) as world:
                yield world

    def guard(self, tasks: Sequence[Task], built_in: Sequence[BaseTool]) -> None:
        """`built_in` are the tools that the user's own graphs hold."""
        settings = self._settings
        with self.own_world() as world:
            names = dict.fromkeys(tool.name for tool in [*world.tools, *built_in])
            try:
                state = world.end_state()
            except Exception as error:
                raise InputError(f"the world's end_state failed: {one_line(error)}") from error
            has_end_state = snapshot(state) is not None
        check_read_only(settings.read_only, names)
        unsafe = self._writers([*self._shared.tools, *built_in])
        if unsafe and not settings.allow_writes:
            raise InputError(
                "a comparison repeats every call many times, and these tools write or are "
                f"unmarked: {', '.join(unsafe)}. Name those that only read with --read-only A,B; "
                "or give --world module:attr, a factory that makes a fresh world for each run; "
                "or accept the repeated writes with --allow-writes"
            )
        if self._factory and settings.concurrency > 1 and not settings.allow_writes:
            self._check_that_worlds_are_apart()
        for task in tasks:
            if task.material is None:
                check_world(task.scoring, names, has_end_state)

    def check_fresh(self, names: Iterable[str]) -> None:
        """Refuses a write that would be made for real, outside any run."""
        if real := set(self._writers(self._shared.tools)).intersection(names):
            raise InputError(f"{min(real)} would write for real; it must come from a --world")

    @cached_property
    def fingerprint(self) -> str:
        settings = self._settings
        own = [each for each in settings.tools if not isinstance(each, str) or ":" in each]
        own += [] if settings.world is None else [settings.world]
        code = [fingerprints.of_own(each) for each in own]
        with self.own_world() as world:
            return digests.of_data([code, fingerprints.of_tools(world.tools), list(self._data())])

    def _data(self) -> Iterator[str]:
        writers = set(self._writers(self._shared.tools))
        written = {family.flag for family in FAMILIES if writers & family.examples.keys()}
        results = Path(self._settings.out or "comparisons").expanduser().resolve()
        for name in DATA:
            if (place := getattr(self._settings, name)) is None:
                continue
            # The comparison itself changes such data, and could then never go on.
            yield place if name in written else digests.of_path(Path(place), without=results)
            if name == "mcp":
                config = as_text(read_bytes(Path(place).expanduser()), place)
                yield from (digests.of_path(Path(file)) for file in _SCRIPT.findall(config))

    @contextmanager
    def own_world(self) -> Iterator[World]:
        if self._factory is None:
            yield self._shared
            return
        with ExitStack() as cleanup:
            made = self._make(cleanup)
            tools = marked([*made.tools, *self._shared.tools], self._settings.read_only)
            yield World(tools, made.end_state)

    def _make(self, cleanup: ExitStack) -> World:
        factory = self._factory
        try:
            made = (contextmanager(factory) if inspect.isgeneratorfunction(factory) else factory)()
            if isinstance(made, AbstractContextManager):
                made = cleanup.enter_context(made)
            tools = getattr(made, "tools", made)
            tools = tools() if inspect.ismethod(tools) else tools
        except Exception as error:
            raise InputError(f"the --world factory failed: {one_line(error)}") from error
        if not isinstance(tools, list | tuple):
            raise InputError(
                f"the --world factory gave a {type(made).__name__}; it should give a list of "
                "tools, or World(tools, end_state)"
            )
        state = getattr(made, "end_state", None)
        return World(
            [as_tool(each, "--world") for each in tools],
            state if callable(state) else lambda: state,
        )

    def _check_that_worlds_are_apart(self) -> None:
        def made() -> list[BaseTool]:
            with ExitStack() as cleanup:
                return list(self._make(cleanup).tools)

        same = [a for a, b in zip(made(), made(), strict=False) if _code(a) is _code(b)]
        if shared := self._writers(same):
            raise InputError(
                f"the --world factory gives the same {', '.join(shared)} each time, so runs at "
                "the same time would share a world; make new tools in it, or use --concurrency 1"
            )

    def _writers(self, tools: Iterable[BaseTool]) -> list[str]:
        names = dict.fromkeys(tool.name for tool in tools if effect_of(tool) != "read")
        return [name for name in names if name not in self._settings.read_only]


def _code(tool: BaseTool) -> object:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool
