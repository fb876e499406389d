"""A help desk in two steps: it sorts a message, and then answers from that topic's policy."""

from openai import OpenAI

POLICIES = {
    "returns": "A lamp can be returned within 30 days.",
    "shipping": "Shipping costs $4.90 for any order.",
}


def ask(system, message):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
    reply = OpenAI().chat.completions.create(model="smollm2", messages=messages, temperature=0)
    return reply.choices[0].message.content


def answer(query):
    topic = ask("Reply with one word, returns or shipping: the topic of the message.", query)
    policy = POLICIES["shipping" if "ship" in topic.lower() else "returns"]
    return ask(f"You work in a lamp shop. Answer in one short sentence. {policy}", query)
