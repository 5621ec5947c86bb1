import json
import threading

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from archetypes.kit import Role
from archetypes.models import ScriptedModel
from archetypes.parts.evidence.chain import FACTS_KEPT
from archetypes.self_ask import ASKER, build
from shared_tools.calculator import calculator
from tests.support.agents import action, ask, make_tool, sync_and_async, thread

ACCOUNT = {
    "owner": "Анна Белова",
    "note": "Late twice.\nCall first.",
    "active": True,
    "balance": -12.5,
    "invoices": [{"id": "A-1", "amount": 120}, {"id": "A-2", "amount": 80}],
}
PAGES = {
    "ship": "Корабль построен в 1815 году. Капитан корабля — Темур.",
    "Темур": "Temur likes tea. The old sailor Temur was born in Pelken.",
    "Pelken": "[towns.md] Korvo has 900 people.\n\n[pelken.md] Pelken has 4,100 people.",
    "account": json.dumps(ACCOUNT),
    "bridge": "It cost 12 million euros. It has 4 lanes and 9 piers. Opened 2024-03-05.",
    "rent": "The rent is 2,825 a month, from 2024-03-01 to 2024-10-31.",
    "bill": "It is due on 03/04/2024.",
    "log": "[logs/log-17.txt] Log: The disk is full.",
    "twins": "[app#101] Log: The disk is full.\n\n[app#202] Log: The disk is full.",
    "long": "The harbour is deep. " * 300 + "The mayor is Ida Brun. The port opened in 1901.",
}
RENT = {"id": 1, "answer": "2,825", "quote": "The rent is 2,825"}
CAPTAIN = {"id": 1, "answer": "Темур", "quote": "капитан  корабля - Темур"}


def asks(*topics, facts=(), tool_name="atlas"):
    wanted = [{"question": f"About {t}?", "lookup": action(tool_name, topic=t)} for t in topics]
    return {"facts": list(facts), "follow_ups": wanted}


def answers(answer, *facts):
    return {"facts": list(facts), "answer": answer}


def last_replies(quote, answer, small_model):
    coached = {"quote": quote, "found": answer, "next": {"answer": answer}}
    return [coached if small_model else answers(answer, {"quote": quote, "answer": answer})]


def agent_with(*replies, tools=(), effect="read", **options):
    atlas, _ = make_tool(effect, lambda topic: PAGES.get(topic, "No results."), name="atlas")
    model = ScriptedModel(replies=list(replies))
    return build(model, [atlas, *tools], **options), model


def run(*replies, **options):
    agent, model = agent_with(*replies, **options)
    return ask(agent), model


def text_of(request):
    return "\n".join(message.text for message in request)


@sync_and_async
def test_three_hops_cost_four_calls_and_leave_their_chain(mode):
    agent, _ = agent_with(
        asks("ship"),
        asks("Темур", facts=[CAPTAIN]),
        asks("Pelken", facts=[{"id": 2, "answer": "Pelken", "quote": "born in Pelken"}]),
        answers("4,100.", {"id": 3, "answer": 4100, "quote": "has 4,100 people"}),
    )
    out = ask(agent, mode)

    assert (out["status"], out["messages"][-1].text) == ("answered", "4,100.")
    assert (out["usage"]["model_calls"], out["usage"]["tool_calls"]) == (4, 3)
    keys = "question", "answer", "passage", "source", "support"
    assert [[link[key] for key in keys] for link in out["chain"]] == [
        ["About ship?", "Темур", "Капитан корабля — Темур.", 'atlas({"topic": "ship"})', "quoted"],
        ["About Темур?", "Pelken", PAGES["Темур"][17:], 'atlas({"topic": "Темур"})', "quoted"],
        ["About Pelken?", "4100", "Pelken has 4,100 people.", "pelken.md", "quoted"],
    ]
    assert json.loads(json.dumps(out["chain"])) == out["chain"]


