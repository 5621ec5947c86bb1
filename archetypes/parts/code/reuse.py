"""Code that is run again makes no write twice. The call gives its earlier result, so it goes on.

Within one piece of code, equal writes are each meant, unless the code may be trying again.
"""

import ast
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Mapping, Sequence

from archetypes.kit import Action, Run, Step, to_json
from archetypes.parts.code.cells import Cell
from archetypes.parts.code.functions import functions
from archetypes.parts.writes import as_action

WITHHELD = "withheld"  # in the place of a call's id


class Reuse:
    """For the last of these cells. Each earlier result stands in for one call, in their order."""

    def __init__(self, cells: Sequence[Cell], steps: Mapping[str, Step]) -> None:
        self._steps = steps
        self._earlier: dict[str, deque[str]] = defaultdict(deque)
        self._unfinished: set[str] = set()  # of code that went wrong, until other code gets by
        self._own: list[str] = []
        self._before_failure: dict[str, str] = {}
        self.ran_as = {asked: i for each in cells for asked, i in each.ran_as.items()}
        *ended, cell = cells
        self._code = [cell.code, *(each.code for each in ended if "def " in each.code)]
        for each in ended:
            self._unfinished.difference_update(writes := self._writes(each.ids))
            self._unfinished.update(writes if each.went_wrong else ())
        for call_id in dict.fromkeys(self._writes(i for each in ended for i in each.ids)):
            self._earlier[self._key(steps[call_id])].append(call_id)
        for _, ids in list(cell.each_round())[:-1]:  # the last has yet to be given
            self.given(ids)

    def given(self, ids: Sequence[str]) -> None:
        for call_id in self._writes(ids):
            self._own.append(call_id)
            if call_id in (left := self._earlier[self._key(self._steps[call_id])]):
                left.remove(call_id)
        if not all(call_id in self._steps and self._steps[call_id]["ok"] for call_id in ids):
            self._before_failure |= {self._key(self._steps[each]): each for each in self._own}
            self._own = []

    def instead_of(self, calls: Sequence[Action], run: Run) -> list[str | None]:
        """After a failure, the writes that followed one are no reason to make it again."""
        if not (self._unfinished or self._before_failure):
            return [None] * len(calls)
        taken: set[str] = set()
        earlier = run.already_made([*map(self._as_edited, calls)], starts_over=True)
        return [self._like(made, taken) if made and made["ok"] else None for made in earlier]

    def are_meant(self, calls: Sequence[Action], reused: Sequence[str | None], run: Run) -> bool:
        """Whether the round has equal writes, and none that is really a repeat."""
        writes = [key_of(call) for call in calls if run.effect(call.tool) != "read"]
        if not (writes and (self._own or len(writes) > 1)):
            return False
        made = zip(run.already_made(calls), reused, strict=True)
        if not (again := [step for step, is_reused in made if step and not is_reused]):
            return len(set(writes)) < len(writes)
        own = set(self._own)
        if not all(
            (call := step["call"]) and call["id"] in own and not self._earlier[self._key(step)]
            for step in again
        ):
            return False
        reads = functions(name for name in run.tools if run.effect(name) == "read")
        return not any(_may_try_again(code, reads) for code in self._code)

    def _as_edited(self, call: Action) -> Action:
        step = self._steps.get(self.ran_as.get(key_of(call), ""))
        return as_action(step["call"]) if step and step["call"] else call

    def _like(self, made: Step, taken: set[str]) -> str | None:
        if found := self._take(made, taken, among=self._unfinished):
            return found
        # The code itself tries again. An unmarked tool may only read, and its result be stale.
        found = self._before_failure.get(self._key(made))
        return WITHHELD if found and not made["effect"] else found

    def for_refused(self, step: Step, taken: set[str]) -> str | None:
        """The turn's own rule has refused a repeat, as of a look-up by an unmarked tool."""
        return self._take(step, taken) if step["problem"] == "repeated" else None

    def _take(self, like: Step, taken: set[str], among: set[str] | None = None) -> str | None:
        left = [each for each in self._earlier[self._key(like)] if each not in taken]
        found = left[-1:] if among is None else [each for each in left if each in among][:1]
        taken.update(found)
        return next(iter(found), None)

    def _writes(self, ids: Iterable[str]) -> list[str]:
        made = ((call_id, self._steps.get(call_id)) for call_id in ids)
        return [
            call_id for call_id, step in made if step and step["ok"] and step["effect"] != "read"
        ]

    @staticmethod
    def _key(step: Step) -> str:
        return key_of(as_action(step["call"])) if step["call"] else ""


def key_of(call: Action) -> str:
    return to_json([call.tool, sorted(call.args.items())])


def _may_try_again(code: str, reads: Container[str]) -> bool:
    """It awaits more than reads in an `except`, or in a loop that a condition ends."""

    def is_conditional(node: ast.AST) -> bool:
        exits = (isinstance(each, ast.Break | ast.Return) for each in ast.walk(node))
        is_left_early = isinstance(node, ast.For) and any(exits)
        return is_left_early or isinstance(node, ast.While | ast.ExceptHandler)

    try:
        return any(
            isinstance(each, ast.Await) and ast.unparse(each.value).partition("(")[0] not in reads
            for block in filter(is_conditional, ast.walk(ast.parse(code)))
            for each in ast.walk(block)
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True
