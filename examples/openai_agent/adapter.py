from agents import RunConfig, Runner

from support import agent


async def answer(query):
    result = await Runner.run(agent, query, run_config=RunConfig(tracing_disabled=True))
    return result.final_output