def test_a_greeting_costs_one_call():
    out, model = run({"answer": "Здравствуйте!"})
    assert (out["status"], out["chain"], len(model.requests)) == ("answered", [], 1)
    assert [message.text for message in out["messages"][1:]] == ["Здравствуйте!"]
    assert [message.type for message in model.requests[0]] == ["system", "human"]


def test_results_are_real_messages_after_a_prefix_that_stays():
    _, model = run(asks("ship"), asks("Темур", facts=[CAPTAIN]), {"answer": "Pelken"})
    first, second, third = ([(m.type, m.text) for m in request] for request in model.requests)
    assert (second[:2], third[:4]) == (first, second[:4])
    assert [text for kind, text in third if kind == "tool"] == [PAGES["ship"], PAGES["Темур"]]


def test_the_prompt_can_be_replaced():
    _, model = run({"answer": "Hi."}, roles={"asker": Role(prompt="Be a detective.")})
    assert "Be a detective." in text_of(model.requests[0])
    assert ASKER not in text_of(model.requests[0])


def test_independent_follow_ups_run_at_once_and_are_compared():
    both = threading.Barrier(2, timeout=10)
    size, _ = make_tool(does=lambda topic: f"{both.wait() * 0 or len(topic)} km", name="size")
    facts = [
        {"id": 1, "answer": "3 km", "quote": "3 km"},
        {"id": 2, "answer": "5 km", "quote": "5 km"},
        {"id": 3, "question": "Which is larger?", "answer": "Korvo", "derived_from": [1, 2]},
    ]
    out, _ = run(asks("Osk", "Korvo", tool_name="size"), answers("Korvo", *facts), tools=[size])

    assert (out["status"], out["usage"]["model_calls"]) == ("answered", 2)
    assert [link["call"]["args"]["topic"] for link in out["chain"][:2]] == ["Osk", "Korvo"]
    assert (out["chain"][2]["support"], out["chain"][2]["derived_from"]) == ("unchecked", [1, 2])


def test_one_record_gives_a_list_and_its_sum():
    facts = [
        {"id": 1, "answer": "Анна Белова", "quote": '"owner": "Анна Белова"'},
        {"id": 1, "question": "Amounts?", "answer": [120, 80], "quote": '"invoices": [ … 80}]'},
        {"id": 7, "question": "Total?", "answer": 200, "derived_from": [1], "formula": "120+80"},
        {"id": 8, "question": "Average?", "answer": 100, "formula": "(120 + 80) / 2"},
    ]
    out, _ = run(asks("account"), answers("200, or 100 each.", *facts))

    assert out["status"] == "answered"
    assert [(k["answer"], k["support"], k["derived_from"]) for k in out["chain"]] == [
        ("Анна Белова", "quoted", []),
        (["120", "80"], "quoted", []),
        ("200", "derived", [2]),
        ("100", "derived", [2]),
    ]
    assert out["chain"][1]["passage"] in PAGES["account"]


