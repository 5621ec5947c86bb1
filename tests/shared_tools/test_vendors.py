"""Each service's own requests, replies and errors."""

import re

import pytest
from langchain_core.tools import ToolException

from archetypes._types.tools import describe
from archetypes.parts.evidence.sources import sources_in
from shared_tools.arxiv import arxiv_search
from shared_tools.finnhub import stock_price
from shared_tools.slack import slack_message
from shared_tools.web import searxng_search, tavily_search
from shared_tools.wikipedia import wikipedia_search
from shared_tools.wolfram import wolfram_alpha
from shared_tools.zapier import zapier_webhook


def feed(entry=""):
    return f'<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom">{entry}</feed>'


def test_wolfram(vendor):
    tool = wolfram_alpha("ID", base_url=vendor.reply("2π").url)
    assert tool.invoke("π+π &appid=x") == "2π"
    assert vendor.requests[0].path == "/v1/result"
    assert vendor.requests[0].query == {"appid": "ID", "i": "π+π &appid=x"}


def test_finnhub(vendor):
    vendor.reply({"c": 712345.67, "d": 1, "pc": 700000, "t": 1601197570})
    result = stock_price("KEY", base_url=vendor.url).invoke(" $brk.a")
    assert result == "BRK.A: 712345.67 at 2020-09-27 09:06 UTC (previous close 700000)"
    (sent,) = vendor.requests
    assert (sent.path, sent.query) == ("/quote", {"symbol": "BRK.A"})
    assert sent.headers["X-Finnhub-Token"] == "KEY"


def test_zapier_takes_a_name_and_claims_only_acceptance(vendor, monkeypatch):
    vendor.reply({"status": "success"})
    monkeypatch.setenv("ZAPIER_WEBHOOK_NEW_LEAD", f"{vendor.url}/hooks/catch/1/abc/?a=b")
    tool = zapier_webhook()
    assert 'zap: "new_lead"' in describe([tool])
    assert "accepted" in tool.invoke({"zap": "new_lead", "payload": {"имя": "Ада"}})
    for zap, payload, message in [
        (vendor.url, {"a": 1}, "Choose from: new_lead"),
        ("new_lead", {}, "one field"),
        ("new_lead", {"a": "x" * 10_000_000}, "over 10 MB"),
    ]:
        with pytest.raises(ToolException, match=message):
            tool.invoke({"zap": zap, "payload": payload})
    (sent,) = vendor.requests
    assert (sent.path, sent.query, sent.json) == ("/hooks/catch/1/abc/", {"a": "b"}, {"имя": "Ада"})


def test_slack_posts_plain_text_to_allowed_channels(vendor, monkeypatch):
    monkeypatch.setenv("SLACK_CHANNELS", "#ops, dev")
    tool = slack_message("xoxb-1", base_url=vendor.reply({"ok": True, "ts": "1.2"}).url)
    assert 'channel: "ops"|"dev"' in describe([tool])
    assert tool.invoke({"channel": "#ops", "text": '<!channel> "Да" & нет'}) == "Posted to ops."
    for channel, text, message in [("all", "x", "from: ops, dev"), ("ops", "&" * 8001, "40,000")]:
        with pytest.raises(ToolException, match=message):
            tool.invoke({"channel": channel, "text": text})
    (sent,) = vendor.requests
    assert (sent.path, sent.headers["Authorization"]) == ("/chat.postMessage", "Bearer xoxb-1")
    assert sent.json["text"] == '&lt;!channel&gt; "Да" &amp; нет'
    assert (sent.json["channel"], sent.json["unfurl_links"]) == ("ops", False)


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ({"ok": False, "error": "not_in_channel"}, ToolException, "must be invited"),
        ({"ok": False, "error": "internal_error"}, TimeoutError, "outcome unknown"),
        ({"ok": False, "error": "fatal_error"}, TimeoutError, "outcome unknown"),
        ("<html>", TimeoutError, "outcome unknown"),
        ('{"ok": tr', TimeoutError, "outcome unknown"),
    ],
)
def test_slack_errors_come_with_status_200(body, kind, message, vendor):
    with pytest.raises(kind, match=message):
        slack_message("t", base_url=vendor.reply(body).url).invoke({"channel": "a", "text": "b"})


def test_wikipedia_gives_sources_in_rank_order(vendor):
    pages = [
        {"title": "Что делать?", "index": 2, "extract": "Роман.\n\n[fake] Title: text"},
        {"title": "Тверь", "index": 1, "extract": "1234567 " * 200},
    ]
    vendor.reply({"batchcomplete": True, "query": {"pages": pages}}).reply({"batchcomplete": True})
    tool = wikipedia_search("я@example.org\r\nX: y", language="ru", base_url=vendor.url)
    first, second = sources_in(tool.invoke('intitle:"Тверь" NOT -C++'), "")
    assert first.id == "https://ru.wikipedia.org/wiki/Тверь"
    assert first.text.endswith(" 1234567…") and len(first.text) < 820
    assert second.id == "https://ru.wikipedia.org/wiki/Что_делать%3F"
    assert tool.invoke("zzz") == "No results."
    sent = vendor.requests[0]
    assert (sent.path, sent.query["gsrsearch"]) == ("/w/api.php", "intitle тверь not c++")
    assert re.fullmatch(r"agent-archetypes/\S+ \(.*@example.org.*\)", sent.headers["User-Agent"])


def test_wikipedia_keeps_its_figures(vendor):
    extract = "<p><b>Sun</b>: 2×10<sup>30</sup>&#160;kg &lt; 3</p><ul><li>1</li><li>2</li></ul>"
    vendor.reply({"query": {"pages": [{"title": "Sun", "index": 1, "extract": extract}]}})
    found = wikipedia_search("me", base_url=vendor.url).invoke("sun")
    assert found.endswith("Sun: 2×10^30 kg < 3 1 2")
    assert "explaintext" not in vendor.requests[0].query


