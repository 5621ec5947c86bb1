"""Slack's `chat.postMessage`. Its SDK is not used: that sends again after a dropped connection."""

import html
import os
from collections.abc import Sequence
from typing import Annotated, Any

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import BaseModel, Field, ValidationError, WithJsonSchema

from shared_tools._http import Service, in_turn, outcome_unknown
from shared_tools._settings import key_setting, url_setting

_MAX_CHARS = 40_000  # Slack cuts a longer text
_MAY_HAVE_POSTED = ("internal_error", "fatal_error")
_HINTS = {
    "channel_not_found": "Check the channel's name.",
    "not_in_channel": "The bot must be invited to the channel.",
    "invalid_auth": "Check SLACK_BOT_TOKEN.",
    "missing_scope": "The token needs the scope chat:write.",
}


class _Outcome(BaseModel):
    ok: bool
    error: str = Field("", pattern="^[a-z_]*$")


def slack_message(
    token: str | None = None, *, channels: Sequence[str] | None = None, base_url: str | None = None
) -> BaseTool:
    """Return `send_slack_message`. The token defaults to `SLACK_BOT_TOKEN`.

    `channels`, or else `SLACK_CHANNELS`, limits where it may post.
    """
    headers = {"Authorization": f"Bearer {key_setting(token, 'SLACK_BOT_TOKEN')}"}
    base_url = url_setting(base_url, "SLACK_BASE_URL", "https://slack.com/api")
    service = Service("Slack", f"{base_url}/chat.postMessage", headers)
    allowed = _allowed_channels(channels)
    shown: dict[str, Any] = {"type": "string", **({"enum": allowed} if allowed else {})}

    @tool
    def send_slack_message(
        channel: Annotated[str, Field(min_length=1, max_length=100), WithJsonSchema(shown)],
        text: Annotated[str, Field(min_length=1)],
    ) -> str:
        """Post a message to a Slack channel."""
        channel = _bare(channel)
        if allowed and channel not in allowed:
            raise ToolException(f"Choose a channel from: {', '.join(allowed)}.")
        escaped = html.escape(text, quote=False)  # so that <!channel> pings no one
        if len(escaped) > _MAX_CHARS:
            raise ToolException("The text is over 40,000 characters. Nothing was posted.")
        with in_turn(f"{base_url}#{channel}", 1):
            _post(service, channel, escaped)
        return f"Posted to {channel}."

    send_slack_message.metadata = {"effect": "irreversible"}
    return send_slack_message


def _allowed_channels(given: Sequence[str] | None) -> list[str]:
    if given is not None and (isinstance(given, str) or not any(map(_bare, given))):
        raise ValueError("channels must be a list of one or more names")
    names = given or os.environ.get("SLACK_CHANNELS", "").split(",")
    return [name for name in map(_bare, names) if name]


def _bare(channel: str) -> str:
    return channel.strip().removeprefix("#")


def _post(service: Service, channel: str, text: str) -> None:
    # No unfurling: it would have Slack fetch any address that a model writes.
    plain = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    reply = service.write(json={"channel": channel, "text": text, **plain})
    try:
        outcome = _Outcome.model_validate_json(reply.body)
    except ValidationError:
        raise outcome_unknown("Slack", "its reply cannot be read") from None
    if outcome.error in _MAY_HAVE_POSTED:
        raise outcome_unknown("Slack", outcome.error)
    if not outcome.ok:
        hint = _HINTS.get(outcome.error, "")
        raise ToolException(f"Slack did not post it ({outcome.error}). {hint}".strip())
