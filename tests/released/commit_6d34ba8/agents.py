"""The user's program behind each stored thread. Stored threads name `City` by this module."""

from pydantic import BaseModel

from archetypes.hybrids import as_tool
from tests.support.agents import ALL, HYBRIDS, brain, build, make_tool
from tests.support.players import FACT

AGENTS = [*ALL[:6], *HYBRIDS, "as_tool"]
PAGES = {
    "Zorn": FACT,
    "Velm": "Velm has 400 houses.",
    "Орн": "В Орне 50 домов.",
    "rivers": "The river Osk runs through Velm.",
    "towns": '[{"name": "Zorn", "late": 40, "open": true},'
    ' {"name": "Vik", "late": 5, "open": true},'
    ' {"name": "Osk", "late": 60, "open": false},'
    ' {"name": "Орн", "late": 31, "open": true}]',
}
OPTIONS = {
    "approval": {"approve_writes": True},
    "approved_then_asked": {"approve_writes": True},
    "second_approval": {"approve_writes": True},
    "batch_approval": {"approve_writes": True},
    "review": {"review_plan": True},
    "batch_review": {"review_plan": True},
    "coached": {"small_model": True},
    "coached_reading": {"small_model": True},
}
# In these stories the model goes on with a read, and in the others with a write.
READING = ("batch", "held_back", "hops", "report", "coached_reading", "second_approval")


class City(BaseModel):
    city: str


def agent_for(label, model, saver, on_write):
    """`label` is `AGENT/STORY`. `on_write` is told of each write, as `send Zorn`."""
    name, story = label.split("/")

    def writer(tool, **marks):
        def does(topic):
            on_write(f"{tool} {topic}")
            return FACT

        return make_tool("write", does, tool, **marks)[0]

    lookup, _ = make_tool("read", PAGES.__getitem__)
    tools = [writer("send", undo="recall"), writer("recall"), lookup]
    options = {"checkpointer": saver, **OPTIONS.get(story, {})}
    if story.startswith("coached") and name == "react":
        options["protocol"] = "json"  # as on the embedded model
    if story == "typed":
        options["response_format"] = City
    if name == "as_tool":
        clerk = as_tool(build("react", model, tools), name="clerk")
        return build("react", model, [clerk], **options)
    return build(name, model, tools, **options)


def player_for(label):
    inner = brain("lookup" if label.split("/")[1].startswith(READING) else "send")
    outer = brain("clerk", {"request": "What is the capital of Zorn?"})
    return lambda request: (outer if "clerk" in str(request.get("tools")) else inner)(request)
