"""A support agent that looks up orders and refunds them."""

from agents import Agent, OpenAIChatCompletionsModel, function_tool
from openai import AsyncOpenAI

ORDERS = {"ORD-1042": {"status": "delivered", "total": "$59.00"}}


@function_tool
def find_order(number: str) -> dict:
    """Look up an order by its number."""
    return ORDERS.get(number, {"status": "unknown"})


@function_tool
def refund(number: str) -> str:
    """Refund an order in full."""
    return f"{number} was refunded."


agent = Agent(
    name="Support",
    instructions=(
        "You help the customers of a lamp shop. "
        "Always look an order up before you refund it. "
        "Keep it short."
    ),
    tools=[find_order, refund],
    model=OpenAIChatCompletionsModel("gpt-6-luna", AsyncOpenAI()),
)
