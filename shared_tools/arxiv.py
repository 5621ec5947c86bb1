"""Search arXiv, and return each paper's abstract as a source."""

import re
from urllib.parse import unquote
from xml.etree import ElementTree

from langchain_core.tools import BaseTool, ToolException, tool

from shared_tools._http import Service
from shared_tools._settings import url_setting
from shared_tools._sources import Hit, Query, as_sources, check_count
from shared_tools._words import STOPWORDS

_ATOM = "{http://www.w3.org/2005/Atom}"
# 2210.03629, or before April 2007 hep-th/9711200. In math.GT/0309136, `.GT` is no part of the id.
_ID = r"(?:(\d\d(?:0[1-9]|1[0-2])\.\d{4,5})|([a-z-]+)(?:\.[a-z-]+)?(/\d{7}))(v\d+)?(?!\d)"
_NAMED_PAPER = re.compile(rf"arxiv(?:\.org/(?:[a-z]+/)?|[:. ] ?){_ID}")
_BARE_PAPER = re.compile(rf"(?<![\w./-]){_ID}")
_REFUSALS = {400: "The query was refused. Give a few keywords or a paper's id."}


def arxiv_search(*, k: int = 3, base_url: str | None = None) -> BaseTool:
    """Return `search_arxiv`, which gives the best `k` papers. It needs no key."""
    check_count(k)
    base_url = url_setting(base_url, "ARXIV_BASE_URL", "https://export.arxiv.org")
    service = Service(
        "arXiv", f"{base_url}/api/query", refusals=_REFUSALS, gap_seconds=3, throttles=(429, 406)
    )

    @tool
    def search_arxiv(query: Query) -> str:
        """Search arXiv papers by a few keywords or an id."""
        if not (wanted := _parameters(unquote(query).lower())):
            return as_sources([])
        count = max(k, wanted.get("id_list", "").count(",") + 1)
        reply = service.read(params={**wanted, "max_results": count})
        try:
            feed = ElementTree.fromstring(reply.body)
        except ElementTree.ParseError:
            raise service.unreadable() from None
        if feed.tag != f"{_ATOM}feed":
            raise service.unreadable()
        return as_sources(map(_paper, feed.findall(f"{_ATOM}entry")))

    search_arxiv.metadata = {"effect": "read"}
    return search_arxiv


def _parameters(query: str) -> dict[str, str]:
    """Only words are sent, so that nothing in the query acts as a field or an operator."""
    if papers := _NAMED_PAPER.findall(query) + _BARE_PAPER.findall(query):
        return {"id_list": ",".join(dict.fromkeys(map("".join, papers)))}
    words = re.findall(r"[^\W_]+", query)
    terms = [f"all:{word}" for word in words if word not in STOPWORDS]
    return {"search_query": " AND ".join(terms)} if terms else {}


def _paper(entry: ElementTree.Element) -> Hit:
    url, title, summary, published = (
        entry.findtext(f"{_ATOM}{tag}", "").strip()
        for tag in ("id", "title", "summary", "published")
    )
    if not url or "/api/errors" in url:  # an error comes as a feed with one entry
        raise ToolException(f"arXiv: {summary[:300] or 'There is no such paper.'}")
    names = [name.text or "" for name in entry.findall(f"{_ATOM}author/{_ATOM}name")]
    authors = ", ".join(names[:3]) + (" et al." if len(names) > 3 else "")
    return Hit(url, title, f"{authors} ({published[:10]}). {summary}")
