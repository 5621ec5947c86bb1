"""How far a plan has come, in words: for its roles, and for the user. No result is quoted."""

from collections.abc import Iterable, Iterator

from archetypes.parts.plans.progress import Item, Progress


def ledger(progress: Progress, numbers: Iterable[int]) -> str:
    """Tells a role which of the calls that it sees were which step."""
    return "\n".join(f"#E{n} = {_as_it_ran(progress, n)}: {_outcome(progress, n)}" for n in numbers)


def worth_telling(progress: Progress) -> list[int]:
    """The steps whose calls and results do not speak for themselves."""

    def is_plain(number: int) -> bool:
        items = progress.items.get(number, ())
        return not progress.is_batch(number) and any(i.is_done and not i.was_edited for i in items)

    return [number for number in progress.steps if not is_plain(number)]


def _as_it_ran(progress: Progress, number: int) -> str:
    step, items = progress.steps[number], progress.items.get(number)
    if not items:
        return str(step)
    return f"{step.tool}, for each of {len(items)} items" if step.for_each else items[0].key


def _outcome(progress: Progress, number: int) -> str:
    items = progress.items.get(number)
    if number in progress.skipped:
        return "skipped, since its condition did not hold"
    if items is None:
        return f"not run: {why}" if (why := progress.failures.get(number)) else "not run"
    if not progress.is_batch(number):
        return items[0].problem or "done" + ", as a reviewer edited it" * items[0].was_edited
    if not items:
        return "no item was chosen, so no call was made"
    facts = [f"{sum(item.is_done for item in items)} done"]
    made = [item.key for item in items if item.call]
    if twice := len(made) - len(set(made)):
        facts.append(f"{twice} came to the same call as another item, which was made only once")
    facts += [f"one ran as {item.label}" for item in items if item.was_edited]
    facts += [f"{item.label} had no call: {item.problem}" for item in items if not item.call]
    return "; ".join(facts)


def _batches(progress: Progress) -> Iterator[tuple[str, list[Item], list[Item]]]:
    """By tool, the items that were done and those that were not. A later try counts."""
    by_tool: dict[str, dict[str, Item]] = {}
    for number in sorted(progress.items):
        latest = by_tool.setdefault(progress.steps[number].tool, {})
        for item in progress.items[number]:
            name = item.key if item.call else item.label
            if name not in latest and progress.is_batch(number):
                latest[name] = item
            elif name in latest and item.problem != "repeated":
                latest[name] = item.model_copy(update={"label": latest[name].label})
    for tool, latest in by_tool.items():
        items = latest.values()
        yield tool, [i for i in items if i.is_done], [i for i in items if not i.is_done]


def items_left(progress: Progress) -> str:
    """The reason why the turn is not answered, if some items of a batch were not done."""
    counts = (f"{len(left)} for {tool}" for tool, _, left in _batches(progress) if left)
    return f"some items were not done: {listed}" if (listed := ", ".join(counts)) else ""


def account(progress: Progress) -> str:
    """Names each item of a batch that changed something or fell short."""
    lines = []
    for tool, done, left in _batches(progress):
        if not (left or (done and tool not in progress.reading_tools)):
            continue
        lines.append(f"{tool}: {len(done)} of {len(done) + len(left)} done.")
        groups = {"Done": done} if done else {}
        for item in left:
            why = item.problem if item.call else "its arguments could not be filled in"
            title = "Outcome unknown" if why == "outcome unknown" else f"Not done ({why})"
            groups.setdefault(title, []).append(item)
        lines += [f"- {title}: {'; '.join(i.label for i in of)}" for title, of in groups.items()]
    return "\n".join(lines)
