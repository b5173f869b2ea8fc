"""The syntaxes inside messages, and what PO and XLIFF files keep."""

import json
import re

import icu
import polib
import pytest
from hypothesis import given, strategies
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated, upper

from dragoman.documents.formats import parse
from dragoman.text.spans import find_spans

HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n'
PARTY = "{name} has invited {count, plural, one {one guest} other {# guests}} to the party."
PLACEHOLDERS = [
    "%service%", "%first.name%", ":other", ":Attribute", '[gallery size="large"]', "[/caption]", "dd/MM/yyyy",
    "yyyy-MM-dd HH:mm:ss", "MMM d, yyyy", "h:mm", "%#@messages@", "%<%s%>", "%<name>s", "%{n}", "%1$lld",
    "{{a}}", "$t(a.b)", "$USER$", "@:a.b", "%user", "first_name", "MAX_SIZE", "__init__", "/etc/hosts",
    "~/.config/app", "../a/b.txt", "src/main.py", "#flowers", "@name", "@ann@host.example", ":func:`open`",
]  # fmt: skip


def po(text, flag=None):
    return HEADER + str(polib.POEntry(msgid=text, flags=[flag] if flag else []))


def message(text, translate=upper, flag=None, target="de"):
    document = parse(po(text, flag).encode(), "a.po", target=target)
    return polib.pofile(document.render(map(translate, document.segments), target).decode())[0].msgstr


def shown(text, language, **values):
    """By ICU itself."""
    formatter = icu.MessageFormat(text, icu.Locale(language))
    return formatter.format(list(values), [icu.Formattable(value) for value in values.values()])


@given(strategies.lists(strategies.sampled_from(PLACEHOLDERS), min_size=1, max_size=4))
def test_placeholders_are_found_whole_in_any_company(chosen):
    text = "Take " + " and then ".join(chosen) + "."
    assert [text[start:end] for start, end, _ in find_spans(text)] == chosen


@pytest.mark.parametrize("placeholder", PLACEHOLDERS)
def test_the_model_sees_a_messages_placeholder_only_as_a_span(placeholder):
    def protecting(segment):
        def raised(text):
            spans = find_spans(text)
            return "".join(
                c if any(a <= i < b for a, b, _ in spans) else c.upper() for i, c in enumerate(text)
            )

        return tuple(raised(part) if isinstance(part, str) else part for part in segment)

    assert (
        message(f"Take {placeholder} or {placeholder}.", protecting)
        == f"TAKE {placeholder} OR {placeholder}."
    )


@pytest.mark.parametrize(
    "text",
    ["at 5:30", "50% off, 20% more", "and/or", "he said [sic] so", "5 mm a day", "No. #1 in C#", "$5 /month",
     "Note:this", "on 1/2/2024", "›Wort‹", "Hmm, shh", "wait...what"],
)  # fmt: skip
def test_prose_is_not_caught(text):
    assert find_spans(text) == []


def test_a_menus_arrow_is_a_span():
    assert [span[:2] for span in find_spans("File › Open")] == [(5, 6)]


@pytest.mark.parametrize(
    ("text", "flag", "output", "expected"),
    [
        ("Hi %service%, dear %customer%.", None, "@0 5% @1", "%service% 5% %customer%"),
        ("{0} isn''t used", "java-format", "l'@0 n'est pas", "l''{0} n''est pas"),
        ("{0} is unused", None, "@0 n'est pas", "{0} n’est pas"),
        ("The {name}", None, "n'est l'@0", "n'est l’{name}"),
        ("Open '{name}'", None, "l'x '@0'", "l'x '{name}'"),
        (
            "Read `the house <https://a.b/h>`_ first.",
            None,
            "Lies @0das Haus@1 x",
            "Lies `das Haus <https://a.b/h>`_ x",
        ),
        ("See :ref:`the house <h>` now", None, "Die@0Haus@1tür", "Die\\ :ref:`Haus <h>`\\ tür"),
        ("A :term:`house` here", None, "Ein @0Haus@1 da", "Ein :term:`Haus <house>` da"),
    ],
)
def test_output_is_spelled_as_its_syntax_demands(text, flag, output, expected):
    assert message(text, by_hand(output), flag) == expected


def test_forms_between_dividers_are_translated_one_by_one():
    assert message("{0} No apples|[1,*] Some") == "{0} NO APPLES|[1,*] SOME"
    assert message("{0,choice,0#no file|1<{0} files}") == "{0,choice,0#NO FILE|1<{0} FILES}"


def test_icu_choices_become_whole_sentences():
    assert sketches(po(PARTY), "a.po") == [
        "● has invited one guest to the party.",
        "● has invited ● guests to the party.",
    ]


