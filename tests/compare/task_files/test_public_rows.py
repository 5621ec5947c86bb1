import json
from contextlib import suppress
from pathlib import Path

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archetypes._types.steps import new_step
from archetypes.compare.common.tasks import Outcome
from archetypes.compare.task_files import read_tasks, tasks_from_rows
from archetypes.errors import InputError

PUBLIC_DATA = Path(__file__).parents[4] / "shared" / "data"


def hotpot(answer):
    context = [["Oak", ["An oak is a tree.", " It has acorns."]], ["Elm", ["A tree."]]]
    return {"_id": "h", "question": "q", "answer": answer, "context": [*context, ["Ash", ["Tree"]]]}


def musique(answer, *aliases):
    paragraphs = [{"idx": 0, "title": "Oak", "paragraph_text": "A tree."}]
    row = {"id": "2hop__1", "question": "q", "answer": answer, "answer_aliases": aliases}
    return {**row, "paragraphs": paragraphs}


def plain(answer):
    return {"question": "q", "answer": answer}


@pytest.fixture
def read(tmp_path):
    def read(content, name="tasks.json"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_tasks(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("row", "answer", "match", "f1"),
    [
        (hotpot("The Old Oak"), "old oak.", 1, 1),
        (hotpot("old oak"), "an old elm tree", 0, 0.4),
        (hotpot("yes"), "yes it is", 0, 0),
        (hotpot("no way"), "No", 0, 0),
        (musique("no way"), "No", 0, 2 / 3),
        (musique("Quercus", "oak"), "Oak", 1, 1),
        (plain("Орёл"), "«орел»", 1, 1),
        (plain(1200), "1,200.00", 1, 1),
        (plain("1.5"), "15", 0, 0),
        (plain("-5"), "5", 0, 0),
        (plain("007"), "7", 0, 0),
        (plain("A"), "the", 0, 0),
        (plain(True), "Yes.", 1, 1),
        (plain(0), "0", 1, 1),
    ],
)
def test_each_kind_of_file_is_scored_by_its_own_rules(read, row, answer, match, f1):
    score = read([row])[0].scorer(Outcome(answer))
    assert (score.value, score.exact_match, score.f1) == (match, match, pytest.approx(f1))


def test_an_answer_that_the_agent_does_not_stand_by_scores_nothing(read):
    assert read([plain("oak")])[0].scorer(Outcome("oak", status="stopped")).value == 0


def test_search_gives_two_of_the_rows_own_paragraphs(read):
    with read([hotpot("x")])[0].open_world() as world:
        first, _ = world.tools[0].invoke("oak tree").split("\n\n")
    assert first == "[d1] Oak: An oak is a tree. It has acorns."


def test_json_lines_need_only_a_question(read):
    first, second = read('\ufeff{"Question ": "Кто?"}\r\n\r\n{"id": 70, "question": "Who?"}')
    assert (first.id, first.question, second.id) == ("1", "Кто?", "70")
    assert first.scorer(Outcome("anyone")).value is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no tasks"),
        ('{"question": "a"}\n{"question": ', "line 2"),
        ([{"prompt": "a"}], r"no `question` among its fields \['prompt'\]"),
        ([{"question": " ", "answer": "a"}], "empty"),
        ([{"question": "a", "answer": {"b": 1}}], "`answer` must be text"),
        ([{"id": 1, "question": "a"}] * 2, "used twice"),
        ([{"question": "a", "context": [["title"]]}], "task 1: context"),
        ("[" * 100_000, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_one_line(read, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert "\n" not in str(caught.value)


FIELDS = st.sampled_from(["question", "answer", "id", "_id", "context", "paragraphs", "type"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.just("paragraph_text"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(fields=st.dictionaries(FIELDS, JSON))
def test_any_row_is_a_task_or_an_input_error(tmp_path_factory, fields):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps([{"question": "q", **fields}]))
    with suppress(InputError):
        [task] = read_tasks(path)
        assert task.id and task.question


@pytest.mark.skipif(not PUBLIC_DATA.is_dir(), reason="needs the public samples in ../shared/data")
@pytest.mark.parametrize(
    ("file", "family"),
    [
        ("hotpotqa/hotpot_dev_distractor_v1.json", "bridge"),
        ("2wikimultihopqa/dev.json", "compositional"),
        ("musique/musique_ans_v1.0_dev.jsonl", "3hop"),
    ],
)
def test_the_public_benchmarks_are_read(file, family):
    tasks = read_tasks(PUBLIC_DATA / file)
    assert family in {task.family for task in tasks}
    for task in tasks[:20]:
        with task.open_world() as world:
            assert world.tools[0].invoke(task.question).startswith("[d")
        assert task.scorer(Outcome(task.expected[0])).value == 1


def test_gsm8k_is_scored_by_its_final_number_and_may_be_reasoned_out(read):
    [task] = read([plain("She has 2 * 600 = <<2*600=1200>>1200.\n#### 1,200")])
    assert task.expected == ("1200",)
    assert "No sentence" not in task.system_prompt
    assert task.scorer(Outcome("2 * 600 = 1200, so she has $1,200.")).exact_match == 1
    assert task.scorer(Outcome("1200 - 1 = 1199")).value == 0


def test_2wiki_takes_aliases_from_the_file_beside_it(read, tmp_path):
    aliases = {"Q_id": "Q30", "aliases": ["USA"], "demonyms": ["American"]}
    (tmp_path / "id_aliases.json").write_text(json.dumps(aliases))
    [task] = read([hotpot("United States") | {"answer_id": "Q30"}])
    assert task.expected == ("United States", "USA", "American")


def calling(*calls):
    made = ({"id": "1", "name": name, "args": args} for name, args in calls)
    return Outcome("Done.", steps=[new_step("tools", "tool", call=call) for call in made])


def test_bfcl_is_scored_by_the_call_and_its_arguments(read, tmp_path):
    function = {"name": "geo.area", "parameters": {"type": "dict", "properties": {}}}
    row = {
        "id": "simple_0",
        "question": [[{"role": "user", "content": "q"}]],
        "function": [function],
    }
    with pytest.raises(InputError, match="possible_answer"):
        read([row])
    truth = {"id": "simple_0", "ground_truth": [{"geo.area": {"side": [1], "unit": ["sq m", ""]}}]}
    (tmp_path / "possible_answer").mkdir()
    (tmp_path / "possible_answer" / "tasks.json").write_text(json.dumps(truth))
    task, irrelevant = read([row, row | {"id": "irrelevance_0"}])
    right = [{"side": 1.0}, {"side": 1, "unit": "Sq_M"}]
    wrong = [{}, {"side": True}, {"side": 1, "unit": "cm"}, {"side": 1, "more": 1}]
    scores = [task.scorer(calling(("geo_area", args))).value for args in right + wrong]
    assert scores == [1, 1, 0, 0, 0, 0]
    assert task.scorer(calling(("geo_area", right[0]), ("geo_area", wrong[0]))).value == 0
    assert [irrelevant.scorer(o).value for o in (calling(), calling(("geo_area", {})))] == [1, 0]


@pytest.mark.skipif(not PUBLIC_DATA.is_dir(), reason="needs the public samples in ../shared/data")
def test_the_public_arithmetic_and_tool_benchmarks_are_read():
    gsm8k = PUBLIC_DATA / "gsm8k/test.jsonl"
    solutions = [json.loads(line)["answer"] for line in gsm8k.read_bytes().splitlines()]
    for task, solution in zip(read_tasks(gsm8k), solutions, strict=True):
        assert task.scorer(Outcome(solution)).value == 1
    for file in [*PUBLIC_DATA.glob("bfcl/*.json"), PUBLIC_DATA / "toole/all_clean_data.csv"]:
        for task in read_tasks(file)[:10]:
            wanted = task.scoring.get("tools") or [call["name"] for call in task.scoring["calls"]]
            with task.open_world() as world:
                assert set(wanted) <= {tool.name for tool in world.tools}
            assert task.scorer(calling()).value == (not wanted)


@pytest.mark.parametrize(
    ("header", "warns"), [("Solution", True), ("answer", False), ("family", False)]
)
def test_answers_under_an_unknown_header_are_pointed_out(tmp_path, caplog, header, warns):
    (tmp_path / "q.csv").write_text(f"question,{header}\nWhere?,Leeds\n")
    read_tasks(tmp_path / "q.csv")
    assert ("one of ['solution']" in caplog.text) is warns
    assert bool(caplog.records) is warns


def test_a_list_may_be_an_array_as_in_a_data_frame_from_parquet():
    row = {"question": "Who?", "answer": numpy.int64(7), "aliases": numpy.array(["a|b", "c"])}
    row["embedding"] = numpy.zeros(3)
    assert tasks_from_rows([row])[0].expected == ("7", "a|b", "c")