@pytest.mark.parametrize(
    ("topic", "answer", "quote", "support"),
    [
        ("account", "Анна", '"owner": "\\u0410\\u043d\\u043d\\u0430', "quoted"),
        ("account", "Call first", "Late twice.\nCall first.", "quoted"),
        ("account", True, "active: true", "quoted"),
        ("account", "yes", '"active":true', "unchecked"),
        ("account", -12.5, '"balance": -12.5', "quoted"),
        ("account", 12.5, "balance: 12.5", "unsupported"),
        ("account", -12, '"balance": -12', "unsupported"),
        ("account", 80, '"id": "A-1", "amount": 80', "unsupported"),
        ("account", [120, 90], '"invoices" … 80', "unsupported"),
        ("Темур", "Paris", "Everyone knows that he is from Paris.", "unsupported"),
        ("Темур", "Paris", "The old sailor Temur was born in Paris.", "unsupported"),
        ("Темур", "Paris", "Temur likes tea.", "unchecked"),
        ("Темур", "1952", "Temur likes tea.", "unsupported"),
        ("Темур", "Paris", "", "unsupported"),
        ("Темур", "Zorn", "What is the capital of Zorn?", "unsupported"),
        ("nothing", [], "", "quoted"),
        ("bridge", "12 million euros", "cost 12 million", "quoted"),
        ("bridge", "12,000,000", "cost 12 million", "quoted"),
        ("bridge", "12 млн евро", "cost 12 million", "unchecked"),
        ("bridge", "12 billion", "cost 12 million", "unsupported"),
        ("bridge", "12", "cost 12", "unsupported"),
        ("bridge", "4%", "4 lanes", "unsupported"),
        ("bridge", "9 lanes", "4 lanes and 9 piers", "unchecked"),
        ("bridge", "5 March 2024", "Opened 2024-03-05", "quoted"),
        ("bridge", "5 April 2024", "Opened 2024-03-05", "unsupported"),
    ],
)
def test_a_fact_is_checked_and_the_answer_kept(topic, answer, quote, support):
    out, _ = run(asks(topic), answers("As I said.", {"id": 1, "answer": answer, "quote": quote}))
    [link] = out["chain"]
    assert (link["support"], out["messages"][-1].text) == (support, "As I said.")
    assert (out["status"] == "answered") == (support != "unsupported")


@pytest.mark.parametrize("sources", [[2], [1, 2], [3], [9], [0]])
def test_nothing_is_derived_from_a_fact_without_support(sources):
    guess = {"id": 2, "question": "Born?", "answer": "1790", "quote": "born in 1790"}
    age = {"id": 3, "question": "Age?", "answer": "25", "derived_from": sources}
    out, _ = run(asks("ship"), answers("He was 25.", CAPTAIN, guess, age))
    assert (out["chain"][2]["support"], out["status"]) == ("unsupported", "unanswered")


def test_a_bad_quote_is_shown_to_the_model_which_may_correct_it():
    wrong = CAPTAIN | {"quote": "His name is Темур"}
    out, model = run(asks("ship"), asks("Темур", facts=[wrong]), answers("Темур", CAPTAIN))
    assert "unsupported" in model.requests[-1][-1].text
    assert (out["status"], out["chain"][0]["support"]) == ("answered", "quoted")


@pytest.mark.parametrize(
    ("answer", "figures"),
    [
        ("Sure! Капитан — Темур.\n1. Он капитан.\n2. Это всё.", []),
        ("Капитан — Темур. Ему 26 лет.", [["26"]]),
        ("1790", [["1790"]]),
    ],
)
def test_a_figure_of_the_answer_that_is_in_no_fact_is_shown_as_unchecked(answer, figures):
    out, _ = run(asks("ship"), answers(answer, CAPTAIN))
    assert [link["answer"] for link in out["chain"] if link["support"] == "unchecked"] == figures
    assert (out["status"], out["messages"][-1].text) == ("answered", answer)


def eight_months(*replies, tools=(calculator,)):
    agent, model = agent_with(asks("rent"), *replies, tools=tools)
    return agent.invoke({"messages": ["What is the rent for 8 months?"]}), model


def calculates(tool_name, **args):
    wanted = {"question": "In all?", "lookup": action(tool_name, **args)}
    return {"facts": [RENT], "follow_ups": [wanted]}


