"""What is special to a PDF in the command, `sync` and the server. The options' matrix has the rest."""

import io
import json
from pathlib import Path
from unittest import mock

import pytest
from pypdf import PdfReader
from support.pdf_files import paragraphs, pdf, texts_of
from support.released import thawed
from support.servers import command_here
from support.syncing import everything, put, run

import dragoman
from dragoman.cli.main import main
from dragoman.documents.pdf import document
from dragoman.documents.pdf.fonts import installed

FIRST, SECOND = pdf(paragraphs("The bird sings.")), pdf(paragraphs("The bird sings.", "The cat sleeps."))
THEIRS = pdf(paragraphs("Ein Vogel zwitschert."))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pdf")
    thawed("toy", folder)
    return str(folder / "toy")


@pytest.fixture
def mono():
    """The file of a font that no sample would get by itself."""
    fonts = installed.fonts_under(tuple(installed.font_folders()))
    return installed.families(fonts, "mono", "SC")[0][0].path


def has_font(content, path):
    name = installed.chosen_fonts(Path(path))[0].open().get_name(6)
    fonts = PdfReader(io.BytesIO(content)).pages[0]["/Resources"]["/Font"].values()
    return any(each.get_object()["/BaseFont"].endswith(f"+{name}") for each in fonts)


def texts(name):
    return texts_of(Path(name).read_bytes())


def test_the_outputs_suffix_chooses_between_pages_and_text(toy, capsys):
    put("a.pdf", pdf(paragraphs("The *red* dog sees the cat.", "The bird sings.")))
    for output in "b.md", "b.TXT":
        assert main(["translate", "-i", "a.pdf", "-o", output, "--model", toy]) == 0
    assert Path("b.md").read_text() == "Das **rote** Hund sieht das Katze.\n\nDas Vogel singt.\n"
    assert Path("b.TXT").read_text() == "Das rote Hund sieht das Katze.\n\nDas Vogel singt.\n"
    assert main(["translate", "-i", "a.pdf", "-o", "b.docx", "--model", toy]) == 1
    assert "to .pdf, or to .md or .txt for its text" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["translate -i a.pdf -o b.pdf", "sync a.pdf {lang}.pdf --to de"])
def test_the_report_has_what_the_page_has_where_a_translation_does_not_fit(toy, command, capsys):
    put("a.pdf", pdf(b"70 715 90 16 re S " + paragraphs("The bird sings.", "The cat sleeps.")))
    put("memory.csv", "en,de\nThe bird sings.," + "Der Vogel singt und " * 20 + "schweigt.\n")
    assert main([*command.split(), "--model", toy, "--memory", "memory.csv", "--report", "r.json"]) == 0
    first, second = json.loads(Path("r.json").read_text())["passages"]
    assert first["translation"] == first["source"] == "The bird sings."
    assert "does not fit" in first["warnings"][0] and capsys.readouterr().err.count("does not fit") == 1
    assert second["translation"] != second["source"] and not second["warnings"]


def test_the_font_reaches_every_front(toy, mono):
    put("a.pdf", FIRST)
    main(["translate", "-i", "a.pdf", "-o", "plain.pdf", "--model", toy])
    main(["translate", "-i", "a.pdf", "-o", "command.pdf", "--model", toy, "--font", mono])
    dragoman.translate_file(dragoman.Translator(toy), "a.pdf", "python.pdf", font=mono)
    run("a.pdf", "{lang}.pdf", "de", font=mono)
    put(
        "dragoman.toml", f"to = ['fr']\nfont = '{mono}'\n[[files]]\nsource = 'a.pdf'\ntarget = '{{lang}}.pdf'"
    )
    run()
    found = {path.stem for path in Path().glob("*.pdf") if has_font(path.read_bytes(), mono)}
    assert found == {"command", "python", "de", "fr"}


@pytest.mark.slow
def test_the_server_takes_a_font_and_gives_text(toy, mono):
    with command_here("--model", toy, "--font", mono) as (server, _):
        assert has_font(server.download(server.upload("a.pdf", FIRST)), mono)
        assert server.download(server.upload("a.pdf", FIRST, output_format="md")) == b"Das Vogel singt.\n"
        assert server.upload("a.pdf", FIRST, output_format="docx").status_code == 400
        assert "a.pdf is damaged" in server.upload("a.pdf", FIRST[:99]).json()["error"]


def project(translate=""):
    put("dragoman.toml", f"to = ['de']\n[[files]]\nsource = 'en'\ntarget = '{{lang}}'\n{translate}")


def test_in_a_folder_it_is_copied_until_the_project_names_it():
    put("en/a.pdf", FIRST)
    project()
    assert 'translate = ["a.pdf"]' in run().warnings[0] and Path("de/a.pdf").read_bytes() == FIRST
    assert not run().warnings
    project("translate = ['*.pdf']")
    assert run().translated == 1 and texts("de/a.pdf") == ["THE BIRD SINGS."]
    before = everything()
    assert not run(check=True).stale and not run().translated and everything() == before
    put("en/a.pdf", SECOND)
    assert run(check=True).stale and run().written
    assert texts("de/a.pdf") == ["THE BIRD SINGS.", "THE CAT SLEEPS."]
    Path("de/a.pdf").unlink()
    with mock.patch.object(document, "read_layout", wraps=document.read_layout) as laying_out:
        assert run().translated == 2 and laying_out.call_count == 1
    Path("en/a.pdf").rename("en/b.pdf")
    assert not run().translated and [each.name for each in Path("de").iterdir()] == ["b.pdf"]


@pytest.mark.parametrize("before", ["nothing", "a copy", "a translation"])
def test_one_that_a_person_has_put_there_is_never_overwritten(before):
    put("en/a.pdf", FIRST)
    project("" if before == "a copy" else "translate = ['*.pdf']")
    if before != "nothing":
        run()
    put("de/a.pdf", THEIRS)
    project("translate = ['*.pdf']")
    assert not run().failed and not run(redo="machine").failed and not run(check=True).stale
    put("en/a.pdf", SECOND)
    assert "--accept de/a.pdf" in run().failed["de/a.pdf"]
    assert not run(accept=["de/a.pdf"]).failed and not run().failed
    project()
    run()
    assert Path("de/a.pdf").read_bytes() == THEIRS
    put("en/other.txt", "A folder needs one file.")
    Path("en/a.pdf").unlink()
    run()
    assert THEIRS in everything().values()


def test_a_target_that_is_named_as_text_gets_text():
    put("a.pdf", FIRST)
    assert run("a.pdf", "{lang}.md", "ar").written and Path("ar.md").read_text() == "THE BIRD SINGS.\n"
    assert ".md or .txt" in run("a.pdf", "{lang}.pdf", "ar").failed["ar.pdf"]
