"""Carry out a plan in a folder: reuse what it holds, do the rest, and publish."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, cast

from archetypes.compare.comparison import (
    RECORD,
    SCORING,
    Comparison,
    check_nothing_is_lost,
    publish,
)
from archetypes.compare.contestants.metering import Tally
from archetypes.compare.report import terminal
from archetypes.compare.results import FORMAT, Result, ResultStore
from archetypes.compare.running.arena import Attempt, without_model_cache
from archetypes.compare.running.budget import Budget
from archetypes.compare.running.grading import graded, hidden, priced, scoring_row
from archetypes.compare.running.plan import Plan, Run
from archetypes.compare.running.refusal import lasting_refusal
from archetypes.compare.running.runner import run_all
from archetypes.compare.scoring import needs_judge
from archetypes.compare.tasks import Task
from archetypes.errors import InputError, ModelError
from archetypes.secrets import scrub


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, once what had finished is published."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__(f"what has finished is in {comparison.folder}")
        self.comparison = comparison


class Refused(ModelError):
    """A model refuses every request. What had finished is published."""

    def __init__(self, comparison: Comparison, message: str) -> None:
        super().__init__(message)
        self.comparison = comparison


class Job:
    def __init__(self, plan: Plan, show_progress: bool) -> None:
        self._plan, self._settings, self._shows = plan, plan.settings, show_progress
        self._prices = plan.settings.price_table
        self._budget = Budget(plan.settings.budget, self._prices)
        self._tasks = {task.id: task for task in plan.tasks}
        self._attempt: Callable[[Task, str], Attempt] = plan.arena.attempt
        # Fingerprints: of the runs that need nothing more, and of those that need a new score.
        self._done: set[str] = set()
        self._unscored: set[str] = set()
        self._refusal: str | None = None

    def run(self) -> Comparison:
        plan, out = self._plan, self._settings.out
        with ExitStack() as cleanup:
            cleanup.enter_context(without_model_cache())
            if out:
                self._store = ResultStore(Path(out).expanduser())
                cleanup.enter_context(self._store.locked())
                check_nothing_is_lost(self._store)
                self._find_stored()
            self._get_ready(cleanup)
            if not out:
                self._store = ResultStore(_new_folder())
                cleanup.enter_context(self._store.locked())
            record = self._start()
            again = f"--out {self._store.folder}"
            try:
                finished = self._work()
            except KeyboardInterrupt:
                notice = f"Interrupted. To go on, run the same command with {again}"
                raise Interrupted(publish(self._store, record, [notice])) from None
            if self._refusal:
                cause = scrub(self._refusal, plan.secrets).rstrip(".")
                notice = f"{cause}. Check the key, the model's name and the URL, then use {again}"
                raise Refused(publish(self._store, record, [notice]), notice)
            notices = [f"{self._budget.ending} and use {again}"] if finished < plan.size else []
            if plan.is_sample:
                notices.append(
                    f"That was 1 of the suite's {plan.tasks_in_all} tasks. For more, add {again} "
                    "and --limit 6 (one of each family) or --all (hours on a CPU)."
                )
            return publish(self._store, record, notices)

    def _find_stored(self) -> None:
        wanted = {run.fingerprint for run in self._plan.runs()}
        for result in self._store.ever_stored():
            if result["fingerprint"] in wanted and result["status"] != "error":
                (self._done if self._is_scored(result) else self._unscored).add(
                    result["fingerprint"]
                )
        self._unscored -= self._done

    def _is_scored(self, result: Result) -> bool:
        return result.get("scored_with") == self._plan.scoring_keys.get(result["task_id"])

    def _to_run(self) -> Iterator[Run]:
        stored = self._done | self._unscored
        return (run for run in self._plan.runs() if run.fingerprint not in stored)

    def _get_ready(self, cleanup: ExitStack) -> None:
        """Load only the models that are needed, and pay for imports and indexes before timing."""
        plan = self._plan
        busy = [plan.contestants[name] for name in dict.fromkeys(r.agent for r in self._to_run())]
        models = [model for each in busy for model in each.models]
        judges = [plan.judge] if plan.judge and len(self._done) < plan.size else []
        self._budget.check_prices(model.name for model in [*models, *judges])
        for model in judges if self._settings.ray else [*models, *judges]:
            model.load()
        if busy and self._settings.ray:
            from archetypes.compare.running.on_ray import cluster

            self._attempt = cleanup.enter_context(cluster(self._settings, plan.arena_fingerprint))
        elif busy:
            with plan.arena.equipment.open(plan.tasks[0]) as world:
                for each in busy:
                    each.build(world.tools, plan.tasks[0])

    def _start(self) -> dict[str, Any]:
        plan, store, missing = self._plan, self._store, set(self._done)

        def keep(result: Result) -> Result | None:
            is_wanted = result["fingerprint"] in missing and result["status"] != "error"
            if not is_wanted or not self._is_scored(result):
                return None
            missing.remove(result["fingerprint"])
            self._budget.add(result)
            family = self._tasks[result["task_id"]].family
            return priced({**result, "family": family}, self._prices)

        if moved := store.rewrite(keep, recall=True):
            self._say(f"Results that failed or no longer apply: {moved}, kept in {store.earlier}")
        record = {
            "format": FORMAT,
            "planned": plan.size,
            "settings": plan.describe(),
            "graphs": plan.graphs,
        }
        store.save(RECORD, record)
        store.save_lines(SCORING, (scoring_row(task, plan.secrets) for task in plan.tasks))
        counts = {"already done": len(self._done), "to score again": len(self._unscored)}
        self._say(
            f"Tasks: {len(plan.tasks)}. Agents: {len(plan.contestants)}. Runs: {plan.size}"
            + "".join(f", {count} {what}" for what, count in counts.items() if count)
            + f". Saving in {store.folder}"
        )
        for name, each in plan.contestants.items():
            if each.own and "tools" not in each.own.takes:
                self._say(f"{name} keeps its own tools, and is not given the others'.")
        return record

    def _work(self) -> int:
        plan, finished = self._plan, len(self._done)
        progress = terminal.Progress(finished, plan.size, list(plan.contestants))
        to_score = (run for run in plan.runs() if run.fingerprint in self._unscored)
        runs = chain(to_score if self._unscored else (), self._to_run())
        with self._store.appending() as append:

            def record(result: Result) -> None:
                append(result)
                self._budget.add(result)

            results = run_all(runs, self._do, self._settings.concurrency, record, self._may_start)
            with closing(results):
                for result in results:
                    finished += 1
                    if self._shows:
                        progress.show(result)
        return finished

    def _may_start(self, run: Run, active: int) -> bool:
        is_free = run.fingerprint in self._unscored and not needs_judge(run.task.scoring)
        return not self._refusal and (is_free or self._budget.allows(active))

    def _do(self, run: Run) -> Result:
        if run.fingerprint in self._unscored:
            result = self._store.recalled(run.fingerprint)
        else:
            attempt = self._attempt(run.task, run.agent)
            self._end_on(attempt.pop("refusal", None))
            contestant = self._plan.contestants[run.agent]
            used = ", ".join(attempt.get("tokens_by_model", ())) or None
            named = {
                "format": FORMAT,
                "fingerprint": run.fingerprint,
                "task_id": run.task.id,
                "question": run.task.question,
                "agent": run.agent,
                "repeat": run.repeat,
                "archetype": contestant.archetype,
                "model": contestant.model.name if contestant.model else used,
            }
            result = cast(Result, named | attempt)
        judge, tally = self._plan.judge, Tally()
        result = graded(result, run.task, self._plan.scoring_keys[run.task.id], judge, tally)
        if judge and not result["scored_with"]:
            self._end_on(lasting_refusal(tally.errors, [judge]))
        return hidden(priced(result, self._prices), self._plan.secrets)

    def _end_on(self, refusal: str | None) -> None:
        if refusal and not self._refusal:
            self._refusal = refusal

    def _say(self, text: str) -> None:
        if self._shows:
            print(terminal.clipped(text, 1000), flush=True)


def _new_folder() -> Path:
    parent = Path("comparisons")
    try:
        parent.mkdir(exist_ok=True)
        return parent / Path(mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M}-", dir=parent)).name
    except OSError as error:
        raise InputError(f"cannot write to ./{parent}: {error.strerror}; give --out") from None
