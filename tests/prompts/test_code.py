"""A prompt in code is read as running the code would give it, or it is refused."""

import json
import random
import shutil
import subprocess

import pytest

from backslide.core.errors import UsageError
from backslide.core.types import Case
from backslide.prompts.read import read_prompt
from backslide.prompts.templates import fill


def read(name, code, /, **values):
    """The text, or a chat's texts."""
    files = read_prompt(name, lambda path: code, "none")
    texts = [fill(file, values, Case("one")) for file in files]
    return texts if files[0].is_chat else texts[0]


CHAT = '[{"role": "system", "content": "a"}]'


@pytest.mark.parametrize(
    ("name", "code", "line"),
    [
        ("a.py::f", 'def f(x):\n  if x:\n    return "a"\n  return "b"', 4),
        ("a.py::f", 'def f(x):\n  if x:\n    return "a"', 1),
        ("a.py::f", '@shout\ndef f():\n  return "a"', 1),
        ("a.py::f", 'def f():\n  return "a"\nf = shout(f)', 3),
        ("a.py::M", f'M = {CHAT}\nM[0]["content"] += "b"', 2),
        ("a.py::M", f'M = {CHAT}\nfor m in M:\n  m["content"] += "b"', 2),
        ("a.py::M", f"M = {CHAT}\nN = M\nN.append(more)", 2),
        ("a.py::M", f"M = {CHAT}\nadd_examples(M)", 2),
        ("a.py::M", f"M = {CHAT}\ndef f(m=M):\n  m.clear()", 2),
        ("a.py::S", 'R = ["a", "b"]\nR[1] = "c"\nS = "".join(R)', 2),
        ("a.py::S", 'R = ["a", "b"]\ndel R[0]\nS = "".join(R)', 2),
        ("a.py::S", 'S = "a"\nS, T = "b", "c"', 2),
        ("a.py::S", 'S = "a"\nfrom live import S', 2),
        ("a.py::S", 'S = "a"\nfrom live import *', 2),
        ("a.py::S", 'S = "a"\ntry:\n  from live import S\nexcept ImportError:\n  pass', 3),
        ("a.py::S", 'S = "a"\nwith open(p) as S:\n  pass', 2),
        ("a.py::S", 'S = "a"\nprint(S := "b")', 2),
        ("a.py::S", 'S = "a"\nglobals()["S"] = "b"', 2),
        ("a.py::S", 'S = "a"\ndef f():\n  global S\n  S = "b"', 4),
        ("a.py::Bot.S", 'class Bot:\n  S = "a"\nBot.S = "b"', 3),
        ("a.py::Bot.S", 'class Bot:\n  S = "a"\nsetattr(Bot, "S", "b")', 3),
        ("a.py::Bot.S", 'class Bot:\n  S = "a"\n  def f(self):\n    self.S = "b"', 4),
        ("a.py::bot.system", 'bot = Agent(system="a")\nbot.system += "b"', 2),
        ("a.py::P.a", 'P = {"a": "a"}\nP[kind] = "b"', 2),
        ("a.py::S", 'def dedent(s):\n  return "b"\nS = dedent("a")', 3),
        ("a.js::f", "function f(x) {\n  if (x) return 'a';\n  return 'b';\n}", 3),
        ("a.ts::B.f", "class B {\n  @shout\n  f() { return 'a'; }\n}", 2),
        ("a.js::M", f"const M = {CHAT};\nM[0].content += 'b';", 2),
        ("a.js::M", f"const M = {CHAT};\nM.forEach((m) => {{ m.content = 'b'; }});", 2),
        ("a.js::S", "const R = ['a', 'b'];\nR[1] = 'c';\nconst S = R.join('');", 2),
        ("a.js::S", "let S = 'a', T;\n[S, T] = ['b', 'c'];", 2),
        ("a.js::S", "let S = 'a';\nvip && (S += 'b');", 2),
        ("a.js::S", "let S = 'a';\ntry { S = load(); } catch {}", 2),
        ("a.js::S", "let S = 'a';\nS ||= 'b';", 2),
        ("a.js::P.a", "const P = {a: 'a'};\nconst Q = Object.assign(P, more);", 2),
        ("a.js::S", "function f() {\n  if (x) { const S = 'a'; }\n  else { const S = 'b'; }\n}", 3),
        ("a.js::S", "function f() {\n  var S = 'a';\n  if (x) { var S = 'b'; }\n}", 3),
        ("a.js::S", "let K = 1;\nK++;\nconst S = `Turn ${K}`;", 2),
        ("a.js::P.a", "const P = {a: 'a'};\ndelete P.a;", 2),
        ("a.js::M", f"const M = {CHAT};\nconst N = [...M];\nN[0].content += 'b';", 3),
        ("a.py::M", f'M = {CHAT}\nN = M + more\nN[0]["content"] += "b"', 3),
        ("a.py::S", 'S = "a"\nS %= b', 2),
        ("a.py::S", 'S = "a"\nmatch x:\n  case [S]: pass', 3),
        ("a.py::S", 'S = "a"\ndef S(): pass', 2),
        ("a.py::S", 'P = {1: "a"}\nS = f"{P}."', 2),
        ("a.py::Bot.S", '@plugin\nclass Bot:\n  S = "a"', 1),
        ("a.js::S", "const S = `Number ${n + 1}`;", 1),
    ],
)
def test_a_use_of_the_name_that_is_not_understood_is_refused_at_its_line(name, code, line):
    with pytest.raises(UsageError, match=rf"^a\.\w+:{line}: .* without running it") as refusal:
        read(name, code, n=1)
    assert ("python:" if ".py" in name else "command:") in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "code", "expected"),
    [
        ("a.js::S", 'let S = "a"; S = S + "b"; S = S + "c";', "abc"),
        ("a.js::S", 'let S = "a";' + 'S = S + "a";' * 599, "a" * 600),
        ("a.js::S", "const S = " + " + ".join(['"a"'] * 600), "a" * 600),
        ("a.py::S", "S = " + " + ".join(['"a"'] * 600), "a" * 600),
        ("a.py::T", 'S = "a"\nT = S + "b"\nS = "c"', "ab"),
        ("a.py::S", 'from live import *\nS = "a"', "a"),
        ("a.py::S", 'K = ("a", 2)\nN = 0.5\nS = f"{K} {N:.0%} {K[0]!r}"', "('a', 2) 50% 'a'"),
        ("a.py::M", f"M = {CHAT}\nprint(M)\nreply = ask(messages=M + [q])\nsend(chat=M)", ["a"]),
        ("a.py::f", f"def f():\n  chat = {CHAT}\n  return chat", ["a"]),
        ("a.py::P.a", 'P = {"a": "a"}\nP["b"] = "b"\ntext = P[kind] or P.get(kind)', "a"),
        ("a.py::bot.system", 'bot = Agent(system="a")\nbot.name = "b"\nserve(bot)', "a"),
        ("a.py::f", 'class B:\n  S = "a"\n  @classmethod\n  def f(cls):\n    return cls.S', "a"),
        ("a.py::f.S", 'S = "b"\ndef f():\n  try:\n    S = "a"\n  finally:\n    pass', "a"),
        ("a.js::S", "const N = 3, R = ['a'];\nconst S = [...R, N].join() + N;", "a,33"),
        ("a.js::P.f", "const P = {f: () => 'a'};", "a"),
        ("a.js::P.a", "const P = Object.freeze({a: 'a'});\nconst {a} = P;", "a"),
        ("a.js::system", "app.post('/', async () => { try { const system = 'a' } catch {} })", "a"),
        ("a.ts::POST.system", "function POST() { return stream({system: 'a'}).toText(); }", "a"),
        ("a.mjs::default", "export default dedent`\n  a\n`;", "a"),
        ("a.js::f", "const S = 'a';\nfunction f() { { const S = 'b'; }\n return S; }", "a"),
        ("a.js::T", "const S = 'a';\nclass B { static S = 'b'; static T = S; }", "a"),
        ("a.cjs::S", "exports.S = 'a';", "a"),
        ("a.py::S", 'S = "a"\ndef f(S, t=S):\n  ask(S=t).S = 1', "a"),
        ("a.py::S", 'S = rf"\\d{{{1}}}" "\\N{EM DASH}"', "\\d{1}—"),
    ],
    ids=range(24),
)
def test_what_is_certain_is_read(name, code, expected):
    assert read(name, code) == expected