@pytest.mark.parametrize(
    ("answer", "formula", "support"),
    [
        ("22,600", "8 * 2825", "derived"),
        ("22 600 ₽", "8 × 2 825", "derived"),
        ("22.6 thousand", "8*2,825", "derived"),
        ("26,200", "8 * 2825", "unsupported"),
        ("22.6 million", "8 * 2825", "unsupported"),
        ("-22,600", "8 * 2825", "unsupported"),
        ("22,600 or 26,200", "8 * 2825", "unchecked"),
        ("18,280", "8 * 2285", "unchecked"),
        ("26,200", "26200", "unchecked"),
        ("26,200", "", "unchecked"),
        ("22,600", "rent times months", "unchecked"),
    ],
)
def test_a_worked_value_is_derived_only_if_code_gets_it_from_facts(answer, formula, support):
    total = {"id": 2, "question": "In all?", "answer": answer, "formula": formula}
    reply = answers(answer, RENT, total | {"derived_from": [1]})
    out, _ = eight_months(reply, reply)
    assert [link["support"] for link in out["chain"]] == ["quoted", support]
    assert (out["status"] == "answered") == (support != "unsupported")


def test_a_span_of_days_is_worked_out_from_two_dates():
    term = {"id": 1, "answer": ["2024-03-01", "2024-10-31"], "quote": "2024-03-01 to 2024-10-31"}
    days = {"id": 2, "question": "Days?", "answer": 244, "formula": "2024-10-31 - 2024-03-01"}
    out, _ = eight_months(answers("244 days", term, days))
    assert [link["support"] for link in out["chain"]] == ["quoted", "derived"]


def test_a_wrong_sum_is_shown_to_the_model_which_composes_its_answer_again():
    total = {"id": 2, "question": "In all?", "formula": "8 * 2825"}
    wrong, right = (answers(n, RENT, total | {"answer": n}) for n in ("26,200", "22,600"))
    out, model = eight_months(wrong, right)
    assert "its formula gives 22600" in model.requests[-1][-1].text
    assert (out["status"], out["messages"][-1].text) == ("answered", "22,600")


@pytest.mark.parametrize(
    ("expression", "fact", "support"),
    [
        ("8*2825", {"answer": "22,600", "quote": "22600"}, "derived"),
        ("8*2825", {"answer": "26,200", "quote": "22600"}, "unsupported"),
        ("8*2825", {"answer": "26,200", "derived_from": [1]}, "unsupported"),
        ("8*2285", {"answer": "18,280", "quote": "18280"}, "unchecked"),
        ("26200", {"answer": "26,200", "quote": "26200"}, "unchecked"),
    ],
)
def test_a_calculators_result_is_only_as_good_as_its_inputs(expression, fact, support):
    reply = answers(fact["answer"], {"id": 2, **fact})
    out, _ = eight_months(calculates("calculator", expression=expression), reply, reply)
    assert out["chain"][1]["support"] == support


@pytest.mark.parametrize(("rent", "support"), [(2825, "quoted"), (2285, "unchecked")])
def test_so_is_that_of_any_tool_that_turns_figures_into_one(rent, support):
    @tool
    def multiply(a: int, b: int) -> str:
        """Multiply two numbers."""
        return f"{a} times {b} is {a * b}."

    reply = answers("Done.", {"id": 2, "answer": 8 * rent, "quote": f"is {8 * rent}"})
    out, _ = eight_months(calculates("multiply", a=8, b=rent), reply, tools=[multiply])
    assert out["chain"][1]["support"] == support


@pytest.mark.parametrize(
    ("named", "source"), [("app#202", "app#202"), ("", 'atlas({"topic": "twins"})')]
)
def test_a_quote_that_two_sources_hold_belongs_to_the_one_named(named, source):
    full = {"id": 1, "answer": "full", "quote": "The disk is full.", "source": named}
    assert run(asks("twins"), answers("Full.", full))[0]["chain"][0]["source"] == source


@pytest.mark.parametrize(
    ("answer", "figures"),
    [("Full, in LOG-17.", []), ("Full, in LOG-18.", ["18"]), ("17%", ["17%"]), ("17 are.", ["17"])],
)
def test_the_answer_may_name_a_facts_source(answer, figures):
    out, _ = run(asks("log"), answers(answer, {"id": 1, "answer": "full", "quote": "is full"}))
    assert [figure for link in out["chain"][1:] for figure in link["answer"]] == figures


