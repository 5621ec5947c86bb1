"""The end of a turn: further outputs, such as a report, pass the same guardrails as the answer."""

import json
from contextlib import suppress
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage

from archetypes._engine.graph.endings import untold_mismatches
from archetypes._engine.turn.middleware import Jump, run_hooks, using
from archetypes._engine.turn.turn import Turn
from archetypes._types.json_text import to_json

# It has no letters, so that it outlasts whatever a hook does to the words around it.
_BETWEEN = "\n\n\u2042\u2063\n\n"


async def finish(turn: Turn) -> None:
    """Runs `after_agent`, and writes the outputs as the hooks have left them."""
    await _tell_of_mismatches(turn)
    blanks = turn.setup.blank_outputs
    if not blanks:
        await run_hooks(turn, "after_agent")
        return
    scratch = turn.setup.scratch.model_validate(turn.state.get("archetypes_scratch", {}))
    outputs = {key: turn.state.get(key) for key in blanks} | scratch.outputs()
    texts = {k: v if isinstance(v, str) else to_json(v) for k, v in outputs.items() if v}
    turn.write(blanks)
    texts = await _after_model(turn, texts)
    try:
        await _after_agent(turn, texts)
    finally:
        for key, text in texts.items():
            with suppress(ValueError):  # data that a hook has broken is withheld
                turn.write({key: text if isinstance(blanks[key], str) else json.loads(text)})


async def _tell_of_mismatches(turn: Turn) -> None:
    """For an ending that the agent did not word: middleware's, a tool's, or a typed answer."""
    if untold := untold_mismatches(turn, said := turn.messages[-1].text):
        # As guardrails leave it, it may be in the answer after all.
        for text in (await _after_model(turn, {"notices": untold})).values():
            if text not in said:
                turn.say(AIMessage(text))


async def _after_model(turn: Turn, texts: dict[str, str]) -> dict[str, str]:
    """Each as if a model had just said it. The answer itself has been seen already."""
    passed = {}
    for key, text in texts.items():
        try:
            said = AIMessage(text, id=str(uuid4()))
            if left := await run_hooks(turn, "after_model", reply=said, from_model=False):
                passed[key] = str(left.text)
        except Jump as jump:
            turn.write({"status": "stopped", "reason": f"ended by {jump.middleware}"})
            return {}
    return passed


async def _after_agent(turn: Turn, texts: dict[str, str]) -> None:
    """That hook runs once, so it sees them within the last message. It may change `texts`."""
    if not texts or not using(turn.middleware, "after_agent"):
        await run_hooks(turn, "after_agent")
        return
    *earlier, answer = turn.messages
    together = _BETWEEN.join([*texts.values(), str(answer.text)])
    turn.state["messages"] = [*earlier, answer.model_copy(update={"content": together})]
    try:
        await run_hooks(turn, "after_agent")
    finally:
        *parts, _ = str(turn.messages[-1].text).split(_BETWEEN)
        # If it replaced the answer, it has not let the rest through either.
        kept = dict(zip(texts, parts, strict=True)) if len(parts) == len(texts) else {}
        texts.clear()
        texts.update(kept)
        holders: Any = [m for m in turn.messages[len(earlier) :] if _BETWEEN in m.text]
        own = [m.model_copy(update={"content": m.text.rpartition(_BETWEEN)[2]}) for m in holders]
        turn.write({"messages": own})
