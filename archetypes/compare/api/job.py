"""Carry out a plan in a folder: reuse what it holds, do the rest, and publish."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from archetypes.compare.analysis.gate import Gate
from archetypes.compare.analysis.race.choosing import next_runs
from archetypes.compare.analysis.race.table import Table
from archetypes.compare.api.comparison import (
    Comparison,
    check_nothing_is_lost,
    publish,
    stored_record,
    withdraw,
)
from archetypes.compare.common.results import (
    FORMAT,
    RECORD,
    SCORING,
    Result,
    ResultStore,
    all_calls,
)
from archetypes.compare.report import terminal
from archetypes.compare.running import on_logs
from archetypes.compare.running.arena import without_model_cache
from archetypes.compare.running.grading import has_lost_text, priced, scoring_rows
from archetypes.compare.running.plan import Plan, Run
from archetypes.compare.running.referee import Referee
from archetypes.compare.running.runner import run_all
from archetypes.compare.scoring import needs_judge
from archetypes.errors import InputError, ModelError
from archetypes.models import NotRecorded
from archetypes.secrets import scrub


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, once what had finished is published."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__(f"what has finished is in {comparison.folder}")
        self.comparison = comparison


class Refused(ModelError):
    """A model cannot be used. What had finished is published."""

    def __init__(self, comparison: Comparison, message: str) -> None:
        super().__init__(message)
        self.comparison = comparison


class Missed(Refused, NotRecorded):
    """Offline, a request is not in the recording. What had finished is published."""


class Job:
    def __init__(self, plan: Plan, show_progress: bool) -> None:
        self._plan, self._shows = plan, show_progress
        self._gate = Gate.of(plan.settings, list(plan.contestants), plan.settings.out)
        # Fingerprints: of the runs that need nothing more, and of those that need a new score.
        self._done: set[str] = set()
        self._unscored: set[str] = set()
        self._stay_failed: set[str] = set()
        self._made_again: set[str] = set()
        self._notices: list[str] = []
        self._race: Table | None = None

    def run(self) -> Comparison:
        plan, out = self._plan, self._plan.settings.out
        with ExitStack() as cleanup:
            cleanup.enter_context(without_model_cache())
            for own in filter(None, (part.own for part in plan.parts)):
                cleanup.enter_context(own.without_caches())
            if out:
                self._store = ResultStore(Path(out).expanduser())
                cleanup.enter_context(self._store.locked())
                check_nothing_is_lost(self._store)
                plan.go_on_from(stored_record(self._store), self._store.rows())
            self._referee, self._heats = Referee(plan), plan.heats
            if out:
                self._find_stored()
            self._get_ready(cleanup)
            if not out:
                self._store = ResultStore(_new_folder())
                cleanup.enter_context(self._store.locked())
            return self._finish(self._start())

    def _finish(self, record: dict[str, Any]) -> Comparison:
        """However the work ends, the report is of what the folder then holds."""
        plan, folder = self._plan, self._store.folder
        again = "the same --out" if folder.is_absolute() else f"--out {folder}"

        def published(*notices: str) -> Comparison:
            return publish(self._store, record, [*notices, *self._notices], self._gate)

        interrupted = f"Interrupted. To go on, run the same command with {again}"
        try:
            finished = self._work(record["settings"])
        except KeyboardInterrupt:
            raise Interrupted(published(interrupted)) from None
        except BaseException:
            with suppress(OSError):
                published(interrupted)
            raise
        if cause := self._referee.pace.cause:
            if plan.settings.offline:
                notice = f"{scrub(cause, plan.secrets)}, without --offline."
                raise Missed(published(notice), notice)
            notice = f"{scrub(cause, plan.secrets)}, then use {again}"
            raise Refused(published(notice), notice)
        notices, failures = [], self._referee.user_failures
        if failures:
            notices.append(
                f"Runs left unmade, as the simulated user failed: {len(failures)}. The first "
                f"failure was {scrub(failures[0], plan.secrets)[:300]}. To make them, use {again}"
            )
            if not finished:
                raise Refused(published(*notices), notices[0])
        if self._race:
            self._store.save(RECORD, record := record | {"planned": finished})
            if plan.settings.budget and next_runs(self._race.race()).any():
                budget, used_up = self._referee.budget, "To go on with the race, raise --budget"
                notices.append(f"{used_up if budget.allows() else budget.ending} and use {again}")
        elif finished + len(failures) < plan.size:
            notices.append(f"{self._referee.budget.ending} and use {again}")
        if plan.is_sample and len(plan.all_tasks) == 1:
            notices.append(
                f"That was 1 of the suite's {plan.tasks_in_all} tasks. For more, add {again} "
                "and --limit 8 (one of each family) or --all (hours on a CPU)."
            )
        return published(*notices)

    def _find_stored(self) -> None:
        plan = self._plan
        wanted = {run.fingerprint for run in plan.runs()}
        failed = set()
        for result in self._store.ever_stored():
            if (fingerprint := result["fingerprint"]) not in wanted:
                continue
            if result["status"] == "error":
                self._referee.budget.add(result)
                failed.add(fingerprint)
            elif not self._may_reuse(result):
                self._made_again.add(fingerprint)
            elif self._is_scored(result):
                self._done.add(fingerprint)
            elif not has_lost_text(result):
                self._unscored.add(fingerprint)
        self._unscored -= self._done
        # A failed run is tried again only by a command that asks for it.
        self._stay_failed = set(filter(plan.is_kept, failed - self._done - self._unscored))
        self._done |= self._stay_failed

    def _is_scored(self, result: Result) -> bool:
        return result.get("scored_with") == self._plan.scoring_keys.get(result["task_id"])

    def _may_reuse(self, result: Result) -> bool:
        """Not if the recording would then lack it. Offline, a replay is free and checks more."""
        if self._plan.settings.offline:
            return False
        recording = self._plan.arena.recording
        answered = (call for call in all_calls(result) if "at" in call and "logged" not in call)
        return not recording or all(
            recording.file.find(call.get("recorded_as", "")) for call in answered
        )

    def _to_run(self) -> Iterator[Run]:
        stored = self._done | self._unscored
        return (run for run in self._plan.runs() if run.fingerprint not in stored)

    def _get_ready(self, cleanup: ExitStack) -> None:
        """Load only the models that are needed, and pay for imports and indexes before timing."""
        plan, settings = self._plan, self._plan.settings
        busy = [plan.contestants[name] for name in dict.fromkeys(r.agent for r in self._to_run())]
        models = [model for each in busy for model in each.models]
        models += [plan.user] if plan.user and any(r.task.user for r in self._to_run()) else []
        judges = [plan.judge] if plan.judge and len(self._done) < plan.size else []
        self._referee.budget.check_prices([*models, *judges])
        for model in judges if settings.ray else [*models, *judges]:
            model.load()
        if busy and settings.ray:
            from archetypes.compare.running.on_ray import cluster

            self._referee.remote = cleanup.enter_context(cluster(settings, plan.arena_fingerprint))
        elif busy:
            with plan.arena.equipment.open(plan.tasks[0]) as world:
                for each in busy:
                    with plan.arena.recorded(each.label, repeat=0):
                        each.build(world.tools, plan.tasks[0])

    def _start(self) -> dict[str, Any]:
        plan, store, missing = self._plan, self._store, set(self._done)
        left = rescored = 0
        for result in store.rows():
            if result["fingerprint"] in self._unscored:
                rescored += bool(result.get("scored_with"))
            elif result["fingerprint"] not in self._made_again:
                left += result["status"] != "error" and result["fingerprint"] not in self._done
        if left:
            self._notices.append(
                f"Runs that no longer apply, as a task, a contestant or code changed or was left "
                f"out: {left}. They are in {store.earlier.name}, and come back if their "
                "settings do."
            )
        if rescored:
            self._notices.append(f"Runs scored again, as the answer or scorer changed: {rescored}.")

        def keep(result: Result) -> Result | None:
            if result["fingerprint"] not in missing:
                return None
            is_whole = result["status"] != "error" and self._may_reuse(result)
            if is_whole and self._is_scored(result):
                self._referee.budget.add(result)
            elif result["fingerprint"] not in self._stay_failed:
                return None
            missing.remove(result["fingerprint"])
            family = plan.all_tasks[result["task_id"]].family
            return priced({**result, "family": family}, self._referee.prices)

        record = {
            "format": FORMAT,
            "planned": plan.whole_size,
            "settings": plan.describe(),
            "graphs": plan.graphs,
            "recipes": plan.recipes(),
            "rescoring": plan.rescoring,
            "heats": self._heats,
        }
        store.save(RECORD, record)
        withdraw(store)
        store.rewrite(keep, recall=True)
        store.save_lines(SCORING, scoring_rows(plan.all_tasks.values(), plan.secrets))
        return record

    def _work(self, settings: dict[str, Any]) -> int:
        plan, finished, referee = self._plan, len(self._done), self._referee
        self._announce()
        is_timed = plan.settings.concurrency == 1 and not plan.settings.recording
        progress = terminal.Progress(finished, plan.size, list(plan.contestants), is_timed)
        with self._store.appending() as append, closing(referee), progress.waiting(self._shows):

            def record(result: Result | None) -> None:
                if result:
                    append(result)
                if result and self._race:
                    self._race.add(result)

            def announce(run: Run) -> None:
                if self._shows and run.fingerprint not in self._unscored:
                    progress.begin(run.task.id, run.agent)

            for runs in self._rounds(settings):
                results = run_all(
                    runs, self._do, plan.settings.concurrency, record, self._may_start, announce
                )
                with closing(results):
                    for result in filter(None, results):
                        finished += 1
                        if self._shows:
                            progress.show(result)
        return finished

    def _rounds(self, settings: dict[str, Any]) -> Iterator[Iterable[Run]]:
        """A race's round ends before the next is chosen, so timing has no say in the choice."""
        plan = self._plan
        to_score = (
            (r for r in plan.runs() if r.fingerprint in self._unscored) if self._unscored else ()
        )
        if not self._heats:
            yield chain(to_score, self._to_run())
            return
        yield to_score
        self._race = Table(self._heats, settings)
        for result in self._store.rows():
            self._race.add(result)
        for places in self._race.rounds():
            yield [plan.run(*place) for place in places]

    def _may_start(self, run: Run, active: int) -> bool:
        is_free = run.fingerprint in self._unscored and not needs_judge(run.task.scoring)
        is_paid = self._referee.budget.allows(active) and not (self._race and self._race.left <= 0)
        return self._referee.pace.allows(active) and (is_free or is_paid)

    def _do(self, run: Run) -> Result | None:
        if run.fingerprint in self._unscored:
            return self._referee.score(run, self._store.recalled(run.fingerprint))
        return self._referee.play(run, self._store.set_aside)

    def _announce(self) -> None:
        plan = self._plan
        counts = {"already done": len(self._done), "to score again": len(self._unscored)}
        lines = [
            *self._notices,
            f"Tasks: {len(plan.all_tasks)}. Agents: {len(plan.contestants)}. Runs: "
            + f"{'a race, of at most ' if self._heats else ''}{plan.size}"
            + "".join(f", {count} {what}" for what, count in counts.items() if count)
            + f". Saving in {self._store.folder}",
        ]
        lines += on_logs.announcement(plan.log, plan.parts, plan.judge)
        if plan.rescoring:
            lines.append(f"The scorer is {plan.rescoring['name']}, as `archetypes report` set it.")
        for name, each in {part.label: part for part in plan.parts}.items():
            if each.own and "tools" not in each.own.takes:
                lines.append(f"{name} keeps its own tools, and is not given the others'.")
        for line in lines if self._shows else ():
            print(terminal.clipped(line, 1000), flush=True)


def _new_folder() -> Path:
    parent = Path("comparisons")
    try:
        parent.mkdir(exist_ok=True)
        return parent / Path(mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M}-", dir=parent)).name
    except OSError as error:
        raise InputError(f"cannot write to ./{parent}: {error.strerror}; give --out") from None
