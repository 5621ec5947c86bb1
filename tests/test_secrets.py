import html
import json
from urllib.parse import quote

import pytest

from archetypes.compare import World, rebuild
from archetypes.secrets import hide_keys, hide_known, scrub
from tests.support.comparing import column, run, users_folder

__all__ = ["run", "users_folder"]

RANDOM = "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz12"
ORDINARY = [
    "How do I reset my password: where is the link?",
    "sort_key=created_at",
    "pk_customer_id",
    "max_tokens=4096",
    "hf_hub_download, sk-learn-pipeline, sk_customer_id, ghp_settings and rk_integration_step",
    "The secret: patience. The key is 550e8400-e29b-41d4-a716-446655440000",
    "GET /items?sort_key=name&page_token=abc123def456&key=created_at&code=US",
    "Basic authentication, Bearer tokens, Basic 2024-plan",
    "ssh://git@example.com/repo and https://example.com:8080/@ada",
    "Пароль: забыл. Ключ 17 на полке, токен истёк",
    "ASIAPACIFICREGIONONE",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_never_altered(text):
    assert hide_known(text) == hide_keys(text) == scrub(text) == text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_TOKENS", "10000000"),
        ("TOKENIZERS_PARALLELISM", "disabled"),
        ("SORT_KEY", "created_at"),
        ("CACHE_KEY_PREFIX", "shop-v2-orders"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("CLICKHOUSE_PASSWORD", "clickhouse"),
        ("OPENAI_API_KEY", "not-needed"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/ada/service-account"),
        ("SSH_PRIVATE_KEY", "keys/deploy.pem"),
        ("TOKEN_URL", "https://login.example/oauth2/v2/token"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("DATABASE_URL", "postgres://localhost/shop"),
    ],
)
def test_a_setting_is_no_secret(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert scrub(f"It is {value}.") == f"It is {value}."


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("SHOP_API_TOKEN", "{}", "opensesame"),
        ("PGPASSWORD", "{}", 'пароль "№1" & co'),
        ("stripe_key", "{}\n", "9944b09199c62bcf9418"),
        ("OPENAI_API_KEY_PROD", "{}", RANDOM),
        ("AWS_SECRET_ACCESS_KEY", "{}", f"/{RANDOM}/a+b"),
        ("ALERTS_WEBHOOK_URL", "{}", "https://chat.example/hooks/abc"),
        ("DATABASE_URL", "postgres://bob:{}@db/shop", "hunter2-again"),
    ],
)
def test_a_secret_is_hidden_by_its_value_however_it_is_escaped(name, value, secret, monkeypatch):
    assert hide_known(secret) == secret
    assert hide_known(secret, [secret]) == "[hidden]"
    monkeypatch.setenv(name, value.format(secret))
    for written in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
        assert hide_known(f"It is {written}.") == "It is [hidden]."


@pytest.mark.parametrize(
    "start",
    [
        *("sk-", "sk-proj-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "hf_", "gsk_"),
        *("xai-", "tvly-dev-", "glpat-", "xoxb-12-", "AIza", "eyJhbGciOiJI.eyJzdWIiOiIx."),
    ],
)
def test_a_vendors_key_is_hidden_by_its_format(start):
    text = f"Ключ{start}{RANDOM}, and more"
    assert (hide_known(text), hide_keys(text)) == (text, "Ключ[hidden], and more")


@pytest.mark.parametrize(
    "text",
    [
        "postgres://bob:{}@db/x",
        "redis://:p@{}@db/0",
        "https://x.example/?q=1&key={}",
        "/file?X-Amz-Signature={}",
        "host=db password={} user=bob",
        "Authorization: Basic {}",
        "Bearer {}",
        "X-Api-Key: {}",
    ],
)
def test_a_requests_credentials_are_hidden_only_in_an_error(text):
    text = text.format("example12345")
    assert hide_keys(text) == text
    assert "example12345" not in scrub(text)


def test_a_comparison_stores_ordinary_text_and_scores_it_again_the_same(run, server):
    texts = [*ORDINARY, "postgres://user:password@host/db", "api_key=YOUR_KEY"]
    server.brain = lambda request: request["messages"][-1]["content"]
    tasks = [{"id": f"{n:02}", "question": text, "answer": text} for n, text in enumerate(texts)]
    result = run(tasks=tasks)
    assert column(result, "question") == column(result, "answer") == texts
    assert column(rebuild("out", scorer="f1"), "score") == [1] * len(texts)


@pytest.mark.parametrize(
    "escaped",
    [
        *(json.dumps, repr, quote, html.escape),
        lambda text: json.dumps(text, ensure_ascii=False),
        lambda text: json.dumps(text).replace("/", "\\/"),
        lambda text: json.dumps(json.dumps(text), ensure_ascii=False),
    ],
)
def test_a_secret_is_hidden_however_it_is_escaped(monkeypatch, escaped):
    monkeypatch.setenv("DB_PASSWORD", secret := 'p@ss/w"ord&Ж\\9')
    assert hide_known(escaped(secret)).strip("\\\"'") == "[hidden]"


def test_a_secret_that_is_a_key_of_the_end_state_is_not_stored(monkeypatch, run, server):
    monkeypatch.setenv("CRM_TOKEN", RANDOM)
    server.script = ["Hello."]
    tasks = [{"question": "Hi.", "expected_calls": []}]
    [result] = run(
        tasks=tasks, agents="react", world=lambda: World([], end_state=lambda: {RANDOM: 1})
    ).results()
    assert result["end_state"] == {"[hidden]": 1}
