"""The one path for a request to a service: a pace, a deadline, a size limit, retries for reads.

Errors are worded here, from the status alone: a library's message or an error page may repeat
the URL or the key.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

import httpx2
from langchain_core.tools import ToolException
from pydantic import BaseModel, ValidationError

from shared_tools._unlogged import unlogged

USER_AGENT = f"agent-archetypes/{version('agent-archetypes')}"
SECONDS = 20
_TRIES = 3
_LONGEST_WAIT = 10
_MAX_BYTES = 5_000_000
_PASSING = (500, 502, 503, 504)
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)

_Shape = TypeVar("_Shape", bound=BaseModel)
_locks: dict[str, threading.Lock] = {}
_free_at: dict[str, float] = {}


class Reply(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes


def outcome_unknown(service: str, cause: str) -> TimeoutError:
    """The archetypes record a write's `TimeoutError` as an unknown outcome, and never retry it."""
    return TimeoutError(f"outcome unknown: {service} may have acted on the request ({cause})")


@contextmanager
def in_turn(address: str, gap_seconds: float) -> Iterator[None]:
    """One request to the address at a time in the whole process, with a gap after each."""
    with _locks.setdefault(address, threading.Lock()):
        if (wait := _free_at.get(address, 0) - time.monotonic()) > 0:
            time.sleep(wait)
        try:
            yield
        finally:
            _free_at[address] = time.monotonic() + gap_seconds


@dataclass(frozen=True, repr=False)
class Service:
    name: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    refusals: Mapping[int, str] = field(default_factory=dict)  # what each status means here
    gap_seconds: float | None = None  # if given, requests go in series and this far apart
    throttles: tuple[int, ...] = (429,)  # the statuses that mean "too many requests"

    def read(self, method: str = "GET", **request: Any) -> Reply:
        for tries in range(1, _TRIES):
            wait = tries
            with suppress(httpx2.HTTPError):
                reply = self._send(method, request)
                if (asked := reply.headers.get("retry-after", "")).isdecimal():
                    wait = int(asked)
                if reply.status not in (*self.throttles, *_PASSING) or wait > _LONGEST_WAIT:
                    return self._accepted(reply)
            time.sleep(wait)
        try:
            return self._accepted(self._send(method, request))
        except httpx2.HTTPError as error:
            raise ToolException(f"{self.name} did not answer ({type(error).__name__}).") from None

    def read_json(self, shape: type[_Shape], method: str = "GET", **request: Any) -> _Shape:
        try:
            return shape.model_validate_json(self.read(method, **request).body)
        except ValidationError:
            raise self.unreadable() from None

    def write(self, **request: Any) -> Reply:
        try:
            reply = self._send("POST", request)
        except _NEVER_SENT:
            raise ToolException(f"{self.name} could not be reached. Nothing was sent.") from None
        except (httpx2.HTTPError, ToolException) as error:
            raise outcome_unknown(self.name, type(error).__name__) from None
        if reply.status >= 500:
            raise outcome_unknown(self.name, f"HTTP {reply.status}")
        return self._accepted(reply)

    def unreadable(self) -> ToolException:
        return ToolException(f"{self.name} sent a reply that its API does not describe.")

    def _send(self, method: str, request: Mapping[str, Any]) -> Reply:
        turn = nullcontext() if self.gap_seconds is None else in_turn(self.url, self.gap_seconds)
        headers = {"User-Agent": USER_AGENT, **self.headers}
        with (
            turn,
            unlogged(),
            httpx2.stream(method, self.url, headers=headers, timeout=SECONDS, **request) as reply,
        ):
            body, deadline = bytearray(), time.monotonic() + SECONDS
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > _MAX_BYTES:
                    raise ToolException(f"{self.name} sent more than 5 MB.")
                if time.monotonic() > deadline:  # the client's timeout is only for one chunk
                    raise httpx2.ReadTimeout("too slow")
            return Reply(reply.status_code, reply.headers, bytes(body))

    def _accepted(self, reply: Reply) -> Reply:
        if 200 <= reply.status < 300:
            return reply
        if reply.status in self.throttles:
            asked = reply.headers.get("retry-after", "")
            wait = f"in {asked} seconds" if asked.isdecimal() else "later"
            raise ToolException(
                f"{self.name} refused the request: over its rate limit. Try again {wait}."
            )
        meaning = self.refusals.get(reply.status, "The request failed.")
        raise ToolException(f"{self.name}: {meaning} (HTTP {reply.status})")
