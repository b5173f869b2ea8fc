"""Faults that users of other translation tools have reported, with the default model."""

import re

import pytest
from support.marked import parse, show

from dragoman import DragomanWarning, Translator
from dragoman.text.segment import Mark
from dragoman.translator import session_of


def kinds(result):
    return [notice.kind for notice in result.warnings]


def translate_segment(translator, segment):
    session = session_of(translator)
    return next(session.segments([segment])).segment


def test_lines_do_not_shift(german):
    output = german.translate("One\u2028two.\nThree\rfour.\nFive\x85six.\n")
    assert re.fullmatch("Ein\\w*\u2028zwei.\nDrei\rvier.\nFünf\x85sechs.\n", output)
    assert german.translate("Three.\rFour.\r") == "Drei.\rVier.\r"


def test_one_bad_line_does_not_end_the_job(german):
    bad = "&amp;apos;" * 400
    assert german.translate(f"Hello.\n{bad}\nBye.\n") == "{}\n{bad}\n{}\n".format(
        *german.translate(["Hello.", "Bye."]), bad=bad
    )


def test_a_long_paragraph_is_not_truncated(german):
    output = german.translate(" ".join(f"Box {i} is red." for i in range(1, 301)))
    assert re.findall(r"\d+", output) == [str(i) for i in range(1, 301)]


def test_a_long_sentence_is_divided_at_its_clauses(german):
    result = german.details(
        "; ".join(f"the old house number {i} has a red door" for i in range(21, 41)) + "."
    )
    assert len(result.sentences) > 1
    assert all(sentence.source[-1] in ";." for sentence in result.sentences)
    assert re.findall(r"\d+", result.translation) == [str(i) for i in range(21, 41)]


@pytest.mark.parametrize("frame", ["{}", 'He said: "{}"'])
def test_no_sentence_is_dropped(german, frame):
    result = german.details(frame.format("It rains. Tom has 3 cats. We left at 9. Anna stayed."))
    words = ["regnet", "3 Katzen", "9", "Anna"]
    assert all(word in each.translation for word, each in zip(words, result.sentences, strict=True))


@pytest.mark.parametrize("text", ["", " ", "-", "\u200b", "42", "***"])
def test_no_text_comes_from_nothing(german, text):
    assert german.translate(text) == text


def test_nothing_is_never_the_translation(german):
    assert all(german.translate(["So.", "He was, as it were, there."], beam=50, length_penalty=0))


def test_loops_are_bounded_and_flagged(german):
    seldom, sale, laughter = german.details(["seldom", "SALE", "ha " * 40])
    assert len(seldom.translation) < 30 and len(sale.translation) < 30
    assert len(laughter.translation) < 400
    assert kinds(laughter) == ["looping"]
    with pytest.warns(DragomanWarning) as caught:
        german.translate(["Hello.", "Hello.\n" + "ha " * 40])
    assert str(caught[0].message).startswith("text 2, line 2: The model lost count")


def test_the_batch_changes_nothing(german):
    long = "The committee met on Monday and agreed that the new rules would apply to all, " * 4
    assert german.translate(["It costs €14.30.", long])[0] == german.translate("It costs €14.30.")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Zoë paid ₹50 in Łódź 🙂. Then she left.", ["Zoë ", " ₹50 ", " in Łódź 🙂. Dann "]),
        ("Ärger and Öl are German words.", ["Ärger und Öl "]),
        (r"Do not use ~ or ^ or \ or < or { here.", [" ~ ", " ^ ", " \\ ", " < ", " {", "nicht"]),
        ("Dvořák's music is great, and Dvořák knew it.", ["Dvořáks Musik", "und Dvořák "]),
        ("The word 你好 means hello, and so does привет.", ["Wort 你好 ", " привет"]),
        ("The Acme™ hall has 40 m².", ["Acme™", " 40 m²."]),
        ("Add ½ cup of sugar to the H₂O.", [" ½ Tasse Zucker", "H₂O"]),
        ("Wait… what?", ["… was?"]),
        ("Hi {name}, you have %1$d files in {{dir}}.", ["Hallo {name}, Sie haben %1$d Dateien in {{dir}}."]),
        ("We deleted %s files from ${dir}.", [" %s Dateien ", " ${dir}"]),
        ("Run `pip install x` before you start.", ["Sie `pip install x` aus, bevor"]),
        ("Please visit the https://a.example/b page.", [" https://a.example/b Seite"]),
        ("Write to bob@b.example or see https://b.example/a_(b).", ["an bob@b.example oder", "/a_(b)."]),
        ("🎉 We have won! 🎉🎉", ["🎉 Wir haben gewonnen! 🎉🎉"]),
    ],
)
def test_what_the_model_cannot_spell_comes_through_in_its_place(german, text, parts):
    result = german.details(text)
    assert [result.translation.count(part) for part in parts] == [1] * len(parts), result.translation
    assert not result.warnings


