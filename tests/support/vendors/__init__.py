"""Loopback servers that speak each vendor's protocol to its real client, and keep its rules.

Each turns a request into the OpenAI form, so that one scripted brain plays behind all of them.
A `Reply` may also finish with "refusal", or for Claude with "pause" or "full" (its window).
"""

import pytest

from tests.support.vendors.anthropic import Anthropic
from tests.support.vendors.bedrock import Bedrock
from tests.support.vendors.gemini import Gemini
from tests.support.vendors.mistral import Mistral
from tests.support.vendors.openai import ChatCompletions, Responses

VENDORS = [ChatCompletions, Responses, Anthropic, Gemini, Bedrock, Mistral]


def on(*kinds):
    """Runs a test on these vendors alone."""
    return pytest.mark.parametrize("vendor", kinds, indirect=True, ids=lambda kind: kind.__name__)
