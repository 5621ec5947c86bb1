"""Hides secrets, and leaves ordinary text as it is.

Each function hides what the one before it does, and more. `hide_known` is for what a model works
on, `hide_keys` for what is stored or shown, and `scrub` for the text of an error.
"""

import html
import json
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

HIDDEN = "[hidden]"
_SHORTEST = 8

_SECRET_NAME = re.compile(
    r"(?:(?:API|ACCESS|PRIVATE|AUTH)_?KEYS?|TOKEN|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIALS?"
    r"|WEBHOOK(?:_URL)?|SECRET_KEY|_PASS|_PWD|_PAT)(?:_\d+)?$"
)
# SORT_KEY and TOKEN_TYPE are settings, but STRIPE_KEY and TOKEN_PROD are not: the value decides.
_MAYBE_SECRET_NAME = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSW(?:OR)?D|CREDENTIAL|APP_?ID|SIGNATURE|WEBHOOK)S?(?:_|$)"
)
_ADDRESS_NAME = re.compile(r"URL|URI|DSN|PROXY|CONN|ENDPOINT|POSTGRES")
_PASSWORD_IN_ADDRESS = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_ORDINARY = re.compile(
    r"""
      [A-Z]?[a-z]{,9} | [A-Z]{,9} | [а-яёА-ЯЁ][а-яё]+ | [\d.,_:+-]{,15} | <.*> | \[.*\]
    | (?i:placeholder|development|production|administrator|postgresql|not[-_ ]?(?:needed|required)
        |lm-studio)
    | (?![A-Za-z\d+/]{32,}=*$)(?:[~.]{,2}|[A-Za-z]:)[/\\].* | .*\.(?:json|pem|key|txt|ya?ml)
    """,
    re.VERBOSE,
)
_RANDOM = re.compile(
    r"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]|(?=\d)[A-Za-z\d]{12}|[^\W_]{24}"
)

# Every search that can fail is bounded or starts a word, which keeps the time linear.
_MIXED = r"(?=[A-Za-z]{,40}\d)(?=\d{,40}[A-Za-z])"
_VENDORS = re.compile(
    rf"""
    (?<![A-Za-z\d_-])(?:
        sk-(?:proj|svcacct|admin|ant|or|lf)-[\w-]{{32,}}
      | sk-(?:[a-z]{{2,8}}-{_MIXED}[A-Za-z\d]{{12}}|{_MIXED}[A-Za-z\d]{{16}})[\w-]*
      | [sr]k_(?:live|test)_[A-Za-z\d]{{16,}}
      | (?:gh[pousr]|hf|gsk|npm|r8|whsec)_[A-Za-z\d]{{30,}}
      | (?:github_pat|lsv2_pt|lsv2_sk)_\w{{30,}}
      | (?:xai|pplx|tvly(?:-dev|-prod)?)-{_MIXED}[A-Za-z\d]{{20,}}
      | glpat-[\w-]{{20,}} | (?:xox[abeprs]|xapp)-\d[\w-]{{10,}}
      | A[KS]IA(?=[A-Z]{{,15}}\d)[A-Z\d]{{16}}\b | AKIA[A-Z]{{16}}\b | AIza[\w-]{{35}}
      | eyJ[\w-]{{8,}}+\.eyJ[\w-]{{8,}}+\.[\w-]+
    )
    # Webhooks of Slack, Zapier, Discord and Teams, and Telegram's bots: the path is the key.
    | (hooks\.slack\.com/[a-z]{{1,20}}/(?=[A-Z\d]{{2}})
        |hooks\.zapier\.com/hooks/[a-z]{{1,20}}/(?=\d)
        |discord(?:app)?\.com/api/webhooks/(?=\d)|\.office\.com/webhookb2/(?=\w)
        |api\.telegram\.org/bot(?=\d))[\w/:@%.=-]*[\w/=-]
    """,
    re.VERBOSE | re.ASCII,
)
_CREDENTIAL = r"(?:api[_-]?key|(?:access|auth|refresh|api|private)[_-]?token|secret|passw(?:or)?d)"
_KEY_LIKE = r"(?=[\w.+/%=-]{,60}\d)(?=[\w.+/%=-]{,60}[a-z])[\w.+/%=-]"
_IN_AN_ERROR = re.compile(
    rf"""
      (://)(?:[^\s/:@]{{,300}}+:[^\s/]{{1,300}}|[a-z\d]{{20,300}}+)(?=@)
    | ((?:{_CREDENTIAL}|\bpwd)=["']?)[^\s"'&,;)}}]{{4,}}
    | ({_CREDENTIAL}["']:\ ?["'])[^"'\n]{{4,}}
    | ([?&](?:key|token|app_?id|auth|code|sig|[\w-]{{,12}}(?:signature|credential|-token|-key))=)
        (?:{_KEY_LIKE}{{8,}}|[a-z]{{20,}})
    | (\bBearer\ |\bAuthorization["']?:\ ?["']?(?:Basic|Token)\ )
        (?:(?=[\w.+/-]{{,60}}[\d=])[\w.+/=-]{{8,}}|[\w.+/=-]{{20,}})
    | ((?:{_CREDENTIAL}|api\ key|access\ token|(?:invalid|expired|bad)\ token
        |неверный\ (?:ключ|токен)|пароль)(?:\ is|\ provided)?:?\ ["']?){_KEY_LIKE}{{12,}}
    # An HTTP client may name a webhook's path without its host.
    | (/services/(?=(?-i:T[A-Z\d]{{1,20}}/B))|/hooks/(?:catch|standard)/(?=\d)
        |/api/webhooks/(?=\d{{1,30}}/)|/webhookb2/|/bot(?=\d{{1,30}}(?::|%3A)))[^\s"'<>)]+
    """,
    re.VERBOSE | re.IGNORECASE,
)