def test_a_field_is_not_confused_with_the_same_text():
    with pytest.raises(UsageError, match="both as a placeholder and as plain text"):
        read("a.py::S", 'S = f"{{name}} is {name}"', name="Sam")


# Each row is one statement, in Python and in JavaScript. S and T are strings, R is a list of them,
# P a dictionary and M a chat. `@` stands for an expression, and `#` for a literal.
START = (
    'S = #\nT = #\nR = [#, #]\nP = {"a": #, "b": #}\nM = [{"role": "user", "content": #}]\n'
    "def f():\n    return @\n",
    'let S = #, T = #, R = [#, #], P = {a: #, b: #}, M = [{role: "user", content: #}];\n'
    "function f() { return @; }\n",
)
PLAIN = [
    ("S = @", "S = @;"),
    ("T = @", "T = @;"),
    ("S += @", "S += @;"),
    ("R = [@, *R]", "R = [@, ...R];"),
    ('P = {"a": @, "b": #}', "P = {a: @, b: #};"),
    ('M = [*M, {"role": "user", "content": @}]', 'M = [...M, {role: "user", content: @}];'),
    ("len(S)", "S.length;"),
]
TRICKY = [
    ("if flag: S = @", "if (flag) S = @;"),
    ("if not flag: T += @", "if (!flag) { T += @; }"),
    ("for _ in R[:]: S += #", "for (const _ of [...R]) S += #;"),
    ("for T in R: pass", "for (T of R) {}"),
    ("S, T = T, S", "[S, T] = [T, S];"),
    ("(T := @)", "flag && (T = @);"),
    ("R[1] = @", "R[1] = @;"),
    ("R.append(@)", "R.push(@);"),
    ("R.reverse()", "R.reverse();"),
    ("R += [#]", "R.length = 1;"),
    ('P["a"] += @', "P.a += @;"),
    ("P[key] = @", "P[key] = @;"),
    ("P.update(a=#)", "Object.assign(P, {a: #});"),
    ('P = {"a": #, key: #, "b": #}', "P = {a: #, [key]: #, b: #};"),
    ('M[0]["content"] += @', "M[0].content += @;"),
    ('for m in M: m["content"] = #', "for (const m of M) m.content = #;"),
    ('m = M[0]; m["content"] = #', "{ const [m] = M; m.content = #; }"),
    ("Q = R; Q.append(#)", "{ const Q = R; Q.push(#); }"),
    ("grow(R)", "grow(R);"),
    ("def g():\n    global S\n    S = #\ng()", "(() => { S = #; })();"),
    ("def h(x):\n    x.append(#)\nn = h(R)", "((x) => x.push(#))(R);"),
    ("def k():\n    S = #\nk()", "(() => { const S = #; })();"),
    ("try: S = #; S = 1 // 0\nexcept Exception: pass", "try { S = #; null.a; S = #; } catch {}"),
    (
        "def f():\n    if flag: return #\n    return @",
        "f = () => { if (flag) return #; return @; };",
    ),
    ("f = lambda: #", "f = () => #;"),
]
EXPRESSIONS = [
    ("#", "#"),
    ("S", "S"),
    ("T + #", "T + #"),
    ('f"<{S}|{name}>"', "`<${S}|${name}>`"),
    ('" ".join(R)', 'R.join(" ")'),
    ('P["a"]', "P.a"),
    ("R[0] + S", "R[0] + S"),
    ("(# + T).strip()", "(# + T).trim()"),
    ("S.upper()", "S.toUpperCase()"),
    ("(# if flag else S)", "(flag ? # : S)"),
]
LITERALS = ['"a"', "'b\\n'", '" c "', '"\\u00e9\\x41"', '"\\"d\\\\"', "'😀'", '"${e}"']
NAMES = ("S", "T", "P.a", "M", "f")


