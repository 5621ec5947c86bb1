# ruff: noqa: F811

from tests.released.commit_6d34ba8.test_stored_threads import (
    THREADS,
    go_on,
    kills,
    opened,  # noqa: F401
)


def test_a_sum_that_format_2_called_derived_goes_on_as_unchecked(opened):
    program = opened("self_ask/hops")
    for lines in kills(THREADS["self_ask/hops"]):
        program.restore(lines)
        if program.state.next == ("synthesize",):
            break
    out = go_on(program, was_killed=True)

    assert [link["support"] for link in out["chain"]] == [*["quoted"] * 3, "unchecked", "quoted"]
    assert (out["status"], out["messages"][-1].text) == ("answered", "Velm, 450, Osk")
