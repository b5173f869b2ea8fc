import gettext
import io
import shutil
import subprocess

import polib
import pytest
from hypothesis import given, strategies
from support.resources import unavailable
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated, translated_bytes, visible

from dragoman import DragomanError
from dragoman.documents.catalogues.plurals import usual_rule
from dragoman.documents.formats import parse

HEADER = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n"Language: de\\n"\n\n'
TEMPLATE = """#, fuzzy
msgid ""
msgstr ""
"Language: \\n"
"Content-Type: text/plain; charset=CHARSET\\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"

"""
PLURAL = '#, c-format\nmsgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'


def message(text, flag=None):
    return HEADER + str(polib.POEntry(msgid=text, flags=[flag] if flag else []))


def compiled(text):
    """The catalogue as a program sees it, once gettext has checked every entry, fuzzy ones included."""
    if not shutil.which("msgfmt"):
        unavailable("msgfmt is not installed")
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "-", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return gettext.GNUTranslations(io.BytesIO(done.stdout))


def test_only_empty_entries_change_and_they_are_marked():
    before = """# A note
#: a.c:1
#| msgid "Old"
msgctxt "menu"
msgid ""
"Open "
"it"
msgstr ""

#, fuzzy
msgid "Save"
msgstr "Sichern"

#, no-wrap
#~ msgid "Gone"
#~ msgstr ""

#, no-c-format
msgid "Quit"
msgstr ""

msgid "translator-credits"
msgstr ""
"""
    after = (
        before.replace("#| ", "#, fuzzy\n#| ")
        .replace('"it"\nmsgstr ""', '"it"\nmsgstr "OPEN IT"')
        .replace('no-c-format\nmsgid "Quit"\nmsgstr ""', 'fuzzy, no-c-format\nmsgid "Quit"\nmsgstr "QUIT"')
    )
    assert translated(HEADER + before, "a.po") == HEADER + after


@pytest.mark.parametrize("header", ["", TEMPLATE, HEADER.replace("Language: de", "Language: ")])
@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("de", ["ONE FILE", "%d FILES"]),
        ("ro", ["ONE FILE", "%d FILES", "%d FILES"]),
        ("ru", ["%d FILES"] * 3),  # The first form is also that of 21.
        ("ja", ["%d FILES"]),
        ("ar", ["%d FILES", "ONE FILE", *["%d FILES"] * 4]),
    ],
)
def test_plural_forms_are_filled_without_a_rule(header, language, forms):
    result = translated(header + PLURAL, "a.pot", target=language)
    catalogue = polib.pofile(result)
    assert list(catalogue[0].msgstr_plural.values()) == forms
    assert catalogue.metadata["Language"] == language
    assert compiled(result).ngettext("One file", "%d files", 21) == "%d FILES"


@pytest.mark.parametrize("language", ["pl", "ru", "sl", "ar"])
def test_each_plural_is_translated_with_a_number_that_takes_it(language):
    document = parse((TEMPLATE + PLURAL).encode(), "a.pot", target=language)
    shown = []
    for passage in document.passages:
        count = next((part.count for part in passage.prose if not isinstance(part, str)), 1)
        shown.append((*passage.prose, f" for {count}"))
    catalogue = compiled(document.render(shown, language).decode())
    texts = {catalogue.ngettext("One file", "", number): catalogue.plural(number) for number in range(200)}
    assert len(texts) == usual_rule(language).count
    assert all(catalogue.plural(int(text.split()[-1])) == form for text, form in texts.items())


def test_the_files_own_rule_and_finished_forms_are_kept():
    rule = '"Plural-Forms: nplurals=3; plural=n==1 ? 2 : n==2 ? 1 : 0;\\n"\n'
    result = translated(HEADER[:-1] + rule + PLURAL.replace('[1] ""', '[1] "%d Paar"'), "a.po", target="de")
    assert rule in result
    assert [compiled(result).ngettext("One file", "", n) for n in (1, 2, 3)] == [
        "ONE FILE",
        "%d Paar",
        "%d FILES",
    ]


@pytest.mark.parametrize(
    ("language", "forms"),
    [("fr", [0, 0, 1, 1, 1, 1]), ("pt_BR", [0, 0, 1, 1, 1, 1]), ("pt", [1, 0, 1, 1, 1, 1]),
     ("pl", [2, 0, 1, 2, 2, 2]), ("uk", [2, 0, 1, 2, 2, 0]), ("cs", [2, 0, 1, 2, 2, 2])],
)  # fmt: skip
def test_usual_rules(language, forms):
    form_of = gettext.c2py(usual_rule(language).header.partition("plural=")[2].rstrip(";"))
    assert [form_of(n) for n in (0, 1, 2, 5, 12, 21)] == forms


