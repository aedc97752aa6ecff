"""`loopwright trace`: its data, and the page in Chromium."""

import contextlib
import json
import re

import pytest

from loopwright.cli import main
from support.browser import chromium, prefer

HOSTILE = "</script><img src=x onerror=document.title=1><!-- $data"
SCHEDULE = f'''\
from __future__ import annotations
from loopwright import proc
from loopwright.memories import AVX2, DRAM
from loopwright.primitives import *

@proc
def fill(n: size, x: f32[n, 8]):
    """{HOSTILE}"""
    for i in seq(0, n):
        t: f32[8]
        for j in seq(0, 8):
            x[i, j] = 1.0

p = divide_loop(fill, "j", 4, ["jo", "ji"], perfect=True)  # {HOSTILE}
p = sched_seq(p, [(unroll_loop, "jo"), simplify, (set_memory, "t", AVX2)])
p = add_unsafe_guard(set_memory(p, "t", DRAM), "x[_] = _", "i < 3")
'''
LONG = f"""{SCHEDULE}
for _ in range(1000):
    p = shift_loop(p, "i", 1)
    p = simplify(shift_loop(p, "i", 0)) if _ % 10 == 0 else shift_loop(p, "i", 0)
"""
DOWN, UP, END, HOME, ENTER = "\ue015", "\ue013", "\ue010", "\ue011", "\ue007"


def trace(folder, text, *options):
    (folder / "<b>.py").write_text(text)
    with contextlib.chdir(folder):
        assert main(["trace", "<b>.py", "-o", "page.html", *options]) == 0
    return folder / "page.html"


def test_the_page_is_one_file_that_holds_every_step(tmp_path):
    page = trace(tmp_path, SCHEDULE).read_text(encoding="utf-8")
    assert not re.search(r"<img|<b>|<link|src=\"|https?://", page) and str(tmp_path) not in page
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    (track,) = data["tracks"]
    assert track["ends"] == [0, 1, 4, 5, 6] and "seconds" not in track
    assert [data["sites"][step["site"]]["line"] for step in track["steps"]] == [
        14,
        15,
        15,
        15,
        16,
        16,
    ]
    ids = []
    for head, tail, middle in track["proc"].values():
        ids[head : len(ids) - tail] = middle
    assert [data["lines"][k].strip() for k in ids[5:7]] == ["if i < 3:", "x[i, ji] = 1.0"]


def test_usage(tmp_path):
    for words in (["k.py", "-o", "k.py"], ["k.py", "n=3"]):
        with pytest.raises(SystemExit, match="2"):
            main(["trace", *words])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())

    def press(self, keys):
        self.browser.switch_to.active_element.send_keys(keys)

    def texts(self, selector):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.trim())"
        )
        return self.browser.execute_script(script, selector)

    def brightness(self):
        colour = self.browser.execute_script(
            "return getComputedStyle(document.body).backgroundColor"
        )
        return sum(map(int, re.findall(r"\d+", colour))) / 3


@pytest.mark.slow
def test_stepping_by_keyboard(browser, tmp_path):
    page = Page(browser, trace(tmp_path, SCHEDULE, "--time", "n=64"))
    assert page.texts("#steps .name")[:3] == ["as written", "divide_loop", "sched_seq"]
    page.press(DOWN)
    assert page.texts("#source .current")[0].endswith(f"perfect=True)  # {HOSTILE}")
    assert page.texts("#proc .removed")[0] == "for j in seq(0, 8):"
    assert page.texts("#proc .added")[:2] == ["for jo in seq(0, 2):", "for ji in seq(0, 4):"]
    assert any("jo++" in line for line in page.texts("#c .added"))
    page.press(DOWN)
    assert page.texts("#position") == ["step 4 of 6"] and not page.texts("[aria-level='2']")
    page.press(ENTER + DOWN)
    assert page.texts("[aria-level='2'] .name") == ["unroll_loop", "simplify", "set_memory"]
    assert page.texts("#place") == ["in sched_seq, from <b>.py:15"]
    page.press(END)
    assert page.texts("#call")[0].endswith("not proved")
    page.press("r" + HOME + DOWN)
    assert page.texts("#proc .added") and not page.texts(".removed")
    assert len(page.texts("#plot circle")) >= 6 and "n=64" in page.texts("#time-note")[0]
    assert browser.title.startswith("<b>.py") and not page.texts("img, b")
    assert browser.get_log("browser") == []


@pytest.mark.slow
def test_light_and_dark(browser, tmp_path):
    page = Page(browser, trace(tmp_path, SCHEDULE))
    prefer(browser, "light")
    assert page.brightness() > 200
    prefer(browser, "dark")
    assert page.brightness() < 50
    page.press("t")
    assert page.brightness() > 200


@pytest.mark.slow
def test_two_thousand_steps(browser, tmp_path):
    path = trace(tmp_path, LONG)
    page = Page(browser, path)
    page.press(END + UP)
    assert page.texts("#position") == ["step 2105 of 2106"]
    assert page.texts("#proc .added")[0].startswith("for i in seq(1, ")
    assert path.stat().st_size < 2**21 and browser.get_log("browser") == []
