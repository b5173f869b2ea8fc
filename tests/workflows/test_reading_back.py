"""On every front, a translation that would break its file is searched again, or else left out and named."""

import json
import warnings
from pathlib import Path

import pytest
from support.pdf_files import paragraphs, pdf
from support.released import thawed
from support.servers import EN_DE, pairs_of, running

import dragoman
from dragoman import DragomanError, DragomanWarning, Translator, translate_file
from dragoman.cli.main import main
from dragoman.documents.catalogues import json_files
from dragoman.workflows import translate_document

pytestmark = pytest.mark.slow

SOURCE = {"a": "The bird sings.", "b": "The old cat sleeps.", "c": "The dog sleeps."}
# The memory spoils the first, which the model can translate. The glossary spoils the second for good.
SETTINGS = {"memory": "memory.tsv", "glossary": "terms.csv"}
EXPECTED = {"a": "Das Vogel singt.", "b": "The old cat sleeps.", "c": "Das Hund schläft."}


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return str(thawed("toy", tmp_path_factory.mktemp("model")))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("en.json").write_text(json.dumps(SOURCE, indent=1))
    Path("memory.tsv").write_text("en\tde\nThe bird sings.\tDer {{Vogel}} singt.\n")
    Path("terms.csv").write_text("en,de\ncat,{{Katze}}\n")


def by_command(model, capsys):
    flags = [word for name, value in SETTINGS.items() for word in (f"--{name}", value)]
    assert main(["translate", "-i", "en.json", "-o", "de.json", "--to", "de", "--model", model, *flags]) == 0
    return Path("de.json").read_text(), capsys.readouterr().err.splitlines()


def by_python(model, capsys):
    with warnings.catch_warnings(record=True, action="always", category=DragomanWarning) as caught:
        translate_file(Translator(model, target="de"), "en.json", "de.json", **SETTINGS)
    return Path("de.json").read_text(), [str(each.message) for each in caught]


def by_sync(model, capsys):
    with warnings.catch_warnings(record=True, action="always", category=DragomanWarning) as caught:
        dragoman.sync("en.json", "{lang}.json", to="de", model=model, **SETTINGS)
    return Path("de.json").read_text(), [str(each.message) for each in caught]


def by_server(model, capsys):
    with running(pairs_of(model, sources=["en"], targets=["de"]), **SETTINGS) as server:
        answer = server.upload("en.json", Path("en.json").read_text())
        return server.download(answer), answer.json()["warnings"]


@pytest.mark.parametrize("front", [by_command, by_python, by_sync, by_server])
def test_a_passage_is_searched_again_or_else_left_out_and_named(toy, capsys, front):
    content, messages = front(toy, capsys)
    assert json.loads(content) == EXPECTED
    [message] = messages
    assert "en.json, line 3" in message and "would break" in message


def test_a_warning_about_the_written_file_outlasts_a_second_search(toy, monkeypatch):
    render_sound, attempts = translate_document.render_sound, []

    def breaking_once(document, *arguments):
        attempts.append(render_sound(document, *arguments))
        return attempts[-1]._replace(left_out=set(document.passages if len(attempts) == 1 else ()))

    monkeypatch.setattr(translate_document, "render_sound", breaking_once)
    signature = b"<</FT /Sig /T (signed) /V <</ByteRange [0 1 2 3] /Contents <5ea1>>>>>"
    form = b"/AcroForm <</Fields [4 0 R] /SigFlags 3>>"
    Path("en.pdf").write_bytes(pdf(paragraphs("The dog sleeps."), root=form, objects=[signature]))
    with pytest.warns(DragomanWarning, match="digitally signed") as caught:
        translate_file(Translator(toy, target="de"), "en.pdf", "de.pdf")
    assert (len(attempts), len(caught)) == (2, 1)


def test_markup_in_a_request_is_read_back_too(toy):
    page = "".join(f"<p>{text}</p>" for text in SOURCE.values())
    with running(pairs_of(toy, sources=["en"], targets=["de"]), **SETTINGS) as server:
        answer = server.post(
            "/translate", json={**EN_DE, "q": ["<p>The dog sleeps.</p>", page], "format": "html"}
        )
    expected = "".join(f"<p>{text}</p>" for text in EXPECTED.values())
    assert answer.json()["translatedText"] == [f"<p>{EXPECTED['c']}</p>", expected]


def test_nothing_is_written_of_a_file_that_is_refused(toy, monkeypatch):
    monkeypatch.setattr(json_files, "_serialise", lambda text: f'"{text}')
    Path("en.json").write_text(json.dumps(dict.fromkeys(map(str, range(100)), "The dog sleeps.")))
    with pytest.raises(DragomanError, match=r"en\.json would not have the file's structure"):
        translate_file(Translator(toy, target="de"), "en.json", "de.json")
    assert not Path("de.json").exists()


@pytest.mark.filterwarnings("error")
def test_unnumbered_placeholders_get_an_alternative_in_their_order(firefox_en_pt):
    """The same messages with names show which value the model has put where."""
    translator = Translator(firefox_en_pt)
    texts = ["Delete {}'s {} folder?", "Add {}'s new {} playlist to {}"]
    Path("en.json").write_text(json.dumps([text.replace("{}", "%s") for text in texts]))
    translate_file(translator, "en.json", "pt.json")
    for text, written in zip(texts, json.loads(Path("pt.json").read_text()), strict=True):
        names = tuple(f"{{{name}}}" for name in "abc"[: text.count("{}")])
        [sentence] = translator.details(text.format(*names), n_best=24).sentences
        assert written % names != sentence.translation
        assert written % names in [each.translation for each in sentence.alternatives]
