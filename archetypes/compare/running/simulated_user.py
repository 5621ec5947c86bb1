"""A model that plays the user of a conversation."""

import re
from collections.abc import Sequence
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig

from archetypes.compare.common.results import Turn
from archetypes.compare.contestants.metering import Tally
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.loading import one_line
from archetypes.models.recording.model import ASKER
from archetypes.models.thinking import split_thinking

DONE = "###STOP###"
_DONE = re.compile(r"(?i)[*_`\"'<(\[]{,3}#{2,4} ?stop ?#{2,4}[*_`\"'>)\].!]*")  # with its own marks
_PROMPT = """\
You play a person who is chatting with an assistant. Write only that person's next message, in a \
sentence or two, in the language of the description below.

<person>
{person}
</person>

Say one thing at a time, and give details when they are asked for. If you are asked for something \
that the description does not give, say that you do not know it: never make it up. After you have \
agreed to something, wait until the assistant says that it is done. When all that you came for is \
done, or has been refused for good, write {done} and nothing else."""
_GREETING = "Hello. How can I help?"
_TRIES = 2


class UserFailed(Exception):
    """It says nothing about the contestant."""


class SimulatedUser:
    def __init__(self, person: str, model: ModelChoice, tally: Tally) -> None:
        self._prompt = _PROMPT.format(person=person, done=DONE)
        self._model, self._tally = model, tally
        self.is_done = False

    def next_message(self, dialogue: Sequence[Turn]) -> str | None:
        """None when the user is done. The model is shown the replies, and no tool call."""
        if self.is_done:
            return None
        messages: list[BaseMessage] = [SystemMessage(self._prompt), HumanMessage(_GREETING)]
        for turn in dialogue:
            messages += [AIMessage(turn["user"]), HumanMessage(turn["answer"] or "(no reply)")]
        # By its asker, a recording knows that the second try wants another reply.
        config = RunnableConfig(
            callbacks=[self._tally], metadata={ASKER: uuid4().hex, "role": "user"}
        )
        for _ in range(_TRIES):
            try:
                reply = self._model.load().invoke(messages, config)
            except Exception as error:
                raise UserFailed(one_line(error)) from error
            text = split_thinking(reply)[0].text
            message, is_last = _DONE.sub(" ", text).strip(), bool(_DONE.search(text))
            if message or (is_last and dialogue):
                self.is_done = is_last
                return message or None
        raise UserFailed("it wrote no message")