@pytest.mark.parametrize(
    ("text", "flag", "expected"),
    [
        ("Hi {name}, %1$d files in {{dir}} of %{user}.", None, ["Hi ●, ● files in ● of ●."]),
        ("%(n)5.1f%% done", "python-format", ["●% done"]),
        ("Use {{ and {0:>{width}}", "python-brace-format", ["Use { and ●"]),
        ("50%off, 100% sure", None, ["50%off, 100% sure"]),
        ("\nIt runs\non.\n\nNext\tColumn\n", None, ["It runs ¦on.", "Next", "Column"]),
        ("  -v, --verbose   say more about <file>", None, ["say more about ●"]),
        ("<b>Tom</b> &amp; <a href='%s'>Jerry</a><p>Bye", None, ["⟨Tom⟩ & ⟨Jerry⟩", "Bye"]),
        ("{n, plural, =0 {No file} one {# file} other {{n} files}}", None, ["No file", "● file", "● files"]),
        ("Save &As", None, ["Save As"]),
        ("R&D file_name", None, ["R&D file_name"]),
    ],
)
def test_finds_the_sentences(text, flag, expected):
    assert sketches(message(text, flag), "a.po") == expected
    assert polib.pofile(translated(message(text, flag), "a.po", lambda segment: segment))[0].msgstr == text


@pytest.mark.parametrize(
    ("text", "flag", "output", "expected"),
    [
        ("%s has %5d files\n", "c-format", "@1 Dateien (5%) hat @0", "%2$5d Dateien (5%%) hat %1$s\n"),
        ("Hi {name}", "python-brace-format", "{Hallo} @0", "{{Hallo}} {name}"),
        ("Save &As", None, "Speichern als", "Speichern &als"),
        ("E_xit", None, "Beenden", "_Beenden"),
        ("<b>A</b> and B", None, "@0A@1 & <B>", "<b>A</b> &amp; &lt;B&gt;"),
    ],
)
def test_output_keeps_the_messages_syntax(text, flag, output, expected):
    assert compiled(translated(message(text, flag), "a.po", by_hand(output))).gettext(text) == expected


def test_placeholders_that_cannot_be_numbered_keep_their_order():
    document = parse(message("%s has %d", "python-format").encode(), "a.po")
    result = document.render(map(by_hand("@1 hat @0"), document.segments)).decode()
    assert polib.pofile(result)[0].msgstr == "%s hat %d"


def test_a_legacy_catalogue_becomes_utf8():
    text = HEADER.replace("UTF-8", "ISO-8859-2") + 'msgid "A"\nmsgstr "Łódź"\n\nmsgid "B"\nmsgstr ""\n'
    catalogue = compiled(translated_bytes(text.encode("iso-8859-2"), "a.po", by_hand("日本")).decode())
    assert (catalogue.gettext("A"), catalogue.gettext("B")) == ("Łódź", "日本")


@pytest.mark.parametrize(
    ("text", "line"),
    [('msgid "a\nmsgstr ""', 1), ('msgid "a"\nmsgstr ""\nwords', 3), ('\nmsgid "a"\n', 2), ('msgstr "a"', 1),
     ('msgid "a"\nmsgid "b"\nmsgstr ""', 2)],
)  # fmt: skip
def test_a_damaged_line_is_named(text, line):
    with pytest.raises(DragomanError, match=rf"a\.po, line {line}: "):
        translated(text, "a.po")


@given(hostile_texts, strategies.randoms())
def test_gettext_accepts_any_output(texts, random):
    flagged = [
        ("\n%s of %d, %s\n", "c-format"),
        ("%s in %d", "python-format"),
        ("{a} to {b}", "python-brace-format"),
    ]
    text = message("Plain text") + "".join("\n" + message(*each).removeprefix(HEADER) for each in flagged)
    model = Hostile([text * 9 for text in texts], random)
    catalogue = compiled(translated(text + "\n" + PLURAL, "a.po", model))
    assert visible(catalogue.gettext("Plain text")) == model.words()[0]
    assert visible(catalogue.gettext("{a} to {b}").format(a="", b="")) == model.words()[3]
