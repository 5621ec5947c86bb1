"""From settings to the runs that they ask for. All input is checked here, before any model call."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from archetypes.compare.common import redaction
from archetypes.compare.common.results import Result
from archetypes.compare.common.settings import DATA, KEPT, Settings, check_current, checked
from archetypes.compare.common.tasks import Task
from archetypes.compare.contestants import recipes
from archetypes.compare.contestants.combinations import MAX_WITHOUT_RACE
from archetypes.compare.fingerprints import digests
from archetypes.compare.logs.rows import is_log
from archetypes.compare.running import on_logs, order
from archetypes.compare.running.arena import Arena
from archetypes.compare.running.expected import with_expected_changes
from archetypes.compare.running.heats import heats_of
from archetypes.compare.running.rescoring import Rescoring, applies_to, with_scorer
from archetypes.compare.scoring import needs_judge
from archetypes.compare.scoring.function import name_of
from archetypes.compare.task_files import read_tasks, tasks_from_rows
from archetypes.errors import InputError
from archetypes.kit import Limits

MAX_RUNS = 1_000_000


class Run(NamedTuple):
    task: Task
    agent: str
    repeat: int
    fingerprint: str


class Plan:
    def __init__(self, settings: Settings) -> None:
        self.log: dict[str, Any] | None = None  # what is known of it, if the tasks are a log
        if is_log(settings.tasks):
            given, settings = settings, on_logs.with_logged(settings)
            arena = Arena(settings)
            every, self.log = on_logs.tasks_of_log(given, arena)
        else:
            every = load_tasks(
                settings.tasks, settings.scorer, settings.seed, settings.allow_scorers
            )
            _check_use_of_tools(every, settings)
            arena = Arena(settings)
        self.settings, self.arena, self.tasks_in_all = settings, arena, len(every)
        self.contestants = arena.contestants
        check_current(settings.current, self.contestants)
        self.parts = [part for each in self.contestants.values() for part in each.parts]
        self.models = [model for each in self.contestants.values() for model in each.models]

        is_default = settings.tasks is None and settings.limit is None and not settings.all
        self.is_sample = is_default and any(model.is_embedded for model in self.models)
        self.tasks = every[: 1 if self.is_sample else settings.limit]
        self._every = {task.id: task for task in every}
        self.user = arena.user if any(task.user for task in every) else None
        if not self.user and (settings.user_model or settings.user_base_url):
            raise InputError("--user-model has no use, as no task has a `user` for it to play")
        if settings.rank_by == "pass^k" and settings.repeats < 2:
            raise InputError("--rank-by pass^k needs --repeats, of 2 or more")
        # Stored runs past --limit or --repeats: each one's task id, agent and repeat.
        self._kept: dict[str, tuple[str, str, int]] = {}
        self.rescoring: Rescoring | None = None
        self.size = len(self.tasks) * len(self.contestants) * settings.repeats
        self._earlier_heats: list[list[str]] = []
        _check_race(settings, len(self.contestants), self.size)
        if self.size > MAX_RUNS:
            raise InputError(f"that is {self.size:,} runs, over the limit of {MAX_RUNS:,}")
        if settings.ray and any(each and each.is_embedded for each in [*self.models, self.user]):
            raise InputError(
                "--ray needs a model that its workers share; give --model or --base-url"
            )

        self.judge = None
        if any(needs_judge(task.scoring) for task in self.tasks):
            self.judge = arena.model.other(settings.judge, settings.judge_base_url)
        elif settings.judge or settings.judge_base_url:
            raise InputError("--judge has no use, as no task is scored by it; add --scorer judge")

        first = self.tasks[0]
        with arena.equipment.open(first) as world:
            self.graphs = {name: c.draw(world.tools, first) for name, c in self.contestants.items()}
            self._tool_names = [tool.name for tool in world.tools]
        on_logs.check_logged(settings, self.parts, bool(self.log))
        if not self.log:
            built_in = [tool for c in self.parts if c.own for tool in c.own.built_in]
            arena.equipment.guard(self.tasks, built_in)
        self._learn_expected_changes(self.tasks)
        if settings.rules:
            from archetypes.reflex import load_rules

            load_rules(settings.rules)

        # Taken now, since running may change the objects that it is taken from.
        self.arena_fingerprint = arena.fingerprint
        played_by = self.user and [self.user.fingerprint, settings.max_turns]
        self._of_task = _task_fingerprints(every, arena.equipment.fingerprint, played_by)
        self._of_rules = cache(lambda file: file and digests.of_path(file))
        chosen = [*self.models, *filter(None, [self.judge, self.user])]
        self.secrets = [s for model in chosen for s in redaction.secrets_in(model.base_url)]

    def go_on_from(self, record: Mapping[str, Any], stored: Iterable[Result]) -> None:
        """Keep what a folder holds and this command does not replace: prices, a scorer, runs."""
        if not self.settings.prices and (prices := record.get("settings", {}).get("prices")):
            kept = checked({"prices": prices}).prices
            self.settings = self.settings.model_copy(update={"prices": kept})
        terms = {name: record.get("settings", {}).get(name) for name in KEPT}
        if terms["current"] not in self.contestants:
            terms["current"] = None
        left_out = {name: terms[name] for name in KEPT if getattr(self.settings, name) is None}
        self.settings = self.settings.model_copy(update=left_out)
        if self.settings.scorer is None and (rescoring := record.get("rescoring")):
            self.rescoring = rescoring
            self._every = {id: with_scorer(task, rescoring) for id, task in self._every.items()}
            self.tasks = [self._every[task.id] for task in self.tasks]
        asked, begun = {task.id for task in self.tasks}, set()
        for result in stored:
            place = id, agent, repeat = result["task_id"], result["agent"], result["repeat"]
            begun.add(id)
            is_more = id not in asked or repeat >= self.settings.repeats
            is_ours = is_more and id in self._every and agent in self.contestants
            if is_ours and self.run(*place).fingerprint == result["fingerprint"]:
                self._kept[result["fingerprint"]] = place
        self._earlier_heats = record.get("heats") or [list(begun)]
        self.size += len(self._kept)
        more = {id for id, _, _ in self._kept.values()} - asked
        self._learn_expected_changes([self._every[id] for id in more])
        if not self.judge and any(needs_judge(task.scoring) for task in self.all_tasks.values()):
            self.judge = self.arena.model.other(self.settings.judge, self.settings.judge_base_url)

    def _learn_expected_changes(self, tasks: list[Task]) -> None:
        """Only of the tasks that are needed, as each takes fresh worlds."""
        self._every |= {t.id: t for t in with_expected_changes(tasks, self.arena.equipment)}
        self.tasks = [self._every[task.id] for task in self.tasks]

    @cached_property
    def all_tasks(self) -> dict[str, Task]:
        """Those asked for, and those of the kept runs."""
        ids = {task.id for task in self.tasks} | {id for id, _, _ in self._kept.values()}
        return {id: task for id, task in self._every.items() if id in ids}

    @cached_property
    def heats(self) -> list[list[str]] | None:
        """None unless it is a race."""
        given = self.settings
        return heats_of(self.tasks, given.seed, self._earlier_heats) if given.race else None

    @property
    def whole_size(self) -> int:
        """With the runs that the other contestants lack beside the kept ones."""
        rounds = {(id, repeat) for id, _, repeat in self._kept.values()}
        return self.size - len(self._kept) + len(rounds) * len(self.contestants)

    def is_kept(self, fingerprint: str) -> bool:
        return fingerprint in self._kept

    def runs(self) -> Iterator[Run]:
        every = list(self.contestants)
        for number, agent, repeat in order.balanced(len(self.tasks), every, self.settings.repeats):
            yield self.run(self.tasks[number].id, agent, repeat)
        yield from (self.run(*place) for place in self._kept.values())

    def run(self, id: str, label: str, repeat: int) -> Run:
        task, agent = self._every[id], self.contestants[label]
        rules = [self._of_rules(part.rules_file(task)) for part in agent.parts]
        parts = [self._of_task[id], agent.fingerprint, rules, repeat]
        return Run(task, label, repeat, digests.of_data(parts))

    @cached_property
    def scoring_keys(self) -> dict[str, list[str]]:
        """A task's key changes when its runs must be scored again."""
        of_code, keys = cache(digests.of_named_code), {}
        for task in self.all_tasks.values():
            spec, by = task.scoring, None
            if self.judge and needs_judge(spec):
                by = self.judge.fingerprint
            elif "function" in spec and not applies_to(task, self.rescoring):
                by = of_code(spec["function"])
            keys[task.id] = [digests.of_data(spec), digests.of_data(by)]
        return keys

    def recipes(self) -> dict[str, Any]:
        """All that `archetypes ship` needs to build each contestant again."""
        tasks = list(self.all_tasks.values())
        usual = recipes.typical(tasks)
        found = {
            **recipes.of_prompts(
                [task.prompt_after(self.settings.system_prompt) for task in tasks]
            ),
            "tools": recipes.of_tools(self.settings, tasks, self._tool_names),
            "contestants": {name: each.recipe(usual) for name, each in self.contestants.items()},
        }
        return redaction.redact(found, self.secrets)

    def describe(self) -> dict[str, Any]:
        """The settings as the summary gives them."""
        given, model = self.settings, self.arena.model
        is_file = isinstance(given.tasks, str | os.PathLike)
        described = {
            "tasks": Path(given.tasks).name
            if is_file
            else "suite"
            if given.tasks is None
            else "rows",
            "seed": given.seed if given.tasks is None or self.log else None,
            **({"log": self.log} if self.log else {}),
            "model": model.name if model in self.models else None,
            "base_url": redaction.public_url(given.base_url) if model in self.models else None,
            "limits": asdict(Limits(**given.limits)),
            "repeats": given.repeats,
            "scorer": self.rescoring["name"] if self.rescoring else scorer_name(given.scorer),
            "judge": self.judge and self.judge.name,
            "user_model": self.user and self.user.name,
            "max_turns": self.user and given.max_turns,
            **{name: getattr(given, name) for name in KEPT},
            "prices": given.price_table,
            "budget": given.budget and given.budget._asdict(),
            "concurrency": given.concurrency,
            "recording": given.recording,
            "contestants": {name: each.describe() for name, each in self.contestants.items()},
        }
        return redaction.redact(described, self.secrets)


