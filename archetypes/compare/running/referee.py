"""Make one run and score it, within the budget and at the pace that the provider allows."""

import threading
from collections.abc import Callable
from functools import partial
from typing import cast

from archetypes.compare.common.results import FORMAT, Result
from archetypes.compare.common.tasks import Task
from archetypes.compare.contestants.metering import Tally
from archetypes.compare.running.arena import Attempt
from archetypes.compare.running.budget import Budget
from archetypes.compare.running.grading import graded, hidden, priced
from archetypes.compare.running.pace import Pace
from archetypes.compare.running.plan import Plan, Run
from archetypes.compare.running.refusal import Trouble, trouble_in
from archetypes.kit import Stop

_OVER_BUDGET = "the budget was spent before it ended"


class Referee:
    """`remote`, once set, makes the runs in place of the plan's arena."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self.prices = plan, plan.settings.price_table
        self.budget = Budget(None if plan.settings.offline else plan.settings.budget, self.prices)
        self.pace = Pace(plan.settings.concurrency)
        self.remote: Callable[[Task, str, int], Attempt] | None = None
        self.user_failures: list[str] = []
        self._closed = threading.Event()

    def close(self) -> None:
        """Runs that are still going make no further model call, and store nothing."""
        self._closed.set()
        self.pace.stopped.set()

    def play(self, run: Run, set_aside: Callable[[Result], None]) -> Result | None:
        """None if a provider, the budget or a simulated user cut the run short."""

        def attempt() -> tuple[Result | None, Trouble | None]:
            result, trouble, cut_by = self._attempt(run)
            if not cut_by and (not trouble or trouble.is_error):
                return result, trouble
            result["status"], result["reason"] = "error", trouble.cause if trouble else cut_by
            self.budget.add(result := self._graded(run, result)[0], run.fingerprint)
            if not self._closed.is_set():
                set_aside(self._finished(result))
            return None, trouble

        result = self.pace.patiently(attempt)
        return result and self.score(run, result)

    def score(self, run: Run, result: Result) -> Result:
        result = self.pace.patiently(partial(self._graded, run, result))
        self.budget.add(result, run.fingerprint)
        return self._finished(result)

    def _attempt(self, run: Run) -> tuple[Result, Trouble | None, str | None]:
        was_cut = False

        def before_call() -> None:
            nonlocal was_cut
            if self._closed.is_set() or not self.budget.allows():
                was_cut = True
                raise Stop(_OVER_BUDGET)

        if self.remote:
            attempt = self.remote(run.task, run.agent, run.repeat)
        else:
            spend = partial(self.budget.spend, run.fingerprint)
            attempt = self._plan.arena.attempt(run.task, run.agent, run.repeat, before_call, spend)
        trouble, contestant = attempt.pop("trouble", None), self._plan.contestants[run.agent]
        cut_by = _OVER_BUDGET if was_cut else None
        if (failure := attempt.pop("user_failure", None)) and not was_cut:
            cut_by = f"the simulated user failed: {failure}"
            self.user_failures += [] if trouble else [failure]
        used = ", ".join(attempt.get("tokens_by_model", ())) or None
        named = {
            "format": FORMAT,
            "fingerprint": run.fingerprint,
            "task_id": run.task.id,
            "question": run.task.question,
            "agent": run.agent,
            "repeat": run.repeat,
            "concurrency": self._plan.settings.concurrency,
            "archetype": contestant.archetype,
            "model": contestant.model.name if contestant.model else used,
        }
        named |= {"group": run.task.group} if run.task.group else {}
        return cast(Result, named | attempt), self._placed(trouble, run), cut_by

    def _graded(self, run: Run, result: Result) -> tuple[Result, Trouble | None]:
        judge, tally = self._plan.judge, Tally()
        with self._plan.arena.recorded("the scorer", run.repeat):
            result = graded(result, run.task, self._plan.scoring_keys[run.task.id], judge, tally)
        is_unjudged = judge and not result["scored_with"]
        trouble = trouble_in(tally.errors, [judge]) if judge and is_unjudged else None
        return result, self._placed(trouble, run)

    def _placed(self, trouble: Trouble | None, run: Run) -> Trouble | None:
        """Offline, trouble is a miss, which is this run's and no provider's."""
        if trouble and self._plan.settings.offline:
            return trouble._replace(cause=f"{run.agent}, on task {run.task.id}: {trouble.cause}")
        return trouble

    def _finished(self, result: Result) -> Result:
        return hidden(priced(result, self.prices), self._plan.secrets)
