"""`auto` on a server that translates both ways between English and Portuguese."""

import pytest
from support.servers import running

from dragoman import DragomanWarning, Translator, translate_file
from dragoman.server.pairs import find_pairs

pytestmark = pytest.mark.slow

ROWS = [
    "O produto chegou quebrado e quero o meu dinheiro de volta.",
    "I do not want a refund for this.",
    "El gobierno anunció ayer nuevas medidas contra la sequía.",
    "no refund",
    "Bom dia",
]


@pytest.fixture(scope="module")
def server(firefox_en_pt, firefox_pt_en):
    with running(find_pairs([firefox_en_pt, firefox_pt_en], [], [])) as server:
        yield server


@pytest.mark.parametrize("target", ["en", "pt"])
def test_a_word_or_two_get_their_own_language_whatever_the_target(server, target):
    for language, texts in (("en", ["Hi", "Sale", "No problem", "no refund"]), ("pt", ["Cancelar", "Sim"])):
        for text in texts:
            answer = server.translate(text, source="auto", target=target).json()
            assert answer["detectedLanguage"]["language"] == language, text
            assert (answer["translatedText"] == text) == (language == target)


@pytest.mark.parametrize(("name", "options"), [("a.csv", {"columns": ["text"]}), ("a.txt", {})])
def test_an_uploads_rows_are_judged_as_on_the_command_line(server, firefox_pt_en, tmp_path, name, options):
    (tmp_path / name).write_text("\n".join(["text"] * bool(options) + ROWS), "utf-8")
    with pytest.warns(DragomanWarning, match="Spanish"):
        translate_file(Translator(firefox_pt_en, source="auto"), tmp_path / name, tmp_path / "out", **options)
    answer = server.upload(name, (tmp_path / name).read_bytes(), source="auto", target="en", **options)
    assert server.download(answer) == (tmp_path / "out").read_bytes()
    assert server.download(answer).decode().splitlines()[-4:] == [*ROWS[1:4], "Good morning"]
    [warning] = answer.json()["warnings"]
    assert "Spanish" in warning


def test_of_a_text_in_two_languages_only_the_part_that_needs_it_is_translated(server):
    kept = f"{ROWS[0]} Gostei muito."
    alone = server.translate(ROWS[1], source="en", target="pt").json()["translatedText"]
    answer = server.translate(f"{kept} {ROWS[1]}", source="auto", target="pt").json()
    assert alone != ROWS[1] and answer["translatedText"] == f"{kept} {alone}"
    unread = f"{ROWS[0]} {kept} Die Lieferung ist leider viel zu spät angekommen."
    assert server.translate(unread, source="auto", target="pt").json()["translatedText"] == unread
