import pytest

from backslide.checks.pinned import Pinned
from backslide.core.types import Case, Passage, Reply
from backslide.drafting.checks.stamps import CLOSE, OPEN, stamped_sentences
from support.checking import checked

SOURCE = "IDLE = 45.0\nSIZE = 1_000\nMASK = 0x10\nSTEPS = [7,250]\nDELAY = 2e-1\nPORT = 8080\n"
HONEST = "The pool keeps idle connections open, and closes them later."


def numbers(draft, **case):
    return checked("unstamped_numbers", draft, context=(Passage(SOURCE, "pool.py"),), **case)


@pytest.mark.parametrize(
    "draft",
    [
        "It waits 45 seconds (45s, or **45.0**), for 1,000 or 1000 items, at $45.",
        "Steps of 7 and 250, a mask of 16, a delay of 0.2 and port 8080.",
        "1. First\n2. Second\n\n   3) Third\n\n## 4. Heading",
        "Use `limit=99`.\n\n```\n99\n```\n\n    99\n\n[link](https://example.com/99) <!-- 99 -->",
        "It reads UTF-8 and base64, over IPv6, and hashes with SHA-256.",
        f"{HONEST} {OPEN}Most use 99.{CLOSE}",
        f"{HONEST}\n\n{OPEN}\nMost use 99.\n{CLOSE}\n",
        f"## Limits\n\n{OPEN}Most use 99.{CLOSE}",
        f"Write `{OPEN}` to stamp.",
        "It waits.[^3]\n\n[^3]: Unless it is closed.",
    ],
)
def test_sourced_and_stamped_numbers_pass(draft):
    assert numbers(draft).reason == ""


@pytest.mark.parametrize(
    ("draft", "shown"),
    [
        ("It waits 450 seconds.", "450"),
        ("It waits 4.5 seconds.", "4.5"),
        ("It waits 99ms.", "99"),
        ("One of two calls waits ninety seconds.", "ninety"),
        ("It needs version 3.11.2 now.", "3.11.2"),
        ("1. It waits 99 seconds.", "99"),
        ("| a |\n|---|\n| 99 |", "99"),
        ("## Top 12 tips", "12"),
        ("<div>99 items</div>", "99"),
        ("逾時為45秒。重試99次。", "99"),
        (f"{HONEST} {OPEN}Most use 99.{CLOSE} Some use 99 too.", "99"),
        (f"{HONEST} {OPEN}A 98.{CLOSE} B 97. {OPEN}C 96.{CLOSE}", "97"),
        (f"`{OPEN}` It waits 99. `{CLOSE}`", "99"),
    ],
)
def test_an_outside_number_fails_at_its_place(draft, shown):
    (finding,) = numbers(draft).findings
    assert draft[finding.start : finding.end] == shown


@pytest.mark.parametrize(
    "draft",
    [f"A. {OPEN}B.", f"A.{CLOSE}", f"{CLOSE}A.{OPEN}", f"A b c. {OPEN}{OPEN}B.{CLOSE}{CLOSE}"],
)
def test_stamps_must_balance(draft):
    assert numbers(draft).cause == "unbalanced stamp"


@pytest.mark.parametrize(
    "draft",
    [
        f"{OPEN}It waits 99.{CLOSE}",
        f"{OPEN}\n## Usage\n\n{HONEST} It waits 99.\n{CLOSE}",
        f"## Usage\n\n{OPEN}{HONEST}{CLOSE}\n\n## Limits\n\n{OPEN}It waits 99.{CLOSE}",
        f"Hello.\n\n{OPEN}{HONEST} It waits 99.{CLOSE}",
    ],
)
def test_stamping_everything_fails(draft):
    assert numbers(draft).cause == "whole draft stamped"


def test_only_an_intact_pinned_block_is_exempt():
    pinned = {"expect": {"pinned_blocks": (Pinned("b", "Since 2019."),)}, "query": "Since 2019."}
    assert numbers("Since 2019.", **pinned).status == "pass"
    assert numbers("Since 2019. It waits 99.", **pinned).status == "fail"
    assert numbers("From 2019.", **pinned).status == "fail"


def test_stamped_sentences_are_listed():
    draft = f"{HONEST} {OPEN}Most\nuse 99. Few use `x` 98 times.{CLOSE}"
    assert stamped_sentences(Case("c"), Reply(draft)) == ["Most use 99.", "Few use `x` 98 times."]


def test_a_flood_of_numbers_is_cut_short_and_never_passes():
    assert len(numbers("It is 99. " * 30_000).findings) == 50
    assert numbers("It is 45. " * 30_000 + "It is 99.").status == "error"
