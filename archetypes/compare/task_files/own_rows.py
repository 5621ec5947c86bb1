"""Make a task from one row: what each column means."""

import re
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from archetypes.compare import scoring
from archetypes.compare.common.tasks import MAX_TURNS, Spec, Task, World, joined
from archetypes.compare.logs.messages import with_prompt_apart
from archetypes.compare.task_files import cells
from archetypes.compare.task_files.cells import Row, is_filled, items, text
from archetypes.compare.task_files.columns import NAMES, READ, advice_on
from archetypes.errors import InputError

_TRUTH = {"true": "yes", "false": "no"}
_THOUSANDS_OR_DECIMAL = re.compile(r"(?<![\d.,])(?<!\d\s)[1-9]\d{0,2},\d{3}(?![\d.,])")
# The one scorer that reads each of these columns.
_READERS = {
    "tolerance": "number",
    "rubric": "judge",
    "sources": "citations",
    "end_state": "end_state",
}


class Benchmark(NamedTuple):
    """What a public format brings beside its columns."""

    scoring: Spec
    open_world: Any = None
    material: Any = None
    rules_file: Path | None = None


class OwnTasks:
    """Makes the tasks of one source, and notes the columns that it did not read.

    Args:
        allowed: The functions that a row may name as its scorer. None is any.
        decimal_commas: The file comes from where 1,5 is one and a half.
    """

    def __init__(
        self,
        scorer: scoring.ScorerChoice,
        allowed: Collection[str] | None = None,
        *,
        decimal_commas: bool = False,
    ) -> None:
        self._default = scoring.choose(scorer) if scorer else None
        self._allowed = None if allowed is None else [*allowed, str(scorer)]
        self._chosen: dict[str, tuple[dict[str, Any], Callable[..., Any] | None]] = {}
        self._decimal_commas = decimal_commas
        self.ignored: dict[str, None] = {}  # the columns that mean nothing here, in order
        self.unread: dict[str, str] = {}  # those that seem meant for us, and what to do

    def task(self, row: Row, benchmark: Benchmark | None = None) -> Task | None:
        """None for a row that was prepared and left blank. The id is empty if the row has none."""
        turns, user = self._conversation(row)
        question = text(row, "question") or joined(turns) or user
        if not question:
            prepared = {*NAMES["id"], *NAMES["family"], "scorer", "#", "№", "no", "no."}
            if not any(is_filled(value) for key, value in row.items() if key not in prepared):
                return None
            if not (
                given := [f"`{name}`" for name in ("question", "turns", "user") if name in row]
            ):
                found = [key[:40] for key in row][:20]
                raise InputError(f"there is no `question` among its fields {found}")
            raise InputError(f"{' or '.join(given)} is empty")
        brought = benchmark.scoring if benchmark else {}
        spec, own = self._spec(row, question, brought, bool(turns or user))
        if not benchmark:
            self._note_unread(row, spec)
        prompt, history = with_prompt_apart(cells.history(row))
        task = Task(
            id=text(row, "id"),
            question=question,
            family=text(row, "family") or "all",
            expected=tuple(spec["answers"]),
            open_world=lambda: nullcontext(World(tools=())),
            scorer=scoring.scorer_for(spec, own=own),
            system_prompt=text(row, "system_prompt") or prompt or scoring.prompt_for(spec),
            scoring=spec,
            turns=tuple(turns),
            user=user or None,
            history=history,
            group=text(row, "conversation_id") or None,
        )
        if benchmark and benchmark.open_world:
            _, open_world, material, rules_file = benchmark
            return replace(task, open_world=open_world, material=material, rules_file=rules_file)
        return task

    def _conversation(self, row: Row) -> tuple[list[str], str]:
        has_question = is_filled(row.get("question"))
        given = [name for name in ("turns", "user") if is_filled(row.get(name))]
        for name in list(given) if has_question else ():
            # Beside a question, a name or a count is the file's own business.
            is_short = not isinstance(row[name], list) and len(str(row[name]).split()) <= 3
            if is_short and (name == "user" or str(row[name]).replace(".", "").isdigit()):
                self.unread.setdefault(name, "it takes the place of `question`, which is given")
                given.remove(name)
        if len(given) + has_question > 1:
            both = " and ".join(f"`{name}`" for name in [*["question"] * has_question, *given])
            raise InputError(f"it has {both}; a task has one of them")
        turns = cells.texts(row, "turns") if "turns" in given else []
        if len(turns) > MAX_TURNS:
            raise InputError(f"`turns` is over the limit of {MAX_TURNS:,} messages")
        return turns, text(row, "user") if "user" in given else ""

    def _note_unread(self, row: Row, spec: Spec) -> None:
        filled = [name for name in row if name and is_filled(row[name])]
        for name in filled:
            if name not in READ and name not in self.ignored:
                self.ignored[name] = None
                if advice := advice_on(name, has_function="function" in spec):
                    self.unread[name] = advice
        for names in NAMES.values():
            first, *others = [name for name in names if name in row] or [""]
            self.unread |= {name: f"`{first}` is read instead" for name in others if name in filled}
        for name, reader in _READERS.items():
            if name in spec and not {reader, "function"} & set(scoring.names_in(spec)):
                self.unread[name] = f"only the scorer `{reader}` reads it"

    def _spec(
        self, row: Row, question: str, brought: Spec, is_conversation: bool
    ) -> tuple[dict[str, Any], Callable[..., Any] | None]:
        named = row["scorer"] if callable(row.get("scorer")) else text(row, "scorer")
        if isinstance(named, str) and named:
            if named not in self._chosen:
                self._chosen[named] = scoring.choose(named, self._allowed)
            chosen, own = self._chosen[named]
        else:
            chosen, own = scoring.choose(named) if named else self._default or ({}, None)
        spec = {**brought, **chosen}
        names = scoring.names_in(spec) if "scorer" in spec else []
        separators = ["\n"] if "regex" in names else [r"[|\n]", ";"]
        answers = [*items(row, "answer", []), *items(row, "aliases", separators)]
        if answers and "regex" not in names and answers[0].lower() in _TRUTH:
            answers.append(_TRUTH[answers[0].lower()])
        spec["answers"] = list(dict.fromkeys(answers))
        spec |= {key: given for key in ("tolerance", "rubric") if (given := text(row, key))}
        if sources := items(row, "sources", [r"[|\n;]|,\s"]):
            spec["sources"] = sources
        if tools := items(row, "tools", [r"[|\n;,]"]):
            spec["tools"] = [] if [name.lower() for name in tools] == ["none"] else tools
        if is_filled(row.get("end_state")):
            spec["end_state"] = cells.json_value(row["end_state"])
        elif names == ["end_state"] and answers:
            spec["end_state"] = cells.json_value(answers[0])
        if (calls := cells.calls(row, "expected_calls")) is not None:
            spec["expected_calls"] = calls
        if must_say := cells.texts(row, "must_say"):
            spec["must_say"] = must_say
        if "end_state" in spec and "expected_calls" in spec:
            raise InputError("it has `end_state` and `expected_calls`; a task has one of them")
        spec = scoring.with_required({"scorer": _usual_scorer(spec, is_conversation)} | spec)
        if not scoring.is_rescorable(spec):
            spec["question"] = question
        if own:
            spec["row"] = cells.plain(
                {k: v for k, v in row.items() if k != "scorer" and not brought}
            )
        self._check(spec)
        return spec, own

    def _check(self, spec: Spec) -> None:
        scoring.check(spec)
        if self._decimal_commas and "number" in scoring.names_in(spec):
            for written in [*spec["answers"], spec.get("tolerance", "")]:
                if found := _THOUSANDS_OR_DECIMAL.search(written):
                    readings = " or ".join(found[0].replace(",", mark) for mark in ("", "."))
                    raise InputError(f"{found[0]} can be read in two ways; write {readings}")


def _usual_scorer(spec: Spec, is_conversation: bool) -> str:
    if spec["answers"]:
        # To ask for a bare answer would spoil every other turn of a conversation.
        name = "number" if "tolerance" in spec else "contains" if is_conversation else "exact"
        return f"{name}+end_state" if "end_state" in spec else name
    by_column = {"end_state": "end_state", "sources": "citations", "tools": "tools"}
    return next((name for column, name in by_column.items() if column in spec), "none")