def test_a_fact_with_support_is_never_written_over():
    other = {"id": 1, "answer": "Nemo", "quote": "Nemo"}
    out, _ = run(asks("ship"), asks("Темур", facts=[CAPTAIN]), answers("Темур", CAPTAIN, other))
    assert [link["answer"] for link in out["chain"]] == ["Темур", None, "Nemo"]
    assert out["status"] == "unanswered"  # code cannot tell whether the answer uses the bad fact


@pytest.mark.parametrize(("effect", "status"), [("read", "unanswered"), (None, "answered")])
def test_saying_that_nothing_was_found_is_kept_as_said(effect, status):
    said = "Такого заказа нет. Проверьте номер."
    out, _ = run(asks("order 9"), answers(said, {"id": 1, "answer": None}), effect=effect)
    assert (out["status"], out["messages"][-1].text) == (status, said)
    assert out["chain"][0]["support"] == "not found"


def test_a_long_result_is_set_aside_once_quoted_and_comes_back_with_no_call():
    mayor = {"id": 1, "answer": "Ida Brun", "quote": "The mayor is Ida Brun"}
    out, model = run(
        asks("long"),
        asks("ship", facts=[mayor]),
        {"follow_ups": [{"question": "When did the port open?", "lookup": None}]},
        answers("1901", {"id": 3, "answer": "1901", "quote": "opened in 1901"}),
    )
    assert [PAGES["long"] in text_of(r) for r in model.requests] == [False, True, False, True]
    assert (out["usage"]["tool_calls"], out["chain"][2]["call"]) == (2, out["chain"][0]["call"])


@pytest.mark.parametrize("marked", [True, False])
def test_the_same_read_after_a_change_is_made(marked):
    balance = [100]
    read, _ = make_tool("read" if marked else None, lambda topic: str(balance[0]), name="balance")
    pay, _ = make_tool("write" if marked else None, lambda t: balance.insert(0, 55), name="pay")
    look = asks("mine", tool_name="balance")
    now = answers("55", {"id": 3, "answer": "55", "quote": "55"})
    out, _ = run(look, asks("rent", tool_name="pay"), look, now, tools=[read, pay])
    assert (out["status"], out["chain"][2]["passage"]) == ("answered", "55")


@pytest.mark.parametrize("facts", [[], [{"id": 1, "answer": "Order 7 is cancelled", "quote": ""}]])
def test_a_support_chat_asks_first_and_then_writes(facts):
    cancel, runs = make_tool("write", lambda topic: "ok", name="cancel")
    agent, model = agent_with(
        {"answer": "Cancel order 7?"},
        asks("7", tool_name="cancel"),
        answers("It is cancelled.", *facts),
        tools=[cancel],
        checkpointer=InMemorySaver(),
    )
    agent.invoke({"messages": ["I do not want my order."]}, thread())
    out = agent.invoke({"messages": ["yes, cancel it"]}, thread())

    assert [m.text for m in model.requests[1][-2:]] == ["Cancel order 7?", "yes, cancel it"]
    assert (runs, out["status"], out["messages"][-1].text) == (
        ["7"],
        "answered",
        "It is cancelled.",
    )


@pytest.mark.parametrize("small_model", [False, True])
def test_an_edited_call_is_shown_as_it_ran(small_model):
    pay, runs = make_tool("write", lambda topic: "sent", name="pay")
    first = {"question": "Is it paid?", "lookup": action("pay", topic="900")}
    rest = last_replies("sent", "sent", small_model)
    approval = HumanInTheLoopMiddleware({"pay": True}, edit_notice=None)
    options = {"middleware": [approval], "checkpointer": InMemorySaver(), "tools": [pay]}
    agent, model = agent_with(first, *rest, small_model=small_model, **options)
    ask(agent, config=thread())
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"topic": "45"}}}
    out = agent.invoke(Command(resume={"decisions": [edit]}), thread())

    assert (runs, out["chain"][0]["source"]) == (["45"], 'pay({"topic": "45"})')
    assert 'pay({"topic": "45"})' in model.requests[1][-1].text


