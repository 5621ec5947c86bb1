"""How far a plan has come, in words: for its roles, and for the user. No result is quoted."""

from collections import defaultdict
from collections.abc import Iterable

from archetypes.parts.plans.progress import Item, Step


def outcomes(steps: Iterable[Step]) -> str:
    """Tells a role which of the calls that it sees were which step, and how each went."""
    return "\n".join(f"#E{step.number} = {_outcome(step)}" for step in steps)


def _outcome(step: Step) -> str:
    items = step.items
    if step.status == "skipped":
        return f"{step}: skipped, since its condition did not hold"
    if step.status == "done" and not items:
        return f"{step}: no item was chosen, so no call was made"
    if not items:
        return f"{step}: not run. {step.failure}".strip()
    if not step.is_batch:
        return f"{items[0].call}: {items[0].problem or 'done'} {items[0].remark}".strip()
    facts = [f"{sum(not item.problem for item in items)} done"]
    made = [item.call for item in items if item.call]
    if twice := len(made) - len(set(made)):
        facts.append(f"{twice} came to the same call as another item, which was made only once")
    facts += [f"{i.label}: {i.problem or 'done'} {i.remark}" for i in items if i.remark]
    facts += [f"{item.label} had no call: {item.problem}" for item in items if not item.call]
    return f"{step.tool}, for each of {len(items)} items: {'; '.join(facts)}"


def _items_by_tool(steps: Iterable[Step]) -> dict[str, list[Item]]:
    """The items of every batch that writes or fell short. Each is as its last try left it."""
    by_tool: dict[str, dict[str, Item]] = defaultdict(dict)
    for step in steps:
        is_listed = step.is_batch and (not step.is_read or any(i.problem for i in step.items))
        for item in step.items:
            if first := by_tool[step.tool].get(name := item.call or item.label):
                if item.problem != "repeated":
                    by_tool[step.tool][name] = item.model_copy(update={"label": first.label})
            elif is_listed:
                by_tool[step.tool][name] = item
    return {tool: [*items.values()] for tool, items in by_tool.items() if items}


def items_not_done(steps: Iterable[Step]) -> str:
    """The reason why the turn is not answered, if some items of a batch were not done."""
    left = {tool: sum(bool(i.problem) for i in of) for tool, of in _items_by_tool(steps).items()}
    listed = ", ".join(f"{count} for {tool}" for tool, count in left.items() if count)
    return listed and f"some items were not done: {listed}"


def list_of_items(steps: Iterable[Step]) -> str:
    """Tells the user which items were done, and which were not."""
    lines = []
    for tool, items in _items_by_tool(steps).items():
        groups: dict[str, list[str]] = defaultdict(list, Done=[])
        for item in items:
            why = item.problem if item.call else "its arguments could not be filled in"
            title = {None: "Done", "outcome unknown": "Outcome unknown"}.get(why)
            groups[title or f"Not done ({why})"].append(item.label)
        lines.append(f"{tool}: {len(groups['Done'])} of {len(items)} done.")
        lines += [f"- {title}: {'; '.join(labels)}" for title, labels in groups.items() if labels]
    return "\n".join(lines)
