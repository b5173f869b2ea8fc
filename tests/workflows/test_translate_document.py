"""The steps that every front takes with a document."""

import json
import warnings
from collections import Counter

import pytest
from support.released import thawed
from support.samples import SAMPLES, TABLES

from dragoman import DragomanWarning, Translator, translate_file
from dragoman.documents import document, xml_tree
from dragoman.documents.catalogues import columns
from dragoman.documents.formats import FORMATS, parse
from dragoman.pipeline.results import Notice, TranslatedSegment
from dragoman.workflows.translate_document import outline_of, render

CATALOGUES = [format.name for format in FORMATS if format.kind == "catalogue"]


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    return Translator(thawed("toy", tmp_path_factory.mktemp("toy")), target="de")


@pytest.mark.parametrize("kind", CATALOGUES)
def test_a_catalogue_and_its_translation_are_each_parsed_once(translator, tmp_path, monkeypatch, kind):
    """Every parse begins by decoding the file."""
    decoded = Counter()

    def counting(decode):
        return lambda data, name, *more, **keywords: (
            decoded.update([name]) or decode(data, name, *more, **keywords)
        )

    for module, function in ((document, "decode"), (columns, "decode"), (xml_tree, "decode_xml")):
        monkeypatch.setattr(module, function, counting(getattr(module, function)))
    sample = SAMPLES[kind]
    source, output = tmp_path / f"en{sample.suffix}", tmp_path / f"de{sample.suffix}"
    source.write_bytes(sample.write(["The bird sings."], "utf-8"))
    translate_file(translator, source, output, columns=["text"] * (kind in TABLES))
    assert sample.read(output.read_bytes()) == ["Das Vogel singt."]
    assert decoded == {str(source): 2}


@pytest.mark.filterwarnings("error")
def test_the_steps_return_their_warnings_and_show_none():
    page = parse("<p>The café.</p>\n<p>Tea.</p>".encode("cp1252"), "a.html")
    [notice] = outline_of(page, "a.html").warnings
    assert "a.html" in notice and "1252" in notice
    doubt = Notice("untranslated", "It was copied.")
    results = {page.passages[1]: TranslatedSegment(("Tee.",), (doubt, doubt), confidence=0.5)}
    rendered = render(page, "a.html", results, "de", with_rows=True)
    assert rendered.content.decode() == "<p>The café.</p>\n<p>Tee.</p>"
    assert (rendered.file_warnings, rendered.passage_warnings) == (
        [],
        [("a.html, line 2: It was copied.", "untranslated")],
    )
    assert [(row.source, row.translation, row.confidence) for row in rendered.rows] == [("Tea.", "Tee.", 0.5)]


def test_a_readers_warning_comes_before_the_work_and_is_in_the_report(translator, tmp_path):
    source, report = tmp_path / "a.md", tmp_path / "report.json"
    source.write_bytes("The dog is in the café.".encode("cp1252"))
    before = []
    with warnings.catch_warnings(record=True, action="always", category=DragomanWarning) as caught:
        translate_file(
            translator, source, tmp_path / "b.md", report=report, progress=lambda *_: before.extend(caught)
        )
    [notice] = json.loads(report.read_text())["warnings"]
    assert "1252" in notice
    assert [str(each.message) for each in before] == [str(each.message) for each in caught] == [notice]