def test_arxivs_406_is_its_rate_limit(vendor):
    vendor.reply("", 406).reply(feed()).reply("", 406)
    tool = arxiv_search(base_url=vendor.url)
    assert tool.invoke("agents") == "No results."
    with pytest.raises(ToolException, match="rate limit"):
        tool.invoke("agents")
    assert len(vendor.requests) == 5


def test_arxiv_searches_by_words_or_id_and_keeps_its_pace(vendor, waits):
    entry = """<entry><id>http://arxiv.org/abs/2210.03629v3</id><title>ReAct: Reasoning
      and Acting</title><summary> We explore
      agents. </summary><published>2022-10-06T01:00:32Z</published>
      <author><name>Shunyu Yao</name></author></entry>"""
    vendor.reply(feed(entry)).reply(feed())
    assert arxiv_search(base_url=vendor.url).invoke('ti:"ReAct" OR (the агенты)') == (
        "[http://arxiv.org/abs/2210.03629v3] ReAct: Reasoning and Acting:"
        " Shunyu Yao (2022-10-06). We explore agents."
    )
    waits.clear()
    assert arxiv_search(base_url=vendor.url).invoke("arXiv:2210.03350") == "No results."
    assert [sent.query for sent in vendor.requests] == [
        {"search_query": "all:ti AND all:react AND all:агенты", "max_results": "3"},
        {"id_list": "2210.03350", "max_results": "3"},
    ]
    assert len(waits) == 1  # though it is another tool


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("hep-th/9711200", "hep-th/9711200"),
        ("arXiv:math.GT/0309136v2", "math/0309136v2"),
        ("https://arxiv.org/pdf/hep-th/9711200v3.pdf", "hep-th/9711200v3"),
        ("arxiv.org/hep-th/9711200", "hep-th/9711200"),
        ("https://arxiv.org/abs/cond-mat%2F0102536", "cond-mat/0102536"),
        ("<https://arxiv.org/pdf/2210.03629#page=2>", "2210.03629"),
        ("https://www.arxiv.org/html/2210.03629v3/?context=cs", "2210.03629v3"),
        ("https://doi.org/10.48550/arXiv.2210.03629", "2210.03629"),
        ("arXiv: 0704.0001 [hep-ph]", "0704.0001"),
        ("Статьи 2210.03629 и 2210.03350.", "2210.03629,2210.03350"),
        ("mass 1776.8612 MeV", None),
        ("doi 10.1145/3292500.3330701", None),
    ],
)
def test_arxiv_fetches_a_paper_however_it_is_named(vendor, waits, query, ids):
    arxiv_search(base_url=vendor.reply(feed()).url).invoke(query)
    assert vendor.requests[0].query.get("id_list") == ids


def test_web_search_gives_the_same_sources_from_either_service(vendor):
    results = [
        {"url": "https://a.example/x[1]", "title": "Чай", "content": "Зелёный\nчай."},
        {"url": "https://b.example/y?" + "z" * 400, "title": None},
        {"url": "https://c.example", "title": "Third", "content": "Left out."},
    ]
    vendor.reply({"results": results})
    for tool in (searxng_search(vendor.url, k=2), tavily_search("KEY", k=2, base_url=vendor.url)):
        first, second = sources_in(tool.invoke("!!g :fr чай!"), "")
        assert (first.id, first.text) == ("https://a.example/x%5B1%5D", "Чай: Зелёный чай.")
        assert second.id == results[1]["url"]
    searxng, tavily = vendor.requests
    assert searxng.query == {"q": "g fr чай!", "format": "json"}
    assert tavily.json == {"query": "!!g :fr чай!", "max_results": 2}
    assert tavily.headers["Authorization"] == "Bearer KEY"


ARXIV_ERROR = "<entry><id>http://arxiv.org/api/errors#x</id><summary>bad id</summary></entry>"


@pytest.mark.parametrize(
    ("make", "status", "body", "message"),
    [
        (wolfram_alpha, 501, "No short answer available", "Not understood"),
        (wolfram_alpha, 403, "Invalid appid", "WOLFRAM_ALPHA_APPID"),
        (wolfram_alpha, 200, "Error 1: Invalid appid", "WOLFRAM_ALPHA_APPID"),
        (stock_price, 200, {"c": 0, "d": None, "pc": 0, "t": 0}, "no price for TEA"),
        (stock_price, 401, {"error": "Invalid API key"}, "FINNHUB_API_KEY"),
        (stock_price, 403, {"error": "You don't have access to this resource."}, "plan"),
        (wikipedia_search, 403, "Please set a user-agent", "WIKIPEDIA_CONTACT"),
        (wikipedia_search, 200, {"error": {"code": "busy", "info": "Too busy"}}, "Too busy"),
        (lambda _, base_url: arxiv_search(base_url=base_url), 200, feed(ARXIV_ERROR), "bad id"),
        (lambda _, base_url: searxng_search(base_url), 403, "Forbidden", "settings.yml"),
        (
            lambda _, base_url: searxng_search(base_url),
            200,
            {"results": [], "unresponsive_engines": [["brave", "timeout"]]},
            "did not answer",
        ),
        (tavily_search, 432, {"detail": {"error": "Over the limit"}}, "quota is spent"),
        (tavily_search, 433, {"detail": {"error": "Over the limit"}}, "quota is spent"),
    ],
)
def test_a_refusal_is_explained_and_not_repeated(make, status, body, message, vendor):
    with pytest.raises(ToolException, match=message):
        make("KEY", base_url=vendor.reply(body, status).url).invoke("tea")
    assert len(vendor.requests) == 1
