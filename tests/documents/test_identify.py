import ast
import gzip
from pathlib import Path

import pytest

import dragoman
from dragoman import DragomanError, Glossary
from dragoman.documents.formats import BEGINNING, FORMATS, Doubt, identify

ANDROID = '<?xml version="1.0"?><!-- <a> -->\n<resources>'


@pytest.mark.parametrize(
    ("name", "beginning", "format", "doubt"),
    [
        ("A.SRT", b"", "srt", None),
        ("a.en.pot", b"", "po", None),
        ("a.htm", b"", "html", None),
        ("a.txt", b"<?xml", "text", None),
        ("news.de", b"Hallo", "text", Doubt.SUFFIX),
        ("README", b"", "text", Doubt.BARE),
        ("a.csv", b"", "csv", None),
        ("a.rst", b"", "text", Doubt.SUFFIX),
        ("build", b"#!/bin/sh", "text", Doubt.SYNTAX),
        ("a.xml", b'<!DOCTYPE resources [<!ENTITY a "b">]><resources>', "android", None),
        ("pom.xml", b"<project><resources>", "text", Doubt.SUFFIX),
        ("feed", ANDROID.encode("utf-8-sig"), "text", Doubt.SYNTAX),
        ("feed", ANDROID.encode("utf-16"), "text", Doubt.SYNTAX),
        ("strings.xml", b"", "android", None),
        ("a.xml", ANDROID.encode(), "android", None),
        ("a.xml", ANDROID.encode("utf-16"), "android", None),
        ("a.xml", b"<!--" + b"Licence. " * 800 + b"--><resources>", "android", None),
        ("a.xml", b" " * BEGINNING + b"<resources>", "text", Doubt.SUFFIX),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_is_told_by_its_name_and_its_beginning(name, beginning, format, doubt):
    found = identify(name, beginning)
    assert (str(found.format), found.doubt) == (format, doubt)


def test_the_users_word_settles_it():
    found = [identify("a.rst", chosen=chosen) for chosen in ("text", "MD", ".xlf", "csv")]
    assert [str(each.format) for each in found] == ["text", "markdown", "xliff", "csv"]
    assert not any(each.doubt for each in found)
    for chosen, advice in (("markdwn", "Did you mean 'markdown'"), ("xml", "Unknown format 'xml'")):
        with pytest.raises(DragomanError, match=advice):
            identify("a", chosen=chosen)


@pytest.mark.parametrize(
    ("content", "what"),
    [(b"%PDF-1.7\n", "a PDF"), (b"PK\x03\x04abc", "binary (zip)"), (gzip.compress(b"a"), "binary (gzip)")],
    ids=["pdf", "zip", "gzip"],
)
def test_a_document_and_a_glossary_are_called_binary_in_the_same_words(tmp_path, content, what):
    advice = identify("a.txt", content).binary.advice
    assert advice.startswith(what)
    (tmp_path / "terms.csv").write_bytes(gzip.compress(content))
    with pytest.raises(DragomanError) as refusal:
        Glossary.read(tmp_path / "terms.csv")
    assert f"terms.csv is {advice}" in str(refusal.value)


def test_nothing_outside_documents_knows_a_formats_name():
    """The exceptions are parameters of other people's protocols, and FFmpeg's names for audio."""
    protocols = {
        ("server/deepl/glossaries.py", "asked.entries_format == 'csv'"),
        ("server/deepl/glossaries.py", "asked.entries_format == 'tsv'"),
        ("server/libretranslate.py", "asked.format == 'html'"),
        ("server/speech/routes.py", "asked.response_format == 'json'"),
        ("server/speech/routes.py", "asked.response_format == 'text'"),
        ("server/speech/routes.py", "asked.response_format not in ('json', 'text')"),
        ("speech/container.py", "frame.format.name"),
        ("speech/container.py", "by == self._container.format.name"),
        ("speech/container.py", "self._container.format.name"),
    }
    names = {format.name for format in FORMATS}
    package = Path(dragoman.__file__).parent
    found = set()
    for path in package.rglob("*.py"):
        name, text = path.relative_to(package).as_posix(), path.read_text()
        if name.startswith("documents/"):
            continue
        for node in ast.walk(ast.parse(text)):
            if not isinstance(node, ast.Compare | ast.Attribute):
                continue
            code = ast.unparse(node)
            words = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
            compares = isinstance(node, ast.Compare) and "format" in code.lower() and names & words
            if compares or code.endswith("format.name"):
                found.add((name, code))
    assert found == protocols
