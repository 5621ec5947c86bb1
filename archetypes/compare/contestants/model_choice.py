"""A model that the user chose: its name, its fingerprint, and the model once it is needed."""

import threading
from functools import cached_property
from typing import Any

from langchain_core.language_models import BaseChatModel

from archetypes import models
from archetypes.compare import fingerprints
from archetypes.compare.common.redaction import public_url, without_folders
from archetypes.compare.common.results import ModelCall
from archetypes.compare.contestants.logged import LOGGED, LoggedModel
from archetypes.compare.fingerprints import digests
from archetypes.compare.fingerprints.identity import identity
from archetypes.errors import InputError
from archetypes.models.further import provider_of, server_for
from archetypes.models.recording.model import Recording
from archetypes.models.recording.requests import vendors_class
from archetypes.models.specs import is_users_own


class ModelChoice:
    def __init__(
        self,
        given: str | BaseChatModel,
        base_url: str | None,
        recording: Recording | None = None,
        parent: "ModelChoice | None" = None,
    ) -> None:
        if base_url and not isinstance(given, str):
            raise InputError("a base URL cannot be applied to a model object; set it on the model")
        self.given, self.base_url = given, base_url
        self.recording = recording
        self._first: ModelChoice = parent._first if parent else self
        self._is_named = isinstance(given, str) and not is_users_own(given)
        self.is_logged = isinstance(given, str) and given == LOGGED
        self._model: BaseChatModel | None = LoggedModel() if self.is_logged else None
        self._recorded: BaseChatModel | None = None
        self._loading = threading.RLock()
        self._others: dict[tuple[str, str | None], ModelChoice] = {}

    def other(self, given: str | BaseChatModel | None, base_url: str | None) -> "ModelChoice":
        """A contestant's or the judge's own choice. One from the same provider shares the URL."""
        if given is None and base_url is None:
            return self
        given = self.given if given is None else given
        if not isinstance(given, str):
            return ModelChoice(given, base_url, self.recording, self)
        if isinstance(self.given, str):
            base_url = base_url or server_for(given, self.given, self.base_url)
        if (given, base_url) == (self.given, self.base_url):
            return self
        new = ModelChoice(given, base_url, self.recording, self)
        return self._others.setdefault((given, base_url), new)

    def load(self) -> BaseChatModel:
        if not self.recording or self.is_logged:
            return self.live()
        if not (self._is_named or self is self._first or vendors_class(type(self.live()))):
            return self.live()  # its settings may not tell it apart, so it is its contestant's own
        with self._loading:
            if self._recorded is None:
                # Models of one name on two servers must not share replies.
                is_apart = self._server and self._server != self._first._server
                label = f" at {self._server}" if is_apart else ""
                given = self.given if self._is_named else self.live()
                self._recorded = self.recording.of(given, self.base_url, label)
            return self._recorded

    def live(self) -> BaseChatModel:
        with self._loading:
            if self._model is None:
                given = self.given
                model = models.resolve(given, self.base_url) if isinstance(given, str) else given
                # With a cache, only the first to ask would pay, and repeats would all agree.
                self._model = model.model_copy(update={"cache": False}) if model.cache else model
            return self._model

    @property
    def is_embedded(self) -> bool:
        return self._is_named and provider_of(str(self.given)) == "local" and not self.base_url

    @cached_property
    def name(self) -> str:
        """The name to price it by."""
        if not self._is_named and (own := self.own_name):
            return own
        return (
            without_folders(self.given)
            if isinstance(self.given, str)
            else type(self.given).__name__
        )

    def named(self, call: ModelCall) -> ModelCall:
        """The call with the name and the server to price it by."""
        call = call | {"model": self.name}
        if self._server:
            call["server"] = self._server
        return call

    @cached_property
    def _server(self) -> str | None:
        own = {} if self._is_named else vars(self.live())
        urls = (own.get(name) for name in ("openai_api_base", "anthropic_api_url", "base_url"))
        return public_url(
            next((url for url in (self.base_url, *urls) if isinstance(url, str)), None)
        )

    @cached_property
    def own_name(self) -> str | None:
        """What the model calls itself in a callback."""
        names = (getattr(self.load(), field, None) for field in ("model_name", "model", "model_id"))
        return next((name for name in names if isinstance(name, str)), None)

    @cached_property
    def fingerprint(self) -> Any:
        if not isinstance(self.given, str):
            return identity(self.given)
        if self._is_named:
            return fingerprints.of_named_model(self.given, self.base_url)
        return [
            identity(self.live()),
            self.given.rpartition(":")[2],
            digests.of_named_code(self.given),
        ]
