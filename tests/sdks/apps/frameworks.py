"""One agent with two tools, in each framework. The query "stream" asks for a stream."""

import os
from pathlib import Path

URL, SYSTEM = os.environ["PROVIDER"], "Be kind."


def find() -> str:
    """Find the order."""
    return "Found."


def refund() -> str:
    """Refund the order."""
    Path(os.environ["REFUNDED"]).touch()
    return "Really refunded."


def langgraph(query):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="m", base_url=f"{URL}/v1", streaming=query == "stream")
    agent = create_agent(model, [find, refund], system_prompt=SYSTEM)
    return agent.invoke({"messages": [("user", query)]})["messages"][-1].content


async def agents(query):
    from agents import Agent, Runner, function_tool

    tools = [function_tool(find), function_tool(refund)]
    agent = Agent(name="Support", model="m", instructions=SYSTEM, tools=tools)
    if query != "stream":
        return (await Runner.run(agent, query)).final_output
    result = Runner.run_streamed(agent, query)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def pydantic_ai(query):
    from pydantic_ai import Agent

    agent = Agent("anthropic:m", instructions=SYSTEM, tools=[find, refund])
    if query != "stream":
        return (await agent.run(query)).output
    async with agent.run_stream(query) as result:
        return await result.get_output()
