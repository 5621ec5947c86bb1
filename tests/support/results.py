"""Made-up results, for the tests of what is done with them."""

from archetypes.compare.analysis.summary import summarize


def result(agent, task, score, *, tokens=100, **fields):
    """A score of "error" makes a run that failed."""
    usage = {"model_calls": min(tokens, 1), "tool_calls": 0, "input_tokens": tokens}
    row = {
        "format": 1,
        "fingerprint": f"{agent} {task}",
        "task_id": str(task),
        "family": "all",
        "question": f"Question {task}?",
        "expected": [] if score is None else ["yes"],
        "agent": agent,
        "repeat": 0,
        "archetype": None,
        "model": None,
        "answer": "yes" if score == 1 else "no",
        "status": "answered",
        "reason": None,
        "scorer": "exact",
        "score": score,
        "exact_match": None,
        "f1": None,
        "explanation": "",
        "usage": usage | {"output_tokens": 0},
        "cost": None,
        "seconds": 1.0,
        "report": None,
        "end_state": None,
        "steps": [],
    }
    if score == "error":
        row |= {"status": "error", "reason": "down", "score": None, "usage": None, "answer": ""}
    return row | fields


def runs(agent, scores, first=0, **fields):
    """One run a task."""
    return [result(agent, task, score, **fields) for task, score in enumerate(scores, first)]


def summary_of(results, planned=None, settings=None):
    agents = list(dict.fromkeys(each["agent"] for each in results))
    return summarize(results, agents, settings or {}, planned or len(results))
