"""A plan's references and order, held against plain Python."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from random import Random

import pytest
from langchain_core.tools import StructuredTool

from archetypes._types.records import as_data
from archetypes.kit import Limits, Unusable
from archetypes.models import ScriptedModel
from archetypes.parts.plans.references import check_plain, filled, follow, references_in
from archetypes.planner_executor import build
from tests.support.agents import action, ask

ANYTHING = {"type": "object", "properties": {"value": {}}}
WORDS = ["Уфа", "#E1", "#item.id", "{{#E2}}", "a b", "it's", '"', "]", "`1`", "", "\\"]
PATHS = {
    "[0].id": lambda data: data[0]["id"],
    "[-1].name": lambda data: data[-1]["name"],
    ".0.tags.1": lambda data: data[0]["tags"][1],
    '[0]."цена"': lambda data: data[0]["цена"],
    "[*].цена": lambda data: [each["цена"] for each in data],
    "[*].tags[*]": lambda data: [tag for each in data for tag in each["tags"]],
}


def records(random):
    return [
        {"id": n, "name": random.choice(WORDS), "tags": random.sample(WORDS, 2), "цена": n / 2}
        for n in range(random.randint(1, 6))
    ]


def fill(text, **values):
    def look_up(reference):
        return follow(reference, values.get(re.match(r"#(\w+)", reference)[1]))

    check_plain(text)
    return filled(text, look_up, references_in(text), "")


def test_a_reference_means_the_same_alone_and_inside_text():
    random = Random(1)
    for _ in range(600):
        data, path = records(random), random.choice([*PATHS])
        expected = PATHS[path](data)
        before, after = random.choice(["№", "(", "a, "]), random.choice([". Next", ")", ", b", "!"])

        assert fill(f"#E1{path}", E1=data) == expected
        assert fill({"a": [f"#item{path}"]}, item=data) == {"a": [expected]}
        if isinstance(expected, list):
            with pytest.raises(Unusable, match="no plain value"):
                fill(f"{before}#E1{path}", E1=data)
        else:
            assert fill(f"{before}#E1{path}{after}", E1=data) == f"{before}{expected}{after}"
            assert fill(f"x{{{{#E1{path}}}}}.pdf", E1=data) == f"x{expected}.pdf"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("#E1.id + #E2", "7 + -3"),
        ("#E1.id | #E1.имя", "7 | Аня"),
        ("#E1.имя. Thanks", "Аня. Thanks"),
        ("#E1.имя [urgent]", "Аня [urgent]"),
        ("{{#E1.имя}}[urgent]", "Аня[urgent]"),
        ("**#E1.имя.** **#E2** (late)", "**Аня.** **-3** (late)"),
        ("[#E1.имя](#E1.id)", "[Аня](7)"),
        ("max(#E2, 4) + sqrt(#E1.id)", "max(-3, 4) + sqrt(7)"),
        ("cat #E1.id && ls", "cat 7 && ls"),
        ("§[1] of #E1.id", "§[1] of 7"),
        ("{{'#item'}} and {{name}}, #items", "#item and {{name}}, #items"),
    ],
)
def test_where_a_reference_ends(text, value):
    assert fill(text, E1={"id": 7, "имя": "Аня"}, E2=-3) == value


@pytest.mark.parametrize(
    "text",
    [
        "#E1[?id != `7`].name",
        "#E1[1:3]",
        "#E1[].tags[]",
        "#E1[*].{n: name}",
        "#E1[*].[id, name]",
        "#E1.*",
        "#E1 | [0]",
        "#E1 | length(@)",
        "#E1.length(@)",
        "Total: sum(#E1[*].amount).",
        "max(#E1[*].amount)",
        "join(', ', #E1)",
        "sort_by(#E1, &id)[0]",
        "#E1.absent || 'none'",
        "#E1.absent || #E2",
        "#E1.id > `5`",
        "#E1.state == 'open'",
        "!#item.paid",
        "{{#E1.a + #E1.b}}",
    ],
)
def test_what_is_more_than_a_path_is_refused(text):
    with pytest.raises(Unusable, match="no filters"):
        check_plain({"value": [text]})


def test_a_path_passes_over_no_record_that_lacks_its_field():
    with pytest.raises(Unusable, match=r"there is no \.amount"):
        fill("#E1[*].amount", E1=[{"amount": 1}, {"sum": 2}])


def test_any_text_is_filled_in_or_refused_with_a_reason():
    random, refused = Random(2), 0
    bits = [*WORDS, *"[](){}.|&?*@!<,:-'`0 ", "#E1", "#E1", "#item", "id", "length(", "[0]", '."']
    for _ in range(5000):
        text = "".join(random.choices(bits, k=random.randint(1, 7)))
        try:
            fill(text, E1=records(random), E2=1, item="word")
        except Unusable:
            refused += 1
    assert 0 < refused < 2500


def play(steps, result_of, **options):
    """Runs a plan. Returns the turn, and the arguments of each wave of calls."""
    tools = [
        StructuredTool(name=name, args_schema=ANYTHING, func=result_of, metadata={"effect": name})
        for name in ("read", "write")
    ]
    out = ask(build(ScriptedModel(replies=[{"steps": steps}, "Done."]), tools, **options))
    asked = (m.tool_calls for m in out["messages"] if m.type == "ai" and m.tool_calls)
    return out, [[call["args"].get("value") for call in calls] for calls in asked]


def test_a_batch_makes_the_calls_that_a_loop_would_and_knows_their_number():
    random = Random(3)
    for _ in range(25):
        data = records(random)
        steps = [
            action("read"),
            action("write", value="<#item.name>") | {"for_each": "#E1"},
            action("read", value="#item.of") | {"for_each": "#E2"},
        ]
        names = [f"<{each['name']}>" for each in data]

        def result_of(value=None, data=data):
            return json.dumps({"of": value} if value else data)

        out, waves = play(steps, result_of, limits=Limits(tool_calls=1 + 2 * len(names)))
        assert (out["status"], waves[1:]) == ("answered", [names, names])
        out, waves = play(steps, result_of, limits=Limits(tool_calls=2 * len(names)))
        assert (out["status"], waves[1:]) == ("stopped", [])


def test_every_step_runs_once_after_its_inputs_and_a_write_keeps_its_place():
    random = Random(4)
    for _ in range(40):
        numbers = range(1, random.randint(2, 9))
        tools = {n: random.choice(["read", "write"]) for n in numbers}
        needs = {n: [m for m in range(1, n) if random.random() < 0.3] for n in numbers}
        steps = [action(tools[n], value=[n, *(f"#E{m}" for m in needs[n])]) for n in numbers]
        _, waves = play(steps, lambda value: "ok")
        wave_of = {value[0]: at for at, values in enumerate(waves) for value in values}

        assert sum(map(len, waves)) == len(wave_of) == len(steps)
        for n in numbers:
            ordered = [m for m in range(1, n) if "write" in (tools[n], tools[m])]
            assert wave_of[n] == max((wave_of[m] + 1 for m in needs[n] + ordered), default=0)


class State(Enum):
    OPEN = "open"


@dataclass
class Invoice:
    due: date
    total: Decimal
    state: State
    note: str


def test_records_are_read_however_a_tool_wrote_them():
    random = Random(5)
    for _ in range(100):
        data = records(random)
        for text in (json.dumps(data), repr(data), "\n".join(map(json.dumps, [*data, data[0]]))):
            assert as_data(text)[: len(data)] == data

    invoice = Invoice(date(2026, 3, 1), Decimal("9.50"), State.OPEN, "<State.OPEN: 'open'>")
    read = {"due": "2026-03-01", "total": 9.5, "state": "open", "note": invoice.note}
    assert as_data(repr([invoice, datetime(2026, 1, 2, tzinfo=UTC)])) == [
        read,
        "2026-01-02T00:00:00Z",
    ]


@pytest.mark.parametrize("text", ["[doc] Some words.", "[open('x')]", "(see below)", "[" * 5000])
def test_other_text_stays_text(text):
    assert as_data(text) == text
