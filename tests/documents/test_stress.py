"""Markup that is dense or endless costs memory and work in step with its size."""

import re
import sys
import tracemalloc

import pytest
from support.segments import translated

from dragoman.documents import token_groups
from dragoman.documents.markup import markdown

pytestmark = pytest.mark.slow


@pytest.fixture
def small_pieces(monkeypatch):
    """So that a small file stands for a large one."""
    monkeypatch.setattr(token_groups, "LONGEST_RUN", 100)
    monkeypatch.setattr(markdown, "LONGEST_PARAGRAPH", 200)


@pytest.mark.parametrize("name", ["a.md", "a.html"])
@pytest.mark.parametrize("unit", ["a\n", "<b>one</b> "])
def test_memory_is_at_most_a_hundred_times_the_file(small_pieces, name, unit):
    text = unit * (12_000 // len(unit))
    translated(text[:1100], name)
    tracemalloc.start()
    try:
        result = translated(text, name)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.split() == re.sub("a|one", lambda word: word[0].upper(), text).split()
    assert peak < 100 * len(text)


@pytest.mark.parametrize(("name", "gap"), [("a.md", "\n>   "), ("a.html", " ")])
def test_a_long_paragraph_is_divided_without_harm(small_pieces, name, gap):
    text = (
        "> - " * (name == "a.md")
        + f"One <b>two three</b> <code>a b</code>.{gap}Four <a href='x y'>five</a>. " * 60
    )
    assert translated(text, name) == re.sub("One|two three|Four|five", lambda words: words[0].upper(), text)


@pytest.mark.parametrize("name", ["a.md", "a.mdx"])
@pytest.mark.parametrize("unit", ["![", "[", "[a](", "![a][", "<A b={", "{", "*a_", "<sup>1"])
def test_work_grows_in_step_with_a_run_of_signs(name, unit):
    def calls(count):
        events = []
        sys.setprofile(lambda frame, event, argument: events.append(None))
        try:
            translated("a " + unit * count, name)
        finally:
            sys.setprofile(None)
        return len(events)

    calls(1)
    assert calls(400) < 2.5 * calls(200)
