"""Portuguese to German by Firefox's model and t5-small, and detecting the source."""

import pickle
import re

import pytest
from support.marked import parse, show

from dragoman import DragomanError, DragomanWarning, Translator, attend
from dragoman.cli.main import main
from dragoman.translator import session_of

pytestmark = pytest.mark.usefixtures("firefox_defaults")
LINES = ["Ela comprou um carro novo. Está a chover!", "", "42", "O comboio chega às 9 horas."]


@pytest.fixture
def pivot():
    return Translator(source="pt", target="de", threads=1)


def test_it_is_the_two_translations_in_a_row(pivot):
    english = Translator(source="pt", target="en").translate(LINES)
    expected = Translator(source="en", target="de").translate(english)
    assert (pivot.source, pivot.target) == ("pt", "de")
    assert pivot.translate(LINES) == pivot.translate(LINES, batch_size=1) == expected
    assert pickle.loads(pickle.dumps(pivot)).translate(LINES) == expected


def test_spans_and_terms_come_through_both_halves(pivot):
    text = "O motorista enviou %d mensagens para {name} em https://example.org/a?b=1 🙂"
    found = pivot.translate(text, glossary={"motorista": "Chauffeur"})
    assert all(found.count(each) == 1 for each in ("%d", "{name}", "https://example.org/a?b=1", "🙂"))
    assert "Chauffeur" in found and "Nachrichten" in found


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("Ela comprou um [carro] novo.", r"neues \[(Auto|Fahrzeug)\]"),
        ("O [cão] viu @ e a [menina].", r"\[Hund\].*@.*\[Mädchen\]"),
        ("@ É [tarde]. Vamos para @.", r"^@ .*\[spät\].*@"),
    ],
)
def test_marks_follow_their_words(pivot, source, pattern):
    [result] = session_of(pivot).segments([parse(source)])
    assert re.search(pattern, show(result.segment))


def test_word_links_join_the_source_to_the_target(pivot):
    [sentence] = pivot.details("Ela comprou um carro novo.", n_best=3).sentences
    links = {
        (sentence.source[slice(*each.source)], sentence.translation[slice(*each.translation)])
        for each in sentence.alignments
    }
    assert {("Ela", "Sie"), ("novo", "neues"), ("carro", "Auto")} <= links
    assert len({sentence.translation, *(each.translation for each in sentence.alternatives)}) == 3


def test_a_memory_and_a_prefix_are_in_the_target_language(pivot, tmp_path):
    (tmp_path / "memory.tsv").write_text("pt\tde\nBom dia.\tGrüß Gott.\n")
    assert pivot.translate("Bom dia. Obrigado.", memory=tmp_path / "memory.tsv").startswith("Grüß Gott. ")
    assert pivot.translate("O carro é novo.", prefix="Der Wagen ") == "Der Wagen ist neu."


def test_what_belongs_to_one_model_says_so(pivot):
    for call in (lambda: pivot.score(["Olá."], ["Hallo."]), lambda: attend(pivot, "Olá.")):
        with pytest.raises(DragomanError, match="takes two, through English"):
            call()


def test_each_text_of_a_list_has_its_own_language(pivot):
    texts = [
        "Where is the nearest station?",
        "Onde fica a estação de comboios?",
        "Wo ist der nächste Bahnhof?",
        "42",
    ]
    found = Translator(source="auto", target="de").translate(texts)
    assert found == [Translator(target="de").translate(texts[0]), pivot.translate(texts[1]), *texts[2:]]


def test_the_command_line_detects_a_files_language(pivot, tmp_path, capfd):
    (tmp_path / "a.md").write_text(f"# Notícias\n\n{LINES[0]}\n")
    assert main(["translate", "-i", str(tmp_path / "a.md"), "--from", "auto", "--to", "de"]) == 0
    assert pivot.translate(LINES[0]) in capfd.readouterr().out
    assert main(["translate", "-i", str(tmp_path / "a.md"), "--from", "auto", "--to", "pt"]) == 1
    assert "Portuguese already" in capfd.readouterr().err
    assert main(["translate", LINES[0], "--from", "auto", "--to", "pt"]) == 0
    assert capfd.readouterr() == (f"{LINES[0]}\n", "")


@pytest.mark.parametrize(
    ("pair", "text", "named"),
    [
        (("en", "de"), "Je ne sais pas où se trouve la gare la plus proche.", "French"),
        (("en", "pt"), "El gobierno anunció ayer nuevas medidas contra la sequía.", "Spanish"),
        (("pt", "en"), "The government said that it was not ready for this.", "English"),
        (("pt", "en"), "Die Regierung kündigte gestern neue Maßnahmen gegen die Dürre an.", "German"),
        (("en", "pt"), "Markets rally as central banks signal lower interest rates", None),
        (("pt", "en"), "O governo anunciou ontem novas medidas contra a seca.", None),
    ],
)
def test_a_file_in_another_language_is_named(pair, text, named, tmp_path, recwarn):
    from dragoman import translate_file

    for name in ("a.txt", "a.html"):
        (tmp_path / name).write_text(text + "\n")
        translate_file(Translator(source=pair[0], target=pair[1]), tmp_path / name, tmp_path / f"out-{name}")
    said = [str(each.message) for each in recwarn if each.category is DragomanWarning]
    assert [re.search(r"seems to be (\w+)", each)[1] for each in said if "seems" in each] == [
        named
    ] * 2 * bool(named)