@pytest.mark.parametrize("small_model", [False, True])
def test_a_result_given_in_the_tools_place_is_a_source(small_model):
    first = {"question": "Who?", "lookup": action("atlas", topic="ship")}
    rest = last_replies("It is Nemo", "Nemo", small_model)
    options = {"checkpointer": InMemorySaver(), "interrupt_before": ["tools"]}
    agent, _ = agent_with(first, *rest, small_model=small_model, **options)
    [call] = ask(agent, config=thread())["messages"][-1].tool_calls
    agent.update_state(
        thread(), {"messages": [ToolMessage("It is Nemo.", tool_call_id=call["id"])]}
    )
    [link] = agent.invoke(None, thread())["chain"]
    assert (link["passage"], link["call"]["id"]) == ("It is Nemo.", call["id"])


@pytest.mark.parametrize("turns", [1, 2])
def test_a_passage_is_what_middleware_let_the_model_see(turns):
    @wrap_model_call
    def redact(request, handler):
        def hidden(message):
            return message.model_copy(update={"content": message.text.replace("old sailor", "***")})

        shown = [hidden(m) if m.type == "tool" else m for m in request.messages]
        return handler(request.override(messages=shown))

    born = answers("Pelken", {"id": 1, "question": "Where?", "answer": "Pelken", "quote": "Pelken"})
    agent, _ = agent_with(
        asks("Темур"), born, born, middleware=[redact], checkpointer=InMemorySaver()
    )
    out = [ask(agent, config=thread()) for _ in range(turns)][-1]
    assert [link["passage"] for link in out["chain"]] == ["The *** Temur was born in Pelken."]


def test_a_fact_may_be_read_from_an_image():
    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}

    @tool
    def chart(topic: str) -> list:
        """Draw a chart."""
        return [{"type": "text", "text": "Sales by month"}, image]

    peak = answers("March", {"id": 1, "answer": "March", "quote": ""})
    out, model = run(asks("sales", tool_name="chart"), peak, tools=[chart])
    assert "aGk=" in str(model.requests[1])
    assert (out["status"], out["chain"][0]["support"]) == ("answered", "from image")


def test_a_reply_may_be_one_follow_up_or_one_fact():
    lone = {"question": "Who?", "lookup": action("atlas", topic="ship")}
    out, _ = run(lone, {"quote": "Темур", "answer": "Темур"}, {"next": {"answer": "Темур."}})
    assert (out["messages"][-1].text, out["chain"][0]["support"]) == ("Темур.", "quoted")


def test_too_many_follow_ups_stop_with_the_facts_so_far():
    out, _ = run(asks("ship"), asks("Темур", facts=[CAPTAIN]), max_follow_ups=1)
    assert (out["status"], len(out["chain"])) == ("stopped", 1)
    assert out["messages"][-1].text.endswith("About ship? Темур")


TERM = [
    RENT,
    {"id": 1, "question": "From?", "answer": "2024-03-01", "quote": "from 2024-03-01"},
    {"id": 1, "question": "To?", "answer": "2024-10-31", "quote": "to 2024-10-31"},
    {"id": 4, "question": "Days?", "answer": 244, "formula": "2024-10-31 - 2024-03-01"},
]


def after_the_rent(*replies, said=("And then?",)):
    first = asks("rent"), answers("2,825 a month, for 244 days.", *TERM)
    agent, model = agent_with(*first, *replies, checkpointer=InMemorySaver())
    outs = [agent.invoke({"messages": [text]}, thread()) for text in ("The rent?", *said)]
    return outs[-1], model


