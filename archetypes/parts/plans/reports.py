"""How far a plan has come, in words: for its roles, and for the user. No result is quoted."""

from collections import defaultdict
from collections.abc import Iterable

from archetypes.kit import as_data, to_json
from archetypes.parts.plans.steps import SKIPPED, Item, Step

Try = tuple[Step, Item]
_TITLES = {None: "Done", SKIPPED: "Skipped", "outcome unknown": "Outcome unknown"}
_TITLES["repeated"] = "Not done a second time"


def outcomes(steps: Iterable[Step]) -> str:
    """Tells a role which of the calls that it sees were which step, and how each went."""
    return "\n".join(f"#E{step.number} = {_outcome(step)}" for step in steps)


def _outcome(step: Step) -> str:
    groups: dict[str, list[str]] = defaultdict(list)
    for item in step.items:
        groups[f"{item.problem or 'done'} {item.remark}".strip()].append(item.label)
    notes = "".join(f"\n  note on {i.label}: {to_json(i.note)}" for i in step.items if i.note)
    if not step.is_batch and step.items and (args := step.items[0].args) is not None:
        data = as_data(step.items[0].result)
        length = f", a list of {len(data)}" if isinstance(data, list) else ""
        return f"{step.tool}({to_json(args)}): {min(groups)}{length}{notes}"
    facts = [f"{len(step.items)} items", f"{len(groups.pop('done', ()))} done"] * step.is_batch
    facts += [f"{how}: {', '.join(labels)}" for how, labels in groups.items()]
    return f"{step}\n  {'; '.join(facts)}{notes}"


def _last_tries(steps: Iterable[Step]) -> list[Try]:
    """Every write and every item of a batch, each as the last plan to take it up has left it."""
    settled: dict[str | int, Try] = {}
    left: list[Try] = []
    for step in steps:
        if step.status in ("waiting", "running") or (step.is_read and step.status == "failed"):
            continue
        earlier = [each for each in left if each[0].tool == step.tool and each[0].plan < step.plan]
        for item in (item for item in step.items if item.call_id not in settled):
            if taken_up := next((each for each in earlier if _takes_up(item, *each)), None):
                earlier.remove(taken_up)
                left.remove(taken_up)
            if item.is_left:
                left.append((step, item))
            else:
                settled[item.call_id or id(item)] = step, item
    return [*settled.values(), *left]


def _takes_up(item: Item, old_step: Step, old: Item) -> bool:
    """It is for the same item, or for a step that made no call, or it puts one argument right."""
    if old.args is None or item.args is None:
        return item.label == old.label or (old.args is None and old_step.status == "failed")
    changed = sum(old.args.get(name) != item.args.get(name) for name in old.args | item.args)
    return not changed or (item.label == old.label if old_step.is_batch else changed == 1)


def not_done(steps: Iterable[Step]) -> str:
    """The reason why the turn is not answered, if a write or an item of a batch was not done."""
    tools = [step.tool for step, item in _last_tries(steps) if item.is_left]
    listed = ", ".join(f"{tools.count(tool)} for {tool}" for tool in dict.fromkeys(tools))
    return listed and f"some items were not done: {listed}"


def list_of_items(steps: Iterable[Step]) -> str:
    """Tells the user which items were done, and which were not."""
    tries, lines = _last_tries(steps), []
    for tool in {s.tool: 0 for s, item in tries if item.is_left or (s.is_batch and not s.is_read)}:
        groups: dict[str, list[str]] = defaultdict(list, Done=[])
        for item in (items := [item for step, item in tries if step.tool == tool]):
            groups[_TITLES.get(item.problem, f"Not done ({item.problem})")].append(item.label)
        # One item may stand for a whole batch, whose size is then not known here.
        is_counted = all(i.label != s.all_items for s, i in tries if s.tool == tool and i.problem)
        total = f" of {len(items) - len(groups['Skipped'])}" * is_counted
        lines.append(f"{tool}: {len(groups['Done'])}{total} done.")
        lines += [f"- {title}: {'; '.join(labels)}" for title, labels in groups.items() if labels]
    return "\n".join(lines)
