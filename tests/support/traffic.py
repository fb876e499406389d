"""Production logs for tests."""

import zlib
from datetime import UTC, datetime, timedelta

from support.server import Raw

GOOD = "Your parcel is on its way."


def exchange(number=0, week=40, **fields):
    """A good exchange of this week of 2025. None drops a field."""
    when = datetime.fromisocalendar(2025, week, 2).replace(tzinfo=UTC) + timedelta(seconds=number)
    usual = {
        "id": f"w{week}-{number}",
        "timestamp": when.isoformat(),
        "query": "Where is my parcel?",
        "output": GOOD,
    }
    return {name: value for name, value in (usual | fields).items() if value is not None}


def traffic(total, failing=0, week=40, start=0, **fields):
    """Exchanges of which the first few have an empty reply."""
    return [
        exchange(start + n, week, **fields | ({"output": ""} if n < failing else {}))
        for n in range(total)
    ]


def totals(ran):
    return {week["week"]: (week["regressions"], week["total"]) for week in ran.result["weeks"]}


def counts(ran):
    return tuple(ran.result[name] for name in ("read", "scored", "duplicates", "skipped"))


def stored_bytes(project):
    return b"".join(path.read_bytes() for path in (project.root / ".backslide").iterdir())


def with_embeddings(answer):
    """A server's script that answers chats with `answer`, and embeds texts as bags of words."""

    def script(asked):
        if not asked.path.endswith("/embeddings"):
            return answer(asked)
        vectors = [[0.0] * 64 for _ in asked.body["input"]]
        for vector, text in zip(vectors, asked.body["input"], strict=True):
            for word in text.lower().split():
                vector[zlib.crc32(word.encode()) % 64] += 1
        return Raw({"data": [{"index": i, "embedding": v} for i, v in enumerate(vectors)]})

    return script
