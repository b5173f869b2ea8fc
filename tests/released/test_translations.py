"""A guard, and no promise: work that only reshapes the code must not change a translation.

A change that is meant to translate better records `support.released.translation_digests` anew, in a commit
of its own that gives BLEU before and after.
"""

import json

import pytest
from support import released
from support.resources import data_file


@pytest.mark.parametrize("sample", released.SAMPLES)
def test_translations_are_those_recorded(t5_small, sample):
    lines = data_file("wmt14/newstest2013.en-de.en").read_text().splitlines()
    before = json.loads((released.PINS / "translations.json").read_text())[sample].split()
    now = released.translation_digests(lines, sample)
    chosen = lines[released.SAMPLES[sample][1]]
    assert [line for line, was, is_now in zip(chosen, before, now, strict=True) if was != is_now] == []
