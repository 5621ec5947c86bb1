"""The two failures that callers handle: their own input, and a model that cannot be reached."""

from collections.abc import Mapping, Sequence
from typing import Any


class InputError(ValueError):
    """A name, option or file is wrong, or a key or extra is missing. The message is one line."""


class ModelError(RuntimeError):
    """The model's service failed and stayed down. The message names the endpoint and the cause.

    Attributes:
        mismatches: As in a result: the turn's writes that went wrong. The message has them too.
    """

    mismatches: Sequence[Mapping[str, Any]] = ()
