"""Each vendor's own SDK, with its address set in code. The query "stream" asks for a stream."""

import os

URL, SYSTEM = os.environ["PROVIDER"], "Be kind."


def chat(query):
    from openai import OpenAI

    ask = OpenAI(base_url=f"{URL}/v1").chat.completions.create
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": query}]
    if query == "stream":
        chunks = ask(model="m", messages=messages, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    return ask(model="m", messages=messages).choices[0].message.content


async def responses(query):
    from openai import AsyncOpenAI

    api, asked = AsyncOpenAI().responses, {"model": "m", "instructions": SYSTEM, "input": query}
    if query == "stream":
        events = await api.create(**asked, stream=True)
        return "".join([getattr(event, "delta", "") async for event in events])
    return (await api.create(**asked)).output_text


def messages(query):
    from anthropic import Anthropic

    api = Anthropic(base_url=URL).messages
    asked = {"model": "m", "system": SYSTEM, "messages": [{"role": "user", "content": query}]}
    if query == "stream":
        with api.stream(**asked, max_tokens=99) as stream:
            return "".join(stream.text_stream)
    return api.create(**asked, max_tokens=99).content[0].text


async def gemini(query):
    from google import genai

    client = genai.Client(api_key="none", http_options={"base_url": URL})
    asked = {"model": "m", "contents": query, "config": {"system_instruction": SYSTEM}}
    if query == "stream":
        chunks = await client.aio.models.generate_content_stream(**asked)
        return "".join([chunk.text async for chunk in chunks])
    return client.models.generate_content(**asked).text


def converse(query):
    import boto3

    client = boto3.client("bedrock-runtime", region_name="us-east-1", endpoint_url=URL)
    asked = {"modelId": "a.m-v1:0", "system": [{"text": SYSTEM}]}
    asked["messages"] = [{"role": "user", "content": [{"text": query}]}]
    if query == "stream":
        events = (e.get("contentBlockDelta") for e in client.converse_stream(**asked)["stream"])
        return "".join(event["delta"]["text"] for event in events if event)
    return client.converse(**asked)["output"]["message"]["content"][0]["text"]


async def litellm(query):
    from litellm import acompletion, completion

    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": query}]
    if query == "stream":
        chunks = await acompletion("openai/m", messages, api_base=f"{URL}/v1", stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])
    return completion("anthropic/m", messages, api_base=URL).choices[0].message.content
