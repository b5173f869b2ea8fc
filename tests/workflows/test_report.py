"""The report for reviewers, as JSON and in headless Chromium."""

import json

import pytest
from playwright.sync_api import expect
from support.browsers import chromium, watched_page

from dragoman.errors import DragomanError
from dragoman.pipeline.results import NearMatch
from dragoman.workflows.report import ReportRow, reporting

MARKUP = "</script><!--<img src=x onerror=\"document.title='run'\">{data}"
ROWS = [
    ReportRow("a.md", "line 1", "kept", "behalten", "person", "de"),
    ReportRow("a.md", "line 2", "sure", "sicher", "model", "de", 0.9),
    ReportRow("a.md", "line 3", "unsure", "unsicher", "model", "de", 0.3),
    ReportRow(
        "b.md",
        "line 1",
        "near",
        "proche",
        "model",
        "fr",
        0.9,
        near_matches=(NearMatch("nearer", MARKUP, 0.8),),
    ),
    ReportRow("b\udcff.md", "line 2", MARKUP, MARKUP, "model", "fr", 0.9, (MARKUP,)),
    ReportRow("b.md", "line 3", "changed", "changé", "model", "fr", 0.9, earlier="modifié"),
]


def write(path, rows, warnings=()):
    with reporting(path, []) as report:
        report.rows += rows
        report.warnings += warnings


def test_the_most_doubtful_come_first(tmp_path):
    write(tmp_path / "r.json", ROWS)
    passages = json.loads((tmp_path / "r.json").read_bytes())["passages"]
    assert [row["source"] for row in passages] == ["changed", MARKUP, "near", "unsure", "sure", "kept"]


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(DragomanError, match=r"\.html or \.json"):
        write(tmp_path / "r.md", ROWS)


def test_the_page_filters_and_shows_text_as_text(tmp_path):
    path = tmp_path / "r.html"
    write(path, ROWS + [ROWS[0]] * 300, [MARKUP])
    with chromium() as browser, watched_page(browser, path.as_uri()) as page:
        page.goto(path.as_uri())
        rows = page.locator("tbody tr")
        expect(rows).to_have_count(200)
        expect(rows.nth(0)).to_contain_text("modifié")
        expect(page.get_by_text(MARKUP, exact=True)).to_have_count(5)
        expect(page.locator("img")).to_have_count(0)
        page.get_by_role("button", name="Show more").click()
        expect(rows).to_have_count(306)
        page.get_by_label("Origin").select_option("model")
        expect(rows).to_have_count(5)
        page.get_by_label("Only with warnings").check()
        expect(rows).to_have_count(3)
        page.get_by_label("Search").fill("PROCHE")
        expect(page.get_by_role("status")).to_contain_text("1 of 306")