def links_of(out):
    return [(k["id"], k["turn"], k["support"], k["derived_from"]) for k in out["chain"]]


def test_a_later_turn_builds_on_earlier_facts_and_its_chain_leads_to_their_quotes():
    end = {"id": 5, "question": "Ещё раз?", "answer": "2 июля 2025", "formula": "2024-10-31 + 244"}
    out, model = after_the_rent(
        {"answer": "You are welcome."}, answers("2 июля 2025", end), said=["Thanks", "Продлить?"]
    )
    assert '4. Days? "244" (derived' in model.requests[-1][-1].text
    assert (out["status"], out["usage"]["tool_calls"]) == ("answered", 0)
    assert links_of(out) == [
        (2, 1, "quoted", []),
        (3, 1, "quoted", []),
        (4, 1, "derived", [2, 3]),
        (5, 3, "derived", [3, 4]),
    ]
    assert out["chain"][0]["passage"] == PAGES["rent"]


@pytest.mark.parametrize(
    ("reply", "links"),
    [
        (answers("Hello."), []),
        (answers("It was 2825."), [(1, 1, "quoted", [])]),
        (answers("As I said.", RENT), [(1, 1, "quoted", [])]),
        (answers("It was 2,285."), [(5, 2, "unchecked", [])]),
    ],
)
def test_an_answer_from_earlier_facts_has_those_that_it_repeats(reply, links):
    assert links_of(after_the_rent(reply)[0]) == links


def test_a_model_that_counts_from_one_again_does_not_change_an_earlier_fact():
    out, _ = after_the_rent(asks("ship"), answers("Темур", CAPTAIN))
    assert [(k["id"], k["question"], k["support"]) for k in out["chain"]] == [
        (5, "About ship?", "quoted")
    ]


def test_a_fact_with_no_support_is_neither_built_on_nor_held_against_a_later_turn():
    guess = RENT | {"answer": "3,000", "quote": "It is 3,000"}
    double = {"id": 2, "question": "Twice?", "answer": "6,000", "formula": "3000 + 3000"}
    replies = asks("rent"), answers("3,000", guess), answers("6,000", double)
    agent, _ = agent_with(*replies, checkpointer=InMemorySaver())
    outs = [ask(agent, config=thread()) for _ in range(2)]
    assert [out["status"] for out in outs] == ["unanswered", "answered"]
    assert links_of(outs[1]) == [(2, 2, "unchecked", [])]


def test_a_long_thread_keeps_only_its_latest_facts():
    many = [RENT | {"id": None, "question": f"Rent {n}?"} for n in range(2 * FACTS_KEPT + 1)]
    _, model = after_the_rent(answers("Done.", *many), answers("Yes."), said=["More?", "Sure?"])
    shown = model.requests[-1][-1].text.splitlines()[1:]
    assert (len(shown), many[-1]["question"] in shown[-1]) == (FACTS_KEPT, True)


@pytest.mark.parametrize(
    ("answer", "formula", "supports"),
    [
        ("03/04/2024", "03/04/2024 + 1", ["quoted", "unchecked"]),
        ("03/04/2024", "2024-04-03 + 1", ["quoted", "unchecked"]),
        ("2024-04-03", "2024-04-03 + 1", ["unsupported", "unchecked"]),
    ],
)
def test_a_date_with_two_readings_is_never_vouched_for_as_one(answer, formula, supports):
    due = {"id": 1, "answer": answer, "quote": "due on 03/04/2024"}
    late = {"id": 2, "question": "Late from?", "answer": "2024-04-04", "formula": formula}
    out, _ = run(asks("bill"), answers("2024-04-04", due, late))
    assert [link["support"] for link in out["chain"]] == supports


def test_a_fact_that_is_looked_up_again_is_a_new_link():
    out, _ = after_the_rent(asks("rent"), answers("Still 2,825.", RENT))
    assert links_of(out) == [(5, 2, "quoted", [])]
