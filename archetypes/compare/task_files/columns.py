"""The names of a task file's columns, and the columns that seem meant for us but are not read."""

import re
from difflib import get_close_matches
from typing import Any

# Beside one of these, `answer` is the reply that was once given, as in a ragas file.
RIGHT_ANSWER = (
    *("expected", "expected_answer", "correct_answer", "ground_truth", "ground_truths"),
    *("ground_truth_answer", "reference_answer", "gold_answer", "golden_answer", "ideal_answer"),
    *("true_answer", "right_answer", "expected_output", "expected_response", "правильный_ответ"),
)
ANSWER = ("answer", "answers", "ответ")
# Each column's names, of which the first that a row has is used.
NAMES = {
    "id": ("id", "_id", "task_id"),
    "answer": (*RIGHT_ANSWER, *ANSWER),
    "aliases": (
        *("aliases", "answer_aliases", "accepted", "accepted_answers", "alternatives"),
        *("other_answers", "other_accepted_answers"),
    ),
    "family": ("family", "category"),
    "tools": ("expected_tools", "expected_tool", "tools"),
    "sources": ("sources", "expected_sources"),
}
READ = {
    *(name for names in NAMES.values() for name in names),
    *("question", "turns", "user", "history", "conversation_id", "system_prompt", "scorer"),
    *("tolerance", "rubric", "end_state", "expected_calls", "must_say"),
}
# What other tools, and people who have not read the docs, call our columns.
_ELSEWHERE = {
    "turns": r"(user_)?(turns?|messages?)_?\d*|conversation|dialog(ue)?"
    r"|follow_?ups?_?\d*|question_?\d+|реплики|диалог",
    "history": r"(chat|message|conversation)_history|(previous|earlier)_messages",
    "user": r"persona|scenario|instruction|simulated_user|user_(goal|prompt|instruction)s?",
    "expected_calls": r"(expected_)?(actions?|tool_calls?|calls?|writes)",
    "end_state": r"(expected|final)_(end_)?state",
    "must_say": r"(must|should)_\w+|(expected_)?outputs",
    "answer": r"gold|reference|target|expected_\w+|answer_?\d+",
    "system_prompt": r"system|policy",
    "rubric": r"criteria",
}
_SHOWN_TO_THE_AGENT = ("question", "turns", "user", "history", "system_prompt")
# They apply to a whole comparison.
_SETTINGS = {"max_turns", "user_model", "repeats", "limits", "world"}


def advice_on(name: str, *, has_function: bool) -> str | None:
    """For a column that is not read: what to do if it was meant to be. None if it seems not."""
    if name in _SETTINGS:
        return "it is a setting of the whole comparison"
    alike = get_close_matches(name, sorted(READ), 1, cutoff=0.85) if len(name) > 3 else []
    alike += [ours for ours, theirs in _ELSEWHERE.items() if re.fullmatch(theirs, name)]
    if has_function:  # the user's scorer can read any column, but only to score
        alike = [ours for ours in alike if ours in _SHOWN_TO_THE_AGENT]
    return f"did you mean `{alike[0]}`?" if alike else None


def without_old_replies(rows: list[dict[str, Any]]) -> None:
    """If one row has both kinds of answer, then no row's `answer` is the right one."""
    for row in rows:
        if "reference" in row and row.keys() & {"contexts", "retrieved_contexts"}:  # newer ragas
            row.setdefault("ground_truth", row["reference"])
    both = (row for row in rows if row.keys() & ANSWER and row.keys() & RIGHT_ANSWER)
    if right := next((name for row in both for name in RIGHT_ANSWER if name in row), None):
        for row in rows:
            if row.keys() & ANSWER and not row.keys() & RIGHT_ANSWER:
                row[right] = None
