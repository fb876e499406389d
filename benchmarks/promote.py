"""What `backslide promote --from LOG --sample 30` takes, and whether it finds a rare topic.

    python benchmarks/promote.py [--exchanges 100000] [--seeds 20]

The first figure is of the whole command. Peak memory is the kernel's, so this needs Linux or macOS.
The second is of the choice of topics alone, on as many texts as the command would give it.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from backslide.monitor.topics import covering

# Each topic has things and wishes, which are put together with words that all topics share.
TOPICS = {
    "delivery": (34, "parcel package order shipment box", "arrive track late courier missing"),
    "refund": (22, "refund money return receipt label", "back issue send credit waiting"),
    "login": (15, "password account login code email", "reset locked forgot change verify"),
    "invoice": (10, "invoice bill charge vat statement", "copy twice wrong download explain"),
    "sizes": (7, "size jacket shoes trousers shirt", "fit exchange larger smaller chart"),
    "stock": (5, "stock item colour model product", "available restock sold notify again"),
    "coupon": (3, "coupon voucher discount promo offer", "apply expired combine valid working"),
    "stores": (2, "store shop branch showroom parking", "open nearest hours sunday address"),
    "gifts": (1, "gift card wrapping present message", "balance add birthday redeem hide"),
    "rare": (0.5, "battery charger recall cell adapter", "swollen overheating smoke hot dispose"),
}
OPENINGS = ("", "Hi,", "Hello there,", "Good morning.", "Sorry to bother you, but", "Quick one:")
ASKS = ("can you help with my", "I have a question about the", "what about my", "please check the")
ENDINGS = ("", "Thanks.", "It is urgent.", "I asked last week too.", "Thank you very much!")
LETTERS = "abcdefghijklmnoprstuvw"


def query(chance):
    """A topic and a text. One in two hundred is gibberish, which a sample should pass over."""
    name = "".join(chance.choices(LETTERS, k=6)).title()
    if chance.random() < 0.005:
        return "noise", " ".join("".join(chance.choices(LETTERS, k=5)) for _ in range(6))
    (topic,) = chance.choices(list(TOPICS), [share for share, *_ in TOPICS.values()])
    things, wishes = (chance.sample(words.split(), 2) for words in TOPICS[topic][1:])
    parts = [chance.choice(OPENINGS), chance.choice(ASKS), things[0], wishes[0]]
    parts += [things[1], wishes[1]][: chance.randrange(3)]
    parts += [
        f"ORD-{chance.randrange(10**6)}?",
        chance.choice(ENDINGS),
        name * (chance.random() < 0.3),
    ]
    return topic, " ".join(filter(None, parts))


def whole_command(count):
    chance, topics = random.Random(1), {}
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "log.jsonl").open("w", encoding="utf-8") as log:
            for index in range(count):
                topic, text = query(chance)
                topics[text] = topic
                asked = [{"role": "system", "content": "Be brief. " * 100}]
                asked.append({"role": "user", "content": text})
                record = {"id": index, "timestamp": 1_790_553_600 + index, "messages": asked}
                log.write(json.dumps(record | {"output": "We are on it. " * 25}) + "\n")
        words = ["promote", "--from", "log.jsonl", "--sample", "30", "--to", "cases.jsonl"]
        process = subprocess.Popen([sys.executable, "-m", "backslide", *words], cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        cases = map(json.loads, Path(folder, "cases.jsonl").read_text("utf-8").splitlines())
        found = {topics.get(case["query"]) for case in cases}
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(
        f"{count:,} exchanges: {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {megabytes:.0f} MB, "
        f"{len(found & TOPICS.keys())} of {len(TOPICS)} topics; the rare one: {'rare' in found}"
    )


def many_seeds(seeds):
    rare = every = noise = by_chance = 0
    for seed in range(seeds):
        chance = random.Random(seed)
        topics, texts = zip(*(query(chance) for _ in range(6000)), strict=True)
        found = [topics[at] for at in covering(texts, 30)]
        rare += "rare" in found
        every += set(found) >= TOPICS.keys()
        noise += found.count("noise")
        by_chance += "rare" in topics[:30]
    print(
        f"Of {seeds} samples, {rare} hold the rare topic (random ones: {by_chance}) and {every} "
        f"every topic. {noise} of their {30 * seeds} picks are gibberish."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--exchanges", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=20)
    sizes = parser.parse_args()
    whole_command(sizes.exchanges)
    many_seeds(sizes.seeds)
