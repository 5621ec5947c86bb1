"""Tell a provider that cannot be used, for now or for good, from one that refused a single task."""

import re
from collections.abc import Sequence
from concurrent.futures import wait
from functools import partial
from typing import NamedTuple

from langchain_core.exceptions import (
    ModelAuthenticationError,
    ModelNotFoundError,
    ModelPermissionDeniedError,
    ModelRateLimitError,
)

from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.concurrency import in_thread
from archetypes.loading import one_line
from archetypes.models import NotRecorded
from archetypes.models.servers import model_error, retry_after, status_of
from archetypes.secrets import scrub

_KINDS = (ModelAuthenticationError, ModelNotFoundError, ModelPermissionDeniedError)
# Some servers give status 400 for the same causes.
_AS_BAD_REQUEST = re.compile(
    r"model\b.{0,100}\bnot (exist|found)|(invalid|unknown|not a valid) model|api key not valid",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits|funds)|credit balance|billing[_ ](hard_limit|error)"
    r"|(spend(ing)?|api usage) limit",
    re.IGNORECASE,
)
_PATIENCE_SECONDS = 30


class Trouble(NamedTuple):
    """Why a run says nothing about its contestant.

    Attributes:
        cause: One line, with what to do about it.
        passes: Whether it is worth waiting for, for `wait` seconds if the provider says how long.
        is_error: Whether the run is shown as an error, or else left to be made later.
    """

    cause: str
    passes: bool = False
    wait: float | None = None
    is_error: bool = False


def trouble_in(
    errors: Sequence[BaseException], models: Sequence[ModelChoice], keeps_failing: bool = False
) -> Trouble | None:
    """A refusal counts if one of the models then refuses a harmless request too.

    A content filter also gives 403. Ending on that would bar every task after the one it flags.
    """
    if miss := next((error for error in errors if isinstance(error, NotRecorded)), None):
        return Trouble(str(miss).rstrip("."))
    if any(choice.recording and choice.recording.offline for choice in models):
        return None
    is_refused = any(_is_refusal(error) or _has_no_credit(error) for error in errors)
    for choice in dict.fromkeys(models) if is_refused or (errors and keeps_failing) else ():
        asking = in_thread(partial(choice.live().invoke, "Say OK."))
        failure = asking.exception() if wait([asking], _PATIENCE_SECONDS).done else None
        if isinstance(failure, Exception) and (
            _is_refusal(failure) or _has_no_credit(failure) or keeps_failing
        ):
            return _trouble(choice.name, failure, str(model_error(choice.live(), failure)))
    who = ", ".join(dict.fromkeys(choice.name for choice in models)) or "The graph's model"
    for error in errors:
        cannot_ask = not models and (keeps_failing or status_of(error) in (401, 402))
        if cannot_ask or _is_rate_limit(error):
            return _trouble(who, error, scrub(one_line(error)[:2000])[:600])
    return None


def _trouble(who: str, error: BaseException, said: str) -> Trouble:
    said = said.rstrip(".")
    if _has_no_credit(error):
        return Trouble(f"{who} has no credit left: {said}. Add credit")
    if _is_rate_limit(error):
        cause = f"{who} is over its rate limit: {said}. Wait, or raise the limit"
        return Trouble(cause, passes=True, wait=retry_after(error))
    advice = "Check the key, the model's name and the URL"
    return Trouble(f"{who} cannot be used: {said}. {advice}", is_error=True)


def _has_no_credit(error: BaseException) -> bool:
    return status_of(error) == 402 or bool(_NO_CREDIT.search(str(error)[:2000]))


def _is_rate_limit(error: BaseException) -> bool:
    return isinstance(error, ModelRateLimitError) or status_of(error) in (429, 529)


def _is_refusal(error: BaseException) -> bool:
    return (
        isinstance(error, _KINDS)
        or status_of(error) in (401, 403, 404)
        or (status_of(error) == 400 and bool(_AS_BAD_REQUEST.search(str(error))))
    )
