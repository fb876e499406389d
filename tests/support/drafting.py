"""A docs fixture, and a draft of it that passes every check."""

SOURCE = '''"""A pool. Not thread safe."""
IDLE_LIMIT = 45.0
MAX_SIZE = 1_000


class Pool:
    def acquire(self): ...
'''
NOTE = "> **Note:** Since 2019, `legacy.open` is gone."
GOOD = f"""# Pool

## Usage

Call `Pool.acquire()`.

```python
print(6 * 7)
```

{NOTE}

## Limits

The idle limit is 45 seconds. It holds 1,000 items.
"""
EXPECTED = {
    "doc_class": "api-reference",
    "must_claim": ["idle limit is 45 seconds"],
    "must_not_claim": ["thread safe"],
    "pinned_blocks": ["pinned/note.md"],
    "check_executable": True,
    "allowed_sections": ["Usage", "Limits"],
}


def fixture(project, name="pool", **expected):
    """Write a fixture under `fixtures/`. None drops a key."""
    project.write(f"fixtures/{name}/source/pool.py", f"# {name}\n{SOURCE}")
    project.write(f"fixtures/{name}/pinned/note.md", NOTE + "\n")
    written = {key: value for key, value in (EXPECTED | expected).items() if value is not None}
    project.write(f"fixtures/{name}/expected.json", written)