def load_tasks(
    source: Any, scorer: Any, seed: int = 0, allowed: Collection[str] = ()
) -> list[Task]:
    """From a file, a list of rows or questions, or a data frame. None is the bundled suite."""
    if not (scorer is None or isinstance(scorer, str) or callable(scorer)):
        raise InputError("--scorer is a scorer's name, module:attr or a function")
    if source is None:
        from archetypes.compare.suite import suite_tasks

        if scorer is not None:
            raise InputError("--scorer is for a task file; the bundled suite has its own scorers")
        return suite_tasks(seed)
    if isinstance(source, str | os.PathLike):
        return read_tasks(source, scorer=scorer, allowed=allowed)
    if isinstance(source, list) and source and all(isinstance(each, Task) for each in source):
        return source  # a benchmark's own choice of tasks
    return tasks_from_rows(source, scorer=scorer)


def scorer_name(scorer: Any) -> str | None:
    return scorer if isinstance(scorer, str | None) else name_of(scorer)


def _check_race(settings: Settings, contestants: int, runs: int) -> None:
    if settings.race and contestants < 2:
        raise InputError("--race needs two contestants or more")
    if settings.race and (settings.fail_under is not None or settings.baseline):
        raise InputError("a gate needs every run, which a race leaves out; gate its winner instead")
    if not settings.race and contestants > max(MAX_WITHOUT_RACE, len(settings.agents or ())):
        raise InputError(
            f"that is {contestants:,} contestants and {runs:,} runs. Past {MAX_WITHOUT_RACE}, add "
            "--race and a --budget, which makes only the runs that settle the choice"
        )


def _check_use_of_tools(tasks: list[Task], settings: Settings) -> None:
    given = [
        name for name in ("tools", "world", *DATA) if getattr(settings, name) not in (None, [])
    ]
    if given and all(task.material is not None for task in tasks):
        source = settings.tasks if isinstance(settings.tasks, str | os.PathLike) else "each task"
        raise InputError(
            f"--{given[0]} is for a file of your own questions; "
            f"{'the bundled suite' if settings.tasks is None else source} brings its own tools"
        )


def _task_fingerprints(tasks: list[Task], users_tools: str, played_by: Any) -> dict[str, str]:
    """How a task is scored is left out: a changed answer is scored again, not run again."""
    worlds = {id(None): users_tools}
    for task in tasks:
        if id(task.material) not in worlds:
            worlds[id(task.material)] = digests.of_data(task.material)
    return {
        task.id: digests.of_data(
            [
                task.id,
                task.question,
                task.turns,
                task.history,
                task.user and played_by,
                task.system_prompt,
                worlds[id(task.material)],
            ]
        )
        for task in tasks
    }
