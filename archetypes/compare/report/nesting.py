"""A trace as a tree: the steps of an inner agent, under the call or the node that ran it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Branch(NamedTuple):
    """`step` is None for a node that ran an agent and left no step of its own."""

    step: Mapping[str, Any] | None
    node: str
    inner: list["Branch"]


def nested(steps: Sequence[Mapping[str, Any]], unwanted: Sequence[int] = ()) -> list[Branch]:
    """A call's step may come before its inner steps or after. Format 1 has no `parent`."""
    steps = [{**step, "is_unwanted": n in unwanted} for n, step in enumerate(steps)]
    branches = [Branch(step, step["node"], []) for step in steps]
    calls = {step["call"]["id"]: n for n, step in enumerate(steps) if step["call"]}
    top: list[Branch] = []
    of_node: dict[str, Branch] = {}
    for number, (step, branch) in enumerate(zip(steps, branches, strict=True)):
        if not (parent := step.get("parent")):
            top.append(branch)
            of_node.clear()
        elif calls.get(parent, number) != number:
            branches[calls[parent]].inner.append(branch)
        else:
            if parent not in of_node:
                top.append(of_node.setdefault(parent, Branch(None, parent, [])))
            of_node[parent].inner.append(branch)
        if not step["call"]:
            of_node.setdefault(step["node"], branch)
    return top
