from agents import RunConfig, Runner

from support import agent


async def answer(query):
    return await Runner.run(agent, query, run_config=RunConfig(tracing_disabled=True))
