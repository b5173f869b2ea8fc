"""No request gives a 500."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.servers import EN_DE, WAIT

from dragoman.documents.formats import SUFFIXES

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
        "15",
        "--seed",
        "1",
        "--max-redirects",
        "0",
    ]
    words += ["--request-timeout", str(WAIT), "--suppress-health-check", "all"]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=2 * WAIT)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
    assert "Tested: 12" in result.stdout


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
@given(text=TEXTS)
def test_any_text(toy, path, parameters, text):
    asked = {"q": text, "text": text, "source_lang": "EN", "target_lang": "DE", **EN_DE, **parameters}
    assert toy.post(path, json=asked).status_code in (200, 400)


@given(st.text(max_size=9), st.sampled_from(sorted(SUFFIXES)), st.binary(max_size=30) | TEXTS.map(str.encode))
@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_any_file(toy, stem, suffix, content):
    response = toy.upload(stem + suffix, content)
    assert response.status_code in (200, 400)
    if response.ok:
        assert toy.get(response.json()["translatedFileUrl"].removeprefix(toy.url)).ok
