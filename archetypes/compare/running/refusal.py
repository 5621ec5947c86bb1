"""Tell a model that will refuse every request from one that refused a single task."""

import re
from collections.abc import Iterable
from concurrent.futures import wait
from functools import partial

from langchain_core.exceptions import (
    ModelAuthenticationError,
    ModelNotFoundError,
    ModelPermissionDeniedError,
)

from archetypes._engine.concurrency import in_thread
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.models.servers import model_error

_KINDS = (ModelAuthenticationError, ModelNotFoundError, ModelPermissionDeniedError)
# Some servers give status 400 for the same causes.
_AS_BAD_REQUEST = re.compile(
    r"model\b.{0,100}\bnot (exist|found)|(invalid|unknown|not a valid) model|api key not valid",
    re.IGNORECASE,
)
_PATIENCE_SECONDS = 30


def lasting_refusal(errors: Iterable[BaseException], models: Iterable[ModelChoice]) -> str | None:
    """One line, if a call was refused and one of the models then refuses a harmless request too.

    A content filter also gives 403. Ending on that would bar every task after the one it flags.
    """
    if not any(map(_is_refusal, errors)):
        return None
    for choice in dict.fromkeys(models):
        asking = in_thread(partial(choice.load().invoke, "Say OK."))
        error = asking.exception() if wait([asking], _PATIENCE_SECONDS).done else None
        if isinstance(error, Exception) and _is_refusal(error):
            return f"{choice.name} cannot be used: {model_error(choice.load(), error)}"
    return None


def _is_refusal(error: BaseException) -> bool:
    status = getattr(error, "status_code", None)
    return (
        isinstance(error, _KINDS)
        or status in (401, 403, 404)
        or (status == 400 and bool(_AS_BAD_REQUEST.search(str(error))))
    )
