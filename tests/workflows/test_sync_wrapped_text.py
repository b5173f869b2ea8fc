"""A wrapped text is translated by paragraphs, and matched line by line."""

import textwrap
from pathlib import Path

import pytest
from support.segments import upper
from support.syncing import Capitals, edit, get, put, run

from dragoman.pipeline.results import TranslatedSegment

PARAGRAPHS = [
    "We have checked your account and we are sorry to say that we are unable to refund the payment that "
    "you made in March, because the bank did not approve the request that we sent.",
    "If you still have the receipt then please bring it to one of our shops, where the staff will be glad "
    "to give you a voucher for the same amount without any further delay.",
]
LETTER = "Dear customer,\n\n" + "\n\n".join(textwrap.fill(each, 72) for each in PARAGRAPHS) + "\n"


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put("en/a.txt", LETTER)


def test_the_model_reads_whole_paragraphs_and_the_lines_stay():
    read = []

    class Reading(Capitals):
        def segments(self, segments, journal=None):
            for segment in segments:
                read.append("".join(segment))
                yield TranslatedSegment(upper(segment), confidence=0.5)

    assert run("en", "{lang}", "de", model=Reading).ok
    assert read == ["Dear customer,", *PARAGRAPHS]
    assert get("de/a.txt").split() == LETTER.upper().split()
    assert get("de/a.txt").count("\n") == LETTER.count("\n")
    assert run("en", "{lang}", "de", check=True).ok


def test_a_correction_outlasts_another_paragraph_s_change_and_a_rename():
    run("en", "{lang}", "de")
    edit("de/a.txt", "SORRY", "traurig")
    edit("en/a.txt", "voucher", "coupons")
    assert run("en", "{lang}", "de").ok
    Path("en/a.txt").rename("en/b.txt")
    assert run("en", "{lang}", "de").ok
    expected = LETTER.upper().replace("SORRY", "traurig").replace("VOUCHER", "COUPONS")
    assert get("de/b.txt").split() == expected.split()
