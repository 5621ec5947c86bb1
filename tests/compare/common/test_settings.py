import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archetypes.compare.common.redaction import redact
from archetypes.compare.common.settings import Settings, checked
from archetypes.errors import InputError
from archetypes.secrets import hide_keys

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1,.=:$k ё", max_size=6)
)
KEYS = st.sampled_from(["name", "archetype", "graph", "input", "output", "seconds", "select", 7])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2)
)


@settings(max_examples=300)
@given(
    st.sampled_from(["agents", "prices", "budget", "limits"])
    | st.sampled_from(list(Settings.model_fields)),
    VALUES,
)
def test_any_value_is_taken_or_refused_in_one_line(name, value):
    try:
        checked({name: value})
    except InputError as error:
        assert str(error).startswith(f"--{name}".replace("_", "-")) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("given", "amount"),
    [
        (2, (2, "USD")),
        ("$2.50", (2.5, "USD")),
        (" .5 USD", (0.5, "USD")),
        (1e-05, (1e-05, "USD")),
        ("500k tokens", (500_000, "tokens")),
        ("2Mtokens", (2_000_000, "tokens")),
    ],
)
def test_a_budget_is_read(given, amount):
    assert checked({"budget": given}).budget == amount


@pytest.mark.parametrize("given", ["1,500", "500k", "-1", True, float("inf")])
def test_a_budget_that_could_mean_two_things_is_refused(given):
    with pytest.raises(InputError, match="--budget"):
        checked({"budget": given})


PIECES = ["abcd1234efgh5678", "sk-", "hooks.slack.com/services/", "T0", " ", "\n", "пароль"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), max_size=4))
def test_searching_all_texts_at_once_misses_no_secret(texts):
    assert redact(texts, []) == [hide_keys(text) for text in texts]
