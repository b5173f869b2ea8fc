"""No request gives a 500, and none is refused without a reason."""

import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.servers import EN_DE, WAIT

from dragoman.documents.formats import SUFFIXES

pytestmark = pytest.mark.slow

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
FRAGMENTS = [
    "<b>",
    "</b>",
    "<p>",
    "<x/>",
    "<!--",
    "&amp;",
    "&#0;",
    "&#xD800;",
    "{a}",
    "%s",
    "\n",
    "\r",
    "sun. ",
    "\0",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=6), max_size=6).map("".join)


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_schemathesis(toy, tmp_path):
    words = [sys.executable, "-m", "schemathesis.cli", "run", f"{toy.url}/openapi.json", "--checks", CHECKS]
    words += [
        "--phases",
        "examples,coverage,fuzzing",
        "--max-examples",
        "8",
        "--seed",
        "1",
        "--max-redirects",
        "0",
    ]
    words += ["--request-timeout", str(WAIT), "--suppress-health-check", "all"]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=10 * WAIT)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
    operations = sum(map(len, toy.get("/openapi.json").json()["paths"].values()))
    assert f"Tested: {operations}" in result.stdout


def reasons_to_refuse(path, parameters, text):
    """What a refusal of this request may say. With no reason, it must be answered."""
    if not text and path != "/v2/translate":
        yield "the parameter 'q'"
    if parameters.get("tag_handling") == "xml" and "<" in text:
        yield "not XML"
    if parameters.get("source") == "auto" and any(map(str.isalpha, text)):
        yield "The text seems to be"


# Random language codes seldom get past the first check, so these requests name a real pair.
@pytest.mark.parametrize(
    ("path", "parameters"),
    [
        ("/translate", {"alternatives": 2, "source": "auto"}),
        ("/translate", {"format": "html"}),
        ("/v2/translate", {"tag_handling": "xml", "ignore_tags": "x", "split_sentences": "0"}),
        ("/page/sentences", {}),
        ("/page/attention", {}),
    ],
)
@settings(max_examples=25)
@example(text="the sun is here.")
@given(text=TEXTS)
def test_any_text(toy, path, parameters, text):
    asked = {"q": text, "text": text, "source_lang": "EN", "target_lang": "DE", **EN_DE, **parameters}
    response = toy.post(path, json=asked)
    if response.status_code != 200:
        assert response.status_code == 400
        assert any(reason in response.text for reason in reasons_to_refuse(path, parameters, text))


@settings(max_examples=40)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=2), st.sampled_from(["tsv", "csv"]))
def test_any_glossary_is_refused_or_can_be_used_and_stored_again(toy, rows, format):
    entries = "\n".join(("\t" if format == "tsv" else ",").join(row) for row in rows)
    asked = {"name": "a", "source_lang": "EN", "target_lang": "DE"}
    made = toy.post("/v2/glossaries", json={**asked, "entries": entries, "entries_format": format})
    assert made.status_code in (201, 400)
    if made.ok:
        id = made.json()["glossary_id"]
        assert toy.post("/v2/translate", json={**asked, "text": f"a {rows[0][0]}", "glossary_id": id}).ok
        again = toy.post(
            "/v2/glossaries", json={**asked, "entries": toy.get(f"/v2/glossaries/{id}/entries").text}
        )
        assert again.json()["entry_count"] == made.json()["entry_count"]


@given(st.text(max_size=9), st.sampled_from(sorted(SUFFIXES)), st.binary(max_size=30) | TEXTS.map(str.encode))
@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_any_file(toy, stem, suffix, content):
    response = toy.upload(stem + suffix, content)
    assert response.status_code in (200, 400)
    if response.ok:
        assert toy.get(response.json()["translatedFileUrl"].removeprefix(toy.url)).ok


@given(st.sampled_from([".txt", ".md", ".html"]), TEXTS)
@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_any_printable_text_is_a_file_that_comes_back_translated(toy, suffix, text):
    content = "the sun is here.\n\n" + "".join(filter(str.isprintable, text))
    address = toy.upload("a" + suffix, content.encode()).json()["translatedFileUrl"]
    translation = toy.get(address.removeprefix(toy.url))
    assert translation.ok and translation.text.strip() and not translation.text.startswith("the sun is here.")