@pytest.mark.parametrize("language", ["de", "fr", "ru", "ar"])
@pytest.mark.parametrize(
    "text",
    [
        PARTY,
        "{g, select, she {She} other {They}} had {count, plural, one {a cup} other {# cups}} of Bess'",
        "No. # has {count, plural, one {# cat} other {# cats}} and {m, plural, =0 {none} other {# dogs}}",
        "{count, plural, offset:1 =0 {No} =1 {{name}} one {{name} and one} other {# more}} came",
    ],
)
def test_icu_shows_the_same_sentences_after_the_move(text, language):
    result = message(text, target=language)
    for count in (0, 1, 2, 5, 21):
        values = {"name": "A", "g": "she", "count": count, "m": 3}
        got = shown(result, language, **values).translate(str.maketrans("٠١٢٣٤٥’", "012345'"))
        assert got.replace("CATS", "CAT") == shown(text, "en", **values).upper().replace("CATS", "CAT")


@given(hostile_texts, strategies.randoms())
def test_icu_accepts_any_output_and_fills_every_argument(texts, random):
    document = parse(json.dumps({"a": PARTY}).encode(), "a.json", target="fr")
    result = json.loads(document.render(map(Hostile(texts, random), document.segments), "fr"))["a"]
    assert {"ANN", "77"} <= set(re.findall("ANN|77", shown(result, "fr", name="ANN", count=77)))


def test_fuzzy_entries_are_counted_or_redone():
    text = (HEADER + '#, fuzzy\nmsgid "Not changed"\nmsgstr "Geändert"\n').encode()
    assert "1 fuzzy translation was kept" in parse(text, "a.po").warnings[0]
    document = parse(text, "a.po", redo_fuzzy=True)
    assert polib.pofile(document.render(map(upper, document.segments)).decode())[0].msgstr == "NOT CHANGED"


def test_a_reviewed_catalogue_is_carried_into_a_new_template():
    def merged(template, existing):
        document = parse(template.encode(), "a.pot", existing=(existing.encode(), "de.po"))
        return document.render(map(upper, document.segments), "de").decode()

    template = HEADER + '#: a.c:2\nmsgid "Open"\nmsgstr ""\n\nmsgid "New"\nmsgstr ""\n'
    old = "# By Ann\n" + HEADER + '# Checked\nmsgid "Open"\nmsgstr "Öffnen"\n\nmsgid "Gone"\nmsgstr "Weg"\n'
    result = merged(template, old)
    assert [(e.msgid, e.msgstr, e.fuzzy, e.tcomment, bool(e.obsolete)) for e in polib.pofile(result)] == [
        ("Open", "Öffnen", False, "Checked", False),
        ("New", "NEW", True, "", False),
        ("Gone", "Weg", False, "", True),
    ]
    assert result.startswith("# By Ann\n")
    assert merged(template, result) == result
    assert polib.pofile(merged(po("Gone"), result))[0].msgstr == "Weg"


def xliff(*targets):
    units = (
        f'<trans-unit id="{n}"><source>Cup</source>{each}</trans-unit>' for n, each in enumerate(targets)
    )
    return f'<xliff version="1.2"><file target-language="de"><body>{"".join(units)}</body></file></xliff>'


def test_xliff_targets_that_are_all_copies_are_missing():
    copy = "<target>Cup</target>"
    assert sketches(xliff(copy, copy), "a.xlf") == ["Cup", "Cup"]
    assert sketches(xliff(copy, "<target>Tasse</target>"), "a.xlf") == []


def test_an_empty_final_target_is_kept():
    assert translated(xliff('<target state="final"/>'), "a.xlf") == xliff('<target state="final"/>')


def test_xliff_takes_targets_from_the_existing_file():
    existing = xliff('<target state="final">Tasse</target><note>Ok</note>')
    assert (
        parse(xliff("").encode(), "a.xlf", existing=(existing.encode(), "b")).render([]).decode() == existing
    )


def test_a_printf_field_with_a_unit_after_it_is_still_numbered():
    assert message("%s took %dsec", by_hand("@1 s für @0"), "c-format") == "%2$d s für %1$s"


@pytest.mark.parametrize("text", ["{n, plural, one {A} other {B}", "{n, select, a {A} a {B} other {C}}"])
def test_a_message_that_is_not_valid_icu_is_copied_with_a_warning(text):
    assert message(text) == text
    assert "not valid" in parse(po(text).encode(), "a.po").warnings[0]


def test_an_icu_message_in_xliff_keeps_its_elements():
    text = xliff("").replace("Cup", 'Got {n, plural, one {a cup} other {<x id="N"/> cups}}')
    wanted = '>{n, plural, one {GOT A CUP} other {GOT <x id="N"/> CUPS}}</target>'
    assert wanted in translated(text, "a.xlf")