def hide_known(text: str, known: Iterable[str] = ()) -> str:
    """Hides the `known` values and the environment's secrets, unless they are ordinary words."""
    variables = tuple((name, os.environ.get(name, "")) for name in _suspects(tuple(os.environ)))
    for secret in _spellings(variables, tuple(known)):
        text = text.replace(secret, HIDDEN)
    return text


def hide_keys(text: str, known: Iterable[str] = ()) -> str:
    """Also hides keys and webhooks in a vendor's unmistakable format."""
    return _VENDORS.sub(_hidden_after_label, hide_known(text, known))


def scrub(text: str, known: Iterable[str] = ()) -> str:
    """Also hides the credentials of a request, which errors quote: in its URL, headers or body."""
    return _IN_AN_ERROR.sub(_hidden_after_label, hide_keys(text, known))


def _hidden_after_label(found: re.Match[str]) -> str:
    return "".join(filter(None, found.groups())) + HIDDEN


@lru_cache(maxsize=8)
def _suspects(names: tuple[str, ...]) -> list[str]:
    kinds = (_SECRET_NAME, _MAYBE_SECRET_NAME, _ADDRESS_NAME)
    return [name for name in names if any(kind.search(name.upper()) for kind in kinds)]


@lru_cache(maxsize=32)
def _spellings(variables: tuple[tuple[str, str], ...], known: tuple[str, ...]) -> list[str]:
    """Each secret as it is, and escaped once or twice, as JSON within JSON is; longest first."""
    values = map(str.strip, [*known, *(each for pair in variables for each in _secrets_of(*pair))])
    secrets = (each for each in values if len(each) >= _SHORTEST and not _ORDINARY.fullmatch(each))
    spellings = {twice for each in secrets for once in _escaped(each) for twice in _escaped(once)}
    return sorted(spellings, key=lambda each: (-len(each), each))


def _escaped(text: str) -> set[str]:
    """As JSON, Python, HTML or a URL would hold it."""
    in_json = [json.dumps(text, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)]
    in_json += [each.replace("/", "\\/") for each in in_json]
    in_url = (
        how(text, safe, errors="replace") for how in (quote, quote_plus) for safe in ("", "/")
    )
    return {text, *in_json, repr(text)[1:-1], html.escape(text), *in_url}


def _secrets_of(name: str, value: str) -> list[str]:
    name = name.upper()
    passwords = _PASSWORD_IN_ADDRESS.findall(value)
    is_secret = _SECRET_NAME.search(name) or (
        _MAYBE_SECRET_NAME.search(name)
        and _RANDOM.search(value)
        and ("WEBHOOK" in name or "://" not in value)
    )
    found = [*passwords, *map(unquote, passwords), *([value] if is_secret else [])]
    # A default, as in CLICKHOUSE_PASSWORD=clickhouse, is the product's name.
    return [each for each in found if each.upper() not in name]
