"""Choose a log's turns, and make a task of each."""

import heapq
import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from jsonschema import SchemaError
from jsonschema.validators import validator_for
from langchain_core.utils.json_schema import dereference_refs

from archetypes.compare import scoring
from archetypes.compare.common.settings import Settings
from archetypes.compare.common.tasks import LoggedTurn, Task
from archetypes.compare.fingerprints import digests
from archetypes.compare.logs.conversations import Conversation, Log, is_error, without_secrets
from archetypes.compare.logs.messages import calls_in, with_prompt_apart
from archetypes.compare.logs.replay import (
    as_made,
    logged_calls,
    replaying,
    stand_ins,
    writes_among,
)
from archetypes.compare.logs.rows import rows_of
from archetypes.errors import InputError
from archetypes.files.tables import MAX_ROWS
from archetypes.toolbox.lookup import check_read_only

_Schemas = Mapping[str, dict[str, Any]]
_Chosen = tuple[Conversation, Sequence[int]]


def log_tasks(
    settings: Settings, given: _Schemas, reads: Collection[str]
) -> tuple[list[Task], dict[str, Any]]:
    """The tasks, and what is known of the whole log. `given` are the schemas of `--tools`."""
    log, facts = Log(), {"conversations": 0, "turns": 0, "turns_with_a_write": 0}
    is_file = isinstance(settings.tasks, str | os.PathLike)
    source = Path(settings.tasks).name if is_file else "the log"
    chosen = _sample(log.conversations(rows_of(settings.tasks)), reads, settings, facts)
    if not chosen:
        raise InputError(f"{source} has no turn that can be used. {log.what_was_skipped()}")
    ready: dict[int, Conversation] = {}
    for conversation, _ in chosen:
        if id(conversation) not in ready:
            ready[id(conversation)] = _prepared(conversation, log.tools, given, settings)
    check_read_only(settings.read_only, [*log.tools | dict(given)])
    is_judged = bool(settings.judge or settings.judge_base_url)
    tasks = [_task(ready[id(each)], turn, frozenset(reads), is_judged) for each, turn in chosen]
    said = {"skipped": log.skipped.total(), "why_skipped": log.what_was_skipped()}
    return tasks, facts | said | {"sampled": len(tasks), "read_only": sorted(reads)}


def _sample(
    conversations: Iterator[Conversation],
    reads: Collection[str],
    settings: Settings,
    facts: dict[str, int],
) -> list[_Chosen]:
    """In a seeded order, a turn with a write and one without by turns, while both kinds last.

    A higher limit only adds turns, so the runs of a lower one are reused.
    """
    most = min(settings.limit or MAX_ROWS, MAX_ROWS)
    kept: dict[bool, list[tuple[str, int, _Chosen]]] = {True: [], False: []}
    for conversation in conversations:
        facts["conversations"] += 1
        for turn in conversation["turns"]:
            number, start, end = turn
            calls = (
                c for m in conversation["messages"][start:end] for c in m.get("tool_calls", ())
            )
            writes = any(call["function"]["name"] not in reads for call in calls)
            facts["turns"] += 1
            facts["turns_with_a_write"] += writes
            if facts["turns"] > most == MAX_ROWS:
                raise InputError(f"the log is over the limit of {most:,} turns; give a --limit")
            rank = digests.of_data([settings.seed, conversation["id"], number])
            add = heapq.heappush if len(kept[writes]) < most else heapq.heappushpop
            add(kept[writes], (rank, facts["turns"], (conversation, turn)))
    in_order = zip_longest(*(sorted(each, reverse=True) for each in kept.values()))
    return [each[2] for each in filter(None, chain.from_iterable(in_order))][:most]


def _prepared(
    conversation: Conversation, logged: _Schemas, given: _Schemas, settings: Settings
) -> Conversation:
    """A row with no tools has all those of the log."""
    tools = {each["function"]["name"]: each for each in conversation["tools"]} or dict(logged)
    tools |= given
    for name, _, result in calls_in(conversation["messages"]):
        if name in logged:
            tools.setdefault(name, logged[name])
        elif name not in tools and not is_error(result):  # or else the agent made it up
            raise InputError(
                f"the log calls {name[:80]!r}, and has no schema for it; give the agent's tools "
                "with --tools, as module:attr or as a JSON file of schemas"
            )
    for tool in tools.values():
        _check_schema(json.dumps(tool))
    prepared = without_secrets(conversation | {"tools": list(tools.values())})
    for message in prepared["messages"] if settings.logged_model else ():
        message |= {"model": settings.logged_model} if message["role"] == "assistant" else {}
    return prepared | {"digest": digests.of_data([prepared["messages"], prepared["tools"]])}


@lru_cache(maxsize=1000)
def _check_schema(written: str) -> None:
    tool = json.loads(written)["function"]
    try:
        validator_for(tool["parameters"]).check_schema(tool["parameters"])
        dereference_refs(tool["parameters"])  # it refuses a reference to an address
    except (SchemaError, ValueError, LookupError, TypeError, RecursionError) as error:
        cause = getattr(error, "message", str(error))[:200]
        raise InputError(
            f"the schema of {tool['name'][:80]!r} is not valid: {cause}; give one with --tools"
        ) from None


def _task(row: Conversation, place: Sequence[int], reads: frozenset[str], is_judged: bool) -> Task:
    (number, start, end), messages = place, row["messages"]
    turn = LoggedTurn(row["id"], messages, row["tools"], start, end, reads)
    tools = stand_ins(turn)
    calls, last = logged_calls(turn.own, tools), turn.own[-1]
    spec = {
        "scorer": "side_by_side" if is_judged else "agreement",
        "answers": [],
        "writes": writes_among(calls, reads),
        "failed": [call | {"error": said["content"]} for call, said in calls if is_error(said)],
        "reply": last["content"] if last["role"] == "assistant" else None,
        "logged": {"conversation": row["id"], "turn": number, "start": start},
    }
    if "turn" in row and "expected_calls" in row:
        writes = _corrected(row["expected_calls"], tools, reads, f"{row['id']}/{number}")
        spec |= {"writes": writes, "is_corrected": writes != spec["writes"]}
    prompt, history = with_prompt_apart(messages[:start])
    return Task(
        id=f"{row['id']}/{number}",
        question=messages[start]["content"],
        family="all",
        expected=(),
        open_world=partial(replaying, turn),
        scorer=scoring.scorer_for(spec),
        system_prompt=prompt,
        material=[row["digest"], sorted(reads)],
        scoring=spec,
        history=history,
        group=row["group"],
        logged=turn,
    )


def _corrected(calls: Any, tools: Mapping[str, Any], reads: Collection[str], id: str) -> list[Any]:
    writers = [name for name in tools if name not in reads]
    for call in calls if isinstance(calls, list) else [None]:
        match call:
            case {"tool": str(name), "args": dict()} if name in writers:
                continue
        raise InputError(
            f'turn {id}: `expected_calls` should be [{{"tool": "NAME", "args": {{…}}}}], or [] '
            f"for none, with these tools: {', '.join(writers)}"
        )
    return [as_made(tools[call["tool"]], call["args"]) for call in calls]