def test_typography_is_mapped_and_not_protected(german):
    assert german.translate("The of\u00adfice\u00a0is ﬁne\u200b.") == german.translate("The office is fine.")


def test_capitals_are_translated_and_stay_capitals(german):
    output = german.translate(["WHERE IS THE STREET?", "I HAVE {n} BIG FILES AT https://a.example/b.", "US"])
    assert output[0] == "WO IST DIE STRASSE?"
    assert re.fullmatch("ICH HABE {n} GROSSE DATEIEN [A-Z]+ https://a.example/b.", output[1])
    assert output[2] in ("US", "USA")


def test_a_script_that_the_model_lacks_is_copied_and_flagged(german):
    russian, name = german.details(["Привет, мир.", "Łódź."])
    assert (russian.translation, kinds(russian)) == ("Привет, мир.", ["untranslated"])
    assert (name.translation, kinds(name)) == ("Łódź.", [])


@pytest.mark.parametrize(
    ("target", "pairs"),
    [
        (
            "de",
            {
                "Oil prices are rising.": "Ölpreise",
                "The public was not informed.": "Öffentlichkeit",
                "Doctors in Austria and Egypt are angry.": "Ärzte in Österreich und Ägypten",
                "Open the file.": "Öffnen",
            },
        ),
        (
            "fr",
            {
                "She has a big heart.": "cœur",
                "Christmas in Israel.": "Noël en Israël",
                "A work of art.": "œuvre",
            },
        ),
        ("ro", {"The country is big.": "Țara", "School starts today.": "Școala", "I know that.": "Știu"}),
    ],
)
def test_a_letter_that_the_model_cannot_write_is_filled(t5_small, target, pairs):
    results = Translator(t5_small, target=target, threads=1).details(list(pairs))
    for result, word in zip(results, pairs.values(), strict=True):
        assert word in result.translation and not result.warnings


def test_a_word_that_cannot_be_filled_is_reworded_and_the_others_stay(t5_small):
    text = "Isaiah sings in the church at Christmas."  # Isaïe
    result = Translator(t5_small, target="fr", threads=1).details(text)
    assert kinds(result) == ["reworded"]
    assert "Noël" in result.translation and not re.search(r"⁇|<unk>|Isa e|Isae", result.translation)


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("[Turn [the light] off.]", r"^\[[^][]+ \[\w+ Licht\][^][]*\.\]$"),
        ("[Wait here.]", r"^\[[^][]+\.\]$"),
        ("She has [bought] a new car.", r"Auto \[gekauft\]"),
        ("I have [never] seen such a [big [red] house].", r"\[nie\w*\] .*\[groß\w+ \[rot\w+\] Haus\]"),
        ("It is [late. We] are tired.", r" \[spät\. Wir\] "),
        ("Water is H[2]O.", r" H\[2\]O"),
        ("I think that |we should go |home now.", r"^Ich [^|]+ \|wir [^|]+ \|[^|]*Hause"),
        ("[@] is the logo.@ It is red.", r"^\[@\] .*Logo\.@ \w"),
    ],
)
def test_tags_follow_their_words_and_cut_no_sentence(german, source, pattern):
    assert re.search(pattern, show(translate_segment(german, parse(source))))


def test_an_atom_that_holds_a_number_reads_as_one(german):
    output = translate_segment(german, ("You have ", Mark("atom", 0, "%d"), " files."))
    assert "@ Dateien" in show(output)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The driver crashed.", "Der Treiber "),
        ("The drivers are old.", "Die Treiber "),
        ("The name of the driver is long.", " des Treibers "),
        ("The change was small.", "Die Änderung "),
        ("He lives in Łódź.", " in Lodsch"),
        ("Open `driver` now.", "`driver`"),
    ],
)
def test_a_glossary_term_stands_in_a_fluent_sentence(german, text, expected):
    assert expected in german.translate(
        text, glossary={"driver": "Treiber", "change": "Änderung", "Łódź": "Lodsch"}
    )


def test_details_point_a_reviewer_to_the_words(german):
    sentence = german.details("Good. She has bought a new car.", n_best=3).sentences[1]
    links = {
        (sentence.source[slice(*a.source)], sentence.translation[slice(*a.translation)])
        for a in sentence.alignments
    }
    assert {("She", "Sie"), ("bought", "gekauft"), ("new", "neues"), ("car", "Auto")} <= links
    assert len(sentence.alternatives) == 2
    assert 0.5 < sentence.confidence < 1
    assert sentence.confidence > german.details("Frobnicate yon quux anon.").sentences[0].confidence
