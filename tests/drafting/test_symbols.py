import pytest

from backslide.core.types import Passage
from support.checking import checked

FILES = {
    "src/kit/__init__.py": "from .pool import ConnectionPool as Pool, connect\nfrom .util import *",
    "src/kit/pool.py": '''
"""`kit.removed` is gone."""
import logging
from pathlib import Path
import requests
raise SystemExit("the source must never run")
LIMIT: int = 45
A, B = 1, 2
log = logging.getLogger()
class Base(Exception):
    def close(self): ...
class ConnectionPool(Base):
    size = 3
    def __init__(self):
        self.idle = []
        hidden = 1
    async def acquire(self):
        return requests.get("pool.max_size")
    class Stats:
        hits: int
async def connect() -> ConnectionPool: ...
default = ConnectionPool()
try:
    def fast(): ...
except ImportError:
    pass
''',
    "src/kit/util.py": "from kit import *\ndef helper(): ...",
    "client.js": "export const client = { retry() {} }",
}


def symbols(draft, files=FILES):
    return checked("symbols", draft, context=tuple(Passage(t, p) for p, t in files.items()))


@pytest.mark.parametrize(
    "code",
    """kit.pool kit.pool.LIMIT pool.B kit.connect() kit.Pool.acquire kit.helper pool.fast
    ConnectionPool.close() ConnectionPool.idle ConnectionPool.Stats.hits ConnectionPool.args
    ConnectionPool().acquire() pool.acquire() self.idle default.acquire() connect() acquire()
    requests.get pool.max_size client.retry() log.info Path.home() anything
    pool.py config.yaml docs/guide.intro .env.local https://a.example/b.c example.com 1.2.3 v1.x
    os.path.join json.loads() concurrent.futures.ThreadPoolExecutor datetime.now() str.split len()
    xml.etree.ElementTree.parse O(n) connect("a.b")
    from~kit~import~Pool,~connect~as~c await~pool.acquire()""".split(),  # noqa: SIM905
)
def test_what_exists_passes(code):
    assert symbols(f"Use `{code}`.".replace("~", " ")).reason == ""


@pytest.mark.parametrize(
    "code",
    """kit.removed kit.pool.MAX kit.LIMIT kit.util.fast ConnectionPool.flush() ConnectionPool.hidden
    ConnectionPool.connect ConnectionPool().flush() ConnectionPool.json pool.flush() flush()
    other.connect other.acquire() default.flush requests.post client.cancel() json.parse
    connect(kit.MAX) kit.pool.LIMIT.seconds from~kit~import~Cache await~flush(1)
    x~=~kit.flush()""".split(),  # noqa: SIM905
)
def test_an_invention_fails(code):
    assert symbols(f"Use `{code}`.".replace("~", " ")).cause == "invented symbol"


def test_only_inline_code_is_read_and_the_span_is_exact():
    draft = "kit.a\n\n```\nkit.b\n```\n\n<!-- `kit.c` -->\n\n- **``kit.d()``** <code>kit.e</code>"
    assert [draft[f.start : f.end] for f in symbols(draft).findings] == ["kit.d", "kit.e"]


def test_a_variable_that_the_draft_makes_has_its_class():
    assert symbols("```python\np = kit.ConnectionPool()\n```\n`p.close()`").status == "pass"
    assert symbols("```python\np = kit.ConnectionPool()\n```\n`p.flush()`").status == "fail"


@pytest.mark.parametrize("source", ["def get(): ...", "Here:\n```python\ndef get(): ...\n```"])
def test_context_without_a_path_may_be_any_module(source):
    assert symbols("`cache.get()`", {None: source}).status == "pass"
    assert symbols("`cache.put()`", {None: source}).status == "fail"


def test_a_source_module_shadows_the_standard_library():
    assert symbols("`queue.Queue`", {"queue.py": "def push(): ..."}).status == "fail"


def test_imports_that_go_round_end():
    files = {f"m{i}.py": "\n".join(f"from m{j} import *" for j in range(9)) for i in range(9)}
    assert symbols("`m1.nothing`", files).status == "fail"


def test_the_words_of_a_readme_do_not_add_up_to_a_python_name():
    readme = {"README.md": "Always close the Pool. Set `pool.max_size`, then call warm()."}
    files = {"pool.py": "class Pool: ..."} | readme
    assert symbols("`Pool.close()`", files).status == "fail"
    assert symbols("`pool.max_size` `warm()`", files).status == "pass"
    assert symbols("`Pool.close()`", readme).status == "pass"


def test_an_attribute_has_the_type_of_its_parameter():
    source = "class C: size = 1\nclass Pool:\n    def __init__(self, c: C): self.config = c"
    assert symbols("`Pool.config.size`", {"a.py": source}).status == "pass"
    assert symbols("`Pool.config.limit`", {"a.py": source}).status == "fail"


def test_a_familiar_class_needs_no_module_unless_the_source_has_its_own():
    assert symbols("`Path.read_text()` `Counter.most_common`", {"a.py": ""}).status == "pass"
    assert symbols("`Path.slurp()`", {"a.py": ""}).status == "fail"
    assert symbols("`Counter.most_common`", {"a.py": "class Counter: ..."}).status == "fail"
