"""A refund desk: the policy's hard rules are code, and a large refund waits for a person.

python examples/support_agent.py    # a sample conversation, from a recording
python examples/support_agent.py "Order 1001 came broken." "Yes, refund all of it."

A model can be talked out of a prompt, so the prompt has only what takes judgment. Reflection's
verifier holds each refund against that, and its checker reads the order back afterwards.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command
from pydantic import BaseModel, Field, ValidationError

from archetypes import registry
from archetypes.models import recorded

RECORDING = Path(__file__).with_name("recordings") / "support_agent.jsonl"
SAMPLE = [
    "The desk in order 1002 came with a cracked top, and the lamp in 1003 was dented.",
    "Yes, please refund both in full.",
]
REFUND_DAYS = 30
APPROVAL_ABOVE = 100
POLICY = (
    "You are a shop's refund desk. Refund only goods that came broken, wrong or not at all. "
    "Look the order up, name the amount, and refund only once the customer has agreed to it."
)


@dataclass
class Customer:
    """From your own sign-in, and never from the model."""

    name: str


@dataclass
class Order:
    customer: str
    item: str
    paid: Decimal
    days_ago: int
    refunded: Decimal = Decimal(0)


class Refund(BaseModel):
    order_id: str
    amount: Annotated[float, Field(gt=0, allow_inf_nan=False)]


def sample_orders() -> dict[str, Order]:
    return {
        "1001": Order("ada", "kettle", Decimal("39.90"), days_ago=3),
        "1002": Order("ada", "desk", Decimal(450), days_ago=12),
        "1003": Order("ada", "lamp", Decimal(25), days_ago=45),
        "1004": Order("grace", "chair", Decimal(80), days_ago=5),
    }


def shop_tools(orders: dict[str, Order]) -> list[BaseTool]:
    @tool
    def get_order(order_id: str) -> str:
        """What an order held and cost, how old it is, and how much of it has been refunded."""
        return json.dumps({"order_id": order_id} | asdict(orders[order_id]), default=str)

    @tool(args_schema=Refund)
    def refund(order_id: str, amount: float) -> str:
        """Pay an amount back to the customer's card. It cannot be taken back."""
        orders[order_id].refunded += Decimal(str(amount))
        return "The refund was sent."

    get_order.metadata = {"effect": "read"}
    refund.metadata = {"effect": "irreversible", "read_back": "get_order"}
    return [get_order, refund]


def broken_rule(orders: dict[str, Order], request: ToolCallRequest) -> str | None:
    call, customer = request.tool_call, request.runtime.context
    order = orders.get(str(call["args"].get("order_id")))
    # The same words for both, so that nobody learns which orders exist.
    if order is None or not isinstance(customer, Customer) or order.customer != customer.name:
        return "This customer has no such order."
    if call["name"] != "refund":
        return None
    if (amount := amount_of(call)) is None:
        return "The amount must be above zero, and in whole cents."
    if order.days_ago > REFUND_DAYS:
        return f"An order can be refunded only for {REFUND_DAYS} days."
    if amount > (left := order.paid - order.refunded):
        return f"At most {left} is left to refund."
    return None


def amount_of(call: ToolCall) -> Decimal | None:
    """Middleware runs before the tool's own validation."""
    try:
        amount = Decimal(str(Refund.model_validate(call["args"]).amount))
    except ValidationError:
        return None
    return amount if amount * 100 == (amount * 100).to_integral_value() else None


class HardRules(AgentMiddleware):
    """It sees each call last, so it binds a reviewer's edit too."""

    def __init__(self, orders: dict[str, Order]) -> None:
        self.orders = orders

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return self.refusal(request) or handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return self.refusal(request) or await handler(request)

    def refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        if not (why := broken_rule(self.orders, request)):
            return None
        return ToolMessage(f"Refused: {why}", tool_call_id=request.tool_call["id"], status="error")


def refund_desk(
    archetype: str, model: Any, orders: dict[str, Order], checkpointer: BaseCheckpointSaver[Any]
) -> CompiledStateGraph[Any, Any, Any, Any]:
    def is_large(request: ToolCallRequest) -> bool:
        """By the order's total, with this whole reply's refunds: splitting is no way round."""
        if broken_rule(orders, request):
            return False  # nobody is asked about a refund that will be refused
        order_id = request.tool_call["args"]["order_id"]
        reply = next(m for m in reversed(request.state["messages"]) if m.type == "ai")
        asked = [call for call in reply.tool_calls if call["args"].get("order_id") == order_id]
        total = sum(amount_of(call) or 0 for call in asked)
        return orders[order_id].refunded + total > APPROVAL_ABOVE

    approval: Any = {"allowed_decisions": ["approve", "edit", "reject"], "when": is_large}
    return registry.get(archetype).build(
        model,
        shop_tools(orders),
        system_prompt=POLICY,
        middleware=[HumanInTheLoopMiddleware({"refund": approval}), HardRules(orders)],
        context_schema=Customer,
        checkpointer=checkpointer,
    )


def is_approved(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ") == "y"
    except EOFError:
        print("(nobody is there to approve it)")
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages", nargs="*", help="one turn each, on one thread")
    parser.add_argument("--archetype", default="reflection", choices=["reflection", "react"])
    parser.add_argument("--model", help="by default, the recording or else the embedded model")
    parser.add_argument("--customer", default="ada")
    args = parser.parse_args()

    model = args.model or "local"
    if args == parser.parse_args([]):
        print("Replaying model-written replies, one run. Give --model to ask a model of yours.")
        model = recorded(RECORDING, "openai:large", offline=True)
    agent = refund_desk(args.archetype, model, sample_orders(), InMemorySaver())
    thread: Any = {"configurable": {"thread_id": "example"}}
    customer = Customer(args.customer)
    for message in args.messages or SAMPLE:
        print(f"> {message}")
        out = agent.invoke({"messages": [("user", message)]}, thread, context=customer)
        while "__interrupt__" in out:
            [pause] = out["__interrupt__"]
            decisions = [
                {"type": "approve" if is_approved(f"Refund {asked['args']}?") else "reject"}
                for asked in pause.value["action_requests"]
            ]
            answer = Command(resume={pause.id: {"decisions": decisions}})
            out = agent.invoke(answer, thread, context=customer)
        for step in out["steps"]:
            if step["call"]:
                print(f"  {step['call']['name']}({step['call']['args']}) -> {step['result']}")
        print(out["messages"][-1].text)


if __name__ == "__main__":
    main()
