import codecs
import os
import re
import threading
from pathlib import Path

import pytest
from support.models import random_model

from dragoman import DragomanError, DragomanWarning, Translator, translate_file

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model"
    random_model(path)
    return Translator(path, threads=1)


@pytest.fixture(scope="module")
def real(t5_small):
    return Translator(t5_small, target="de", threads=1)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def through(translator, content, name="a.en", **settings):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    translate_file(translator, name, f"out-{name}", **settings)
    return Path(f"out-{name}").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("last_end", [True, False])
@pytest.mark.parametrize(
    ("codec", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_plain_text_keeps_its_lines_and_their_ends(translator, codec, end, last_end):
    lines = ["The café.", "", "  It rains.  "]
    expected = (end.join(translator.translate(lines, beam=1)) + end * last_end).encode()
    result = through(translator, (end.join(lines) + end * last_end).encode(codec), beam=1)
    assert result == codecs.BOM_UTF8 * (codec in ("utf-8-sig", "utf-16")) + expected


def test_only_line_feeds_divide_lines(translator):
    assert through(translator, "One\u2028two.\nThree\rfour.\nFive\x85six.\n", beam=1).count(b"\n") == 3
    assert through(translator, "") == b""


@pytest.mark.parametrize(("name", "content"), [("a.txt", "One\nTwo"), ("a.html", "<p>One<p>Two")])
def test_progress_counts_to_the_total(translator, name, content):
    calls = []
    through(translator, content, name, beam=1, progress=lambda *counts: calls.append(counts))
    assert calls == [(1, 2), (2, 2)]


@pytest.mark.parametrize(("name", "content"), [("a.txt", "\n\nIt rains."), ("a.html", "<p>\n\nIt rains.")])
def test_warnings_say_where(translator, name, content):
    with pytest.warns(DragomanWarning, match=rf"^{name}, line 3: "):
        through(translator, content, name, beam=1)


def test_a_file_for_other_languages_or_with_nothing_to_do_is_pointed_out(translator):
    catalogue = 'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "Yes"\nmsgstr "%s"\n'
    with pytest.raises(DragomanError, match="asks for a translation into French, not German"):
        through(translator, catalogue % "", "a.po", beam=1)
    with pytest.warns(DragomanWarning, match="no text that lacks a translation"):
        through(translator, catalogue % "Oui", "a.po")


@pytest.mark.parametrize("link", [os.symlink, os.link, None])
def test_the_input_is_replaced_only_when_asked(translator, link):
    Path("a").write_text("One\n")
    if link:
        link("a", "b")
    output = "b" if link else "./a"
    with pytest.raises(DragomanError, match="is the input file itself"):
        translate_file(translator, "a", output)
    assert Path("a").read_text() == "One\n"
    translate_file(translator, "a", output, in_place=True, beam=1)
    assert Path(output).read_text() == translator.translate("One\n", beam=1)


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
def test_an_interruption_leaves_the_old_output(translator, name):
    def interrupt(done, total):
        raise KeyboardInterrupt

    Path(f"out-{name}").write_text("Old")
    with pytest.raises(KeyboardInterrupt):
        through(translator, "One\n\nTwo\n", name, beam=1, progress=interrupt)
    assert {path.name: path.read_text() for path in Path().iterdir() if path.name != name} == {
        f"out-{name}": "Old"
    }


def test_named_pipes_are_read_and_written_as_they_are(translator):
    os.mkfifo("in")
    os.mkfifo("out")
    threading.Thread(target=Path("in").write_text, args=("42\n",), daemon=True).start()
    with os.fdopen(os.open("out", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        translate_file(translator, "in", "out")
        assert reader.read() == b"42\n"
    assert Path("out").is_fifo()


@pytest.mark.parametrize("name", ["a.html", "a.md", "a.srt"])
def test_tags_survive_an_untrained_model(translator, name):
    line = "Turn <b>the <i>red</i> light</b> off. See <u>it</u> now."
    result = through(
        translator, "1\n00:00:01,000 --> 00:00:02,500\n" * (name == "a.srt") + line, name, beam=1
    )
    tags = "".join(re.findall(r"(?<!\\)</?[biu]>", result.decode()))
    assert tags == "<b><i></i></b><u></u>"


def test_a_tag_follows_its_words_through_the_real_model(real):
    result = through(real, "<p>Turn <b>the light</b> off.</p>", "a.html").decode()
    assert re.sub("</?b>", "", result) == f"<p>{real.translate('Turn the light off.')}</p>"
    assert re.search(r"<b>(das )?Licht</b>", result)


def test_a_sentence_over_two_cues_is_translated_whole_by_the_real_model(real):
    cues = "1\n00:00:01,000 --> 00:00:02,500\n<i>{}</i>\n\n2\n00:00:02,600 --> 00:00:04,000\n<i>{}</i>\n"
    result = through(real, cues.format("I have bought", "a new house in Berlin."), "a.srt").decode()
    shares = re.findall("<i>(.+)</i>", result)
    assert result == cues.format(*shares)
    assert " ".join(shares) == real.translate("I have bought a new house in Berlin.")


def test_a_glossary_reaches_a_document(real):
    assert b"Treiber" in through(real, "The **driver** crashed.", "a.md", glossary={"driver": "Treiber"})
