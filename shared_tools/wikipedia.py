"""Search Wikipedia, and return the opening of each article as a source."""

import html
import os
import re
from urllib.parse import quote, urlsplit

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import AliasPath, BaseModel, Field

from shared_tools._formats.marks import APART, LOWERED, RAISED, STRUCK, spelled
from shared_tools._http import USER_AGENT, Service
from shared_tools._settings import setting, url_setting
from shared_tools._sources import Hit, Query, as_sources, check_count

_REQUEST = {
    "action": "query",
    "generator": "search",
    "prop": "extracts",
    "exintro": 1,
    "format": "json",
    "formatversion": 2,
}
_REFUSALS = {403: "The client was refused; check that WIKIPEDIA_CONTACT is an email or a URL."}
_WIKIMEDIA = re.compile(
    r"(.+\.)?(wiki(pedia|media|data|books|news|quote|source|versity|voyage)|wiktionary|mediawiki)\.org"
)
_TAG = re.compile(r"<(/?)([a-z]\w*)[^<>]*>")
_AROUND = {"sup": RAISED, "sub": LOWERED, "s": STRUCK, "del": STRUCK}
_AROUND |= dict.fromkeys(("p", "br", "li", "dt", "dd", "mn"), APART)
_OPERATORS = re.compile(r'["*?~:\\]|(?<!\S)[-!]+|&&|\|\|')


class _Page(BaseModel):
    title: str
    index: int
    extract: str = ""


class _Reply(BaseModel):
    pages: list[_Page] = Field([], validation_alias=AliasPath("query", "pages"))
    error: str = Field("", validation_alias=AliasPath("error", "info"))


def wikipedia_search(
    contact: str | None = None,
    *,
    language: str | None = None,
    k: int = 3,
    base_url: str | None = None,
) -> BaseTool:
    """Return `search_wikipedia`, which gives the best `k` articles.

    Wikimedia asks each client for a `contact`: an email or a URL, by default `WIKIPEDIA_CONTACT`.
    """
    check_count(k)
    contact = setting(contact, "WIKIPEDIA_CONTACT")
    language = setting(language, "WIKIPEDIA_LANGUAGE", "en").lower()
    if not re.fullmatch(r"[a-z]+(-[a-z]+)*", language):
        raise ValueError(f"WIKIPEDIA_LANGUAGE must be a code such as en or ru, not {language!r}")
    site = f"https://{language}.wikipedia.org"
    api = f"{url_setting(base_url, 'WIKIPEDIA_BASE_URL', site)}/w/api.php"
    headers = {"User-Agent": user_agent_for("wikipedia.org", contact)}
    service = Service("Wikipedia", api, headers, _REFUSALS, gap_seconds=0)

    @tool
    def search_wikipedia(query: Query) -> str:
        """Search Wikipedia by a name or a few keywords."""
        # Lower case, since AND, OR and NOT are operators too.
        if not (words := " ".join(_OPERATORS.sub(" ", query).lower().split())):
            return as_sources([])
        reply = service.read_json(_Reply, params=_REQUEST | {"gsrsearch": words, "gsrlimit": k})
        if reply.error:
            raise ToolException(f"Wikipedia: {reply.error[:300]}")
        return as_sources(
            Hit(f"{site}/wiki/{_path(page.title)}", page.title, _text(page.extract))
            for page in sorted(reply.pages, key=lambda page: page.index)
        )

    search_wikipedia.metadata = {"effect": "read"}
    return search_wikipedia


def user_agent_for(host: str, contact: str | None) -> str:
    """Wikimedia refuses a client that gives no contact. Nobody else is told it."""
    contact = (contact or os.environ.get("WIKIPEDIA_CONTACT", "")).strip()
    mirror = urlsplit(os.environ.get("WIKIPEDIA_BASE_URL", "")).hostname
    if contact and (host == mirror or _WIKIMEDIA.fullmatch(host)):
        return f"{USER_AGENT} ({quote(contact, safe='@:/+; ')})"
    return USER_AGENT


def _text(extract: str) -> str:
    """The API's own plain text only drops the tags, so that 10<sup>6</sup> is 106 there."""
    marked = _TAG.sub(lambda tag: _AROUND.get(tag[2], ("", ""))[bool(tag[1])], extract)
    return spelled(html.unescape(marked))


def _path(title: str) -> str:
    """Letters stay as they are: a model has to copy the address to cite it."""
    return re.sub(r'[%?"]', lambda found: quote(found[0]), title.replace(" ", "_"))