def programs(language, count):
    for seed in range(count):
        rng = random.Random(seed)
        rows = [rng.choice(TRICKY if rng.random() < 0.3 else PLAIN) for _ in range(5)]
        code = START[language] + "\n".join(row[language] for row in rows) + "\n"
        while "@" in code:
            code = code.replace("@", rng.choice(EXPRESSIONS)[language], 1)
        while "#" in code:
            code = code.replace("#", rng.choice(LITERALS), 1)
        yield code


def assert_read_as_run(file, codes, results):
    same = 0
    for code, values in zip(codes, results, strict=True):
        for name, value in zip(NAMES, values, strict=True):
            try:
                text = read(f"{file}::{name}", code, name="Sam")
            except UsageError:
                continue
            assert text == value, f"{name} in:\n{code}"
            same += 1
    assert same > 2 * len(codes), "too much is refused"


def test_generated_python_is_read_as_it_runs_or_refused():
    codes, results = list(programs(0, 300)), []
    for code in codes:
        ran = {"flag": True, "key": "a", "name": "Sam", "grow": lambda items: items.append("z")}
        exec(code, ran)
        chat = [message["content"] for message in ran["M"]]
        results.append([ran["S"], ran["T"], ran["P"]["a"], chat, ran["f"]()])
    assert_read_as_run("a.py", codes, results)


@pytest.mark.skipif(not shutil.which("node"), reason="it needs Node")
def test_generated_javascript_is_read_as_it_runs_or_refused():
    codes = list(programs(1, 300))
    runner = """
        const end = 'return [S, T, P.a, M.map((m) => m.content), f()];';
        const run = (code) => new Function('flag', 'key', 'name', 'grow', code + end);
        const codes = JSON.parse(require('fs').readFileSync(0, 'utf8'));
        console.log(JSON.stringify(codes.map((c) => run(c)(true, 'a', 'Sam', (r) => r.push('z')))));
    """
    done = subprocess.run(
        ["node", "-e", runner], input=json.dumps(codes).encode(), capture_output=True, check=True
    )
    assert_read_as_run("a.js", codes, json.loads(done.stdout))
