"""Qt Linguist's files, in `translate` and in `sync`."""

from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies
from support.segments import Hostile, hostile_texts, upper, visible
from support.syncing import edit, get, put, run

from dragoman import DragomanError
from dragoman.documents.formats import identify, parse

EMPTY = '<translation type="unfinished"></translation>'


def message(source, translation=EMPTY, attributes=""):
    lines = [f"<message{attributes}>", f"    <source>{source}</source>", f"    {translation}", "</message>"]
    return "".join(f"    {line}\n" for line in lines)


def plural(source, *forms, state=' type="unfinished"'):
    inner = "".join(f"<numerusform>{each}</numerusform>" for each in forms or [""])
    return message(source, f"<translation{state}>{inner}</translation>", ' numerus="yes"')


def finished(text, state=""):
    return f'<translation type="{state}">{text}</translation>'.replace(' type=""', "")


def ts(*messages, language=""):
    stated = f' language="{language}"' if language else ""
    head = f'<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE TS>\n<TS version="2.1"{stated}>\n'
    return f"{head}<context>\n    <name>Main</name>\n{''.join(messages)}</context>\n</TS>\n"


def written(text, target="de", existing=None, translate=upper, **options):
    old = (existing.encode(), "old.ts") if existing else None
    document = parse(text.encode(), "a.ts", target=target, existing=old, **options)
    return document.render(map(translate, document.segments), target).decode()


def translations(text):
    found = ElementTree.fromstring(text).iter("translation")
    return [(each.get("type", ""), *(form.text for form in list(each) or [each])) for each in found]


def test_typescript_is_not_taken_for_one():
    assert identify("a.ts", ts().encode()).format.name == "qt"
    for code in (b"let a = '<TS>'\n", b"<TSomething>a", b""):
        assert identify("a.ts", code).doubt
    with pytest.raises(DragomanError, match="root element is <a>"):
        parse(b"<a/>", "a.ts", format=identify("a.ts", chosen="qt").format)


def test_only_what_is_missing_is_translated_and_it_is_marked_unfinished():
    kept = [
        message("Done", finished("Fertig")),
        message("Draft", finished("Entwurf", "unfinished")),
        message("Gone", finished("", "vanished")),
    ]
    new = 'Say &quot;%1&quot;<byte value="x1b"/> &lt;b&gt;now&lt;/b&gt;'
    said = new.replace("Say", "SAY").replace("now", "NOW")
    assert written(ts(*kept, message(new), message("&amp;Open", "")), "pt-BR") == ts(
        *kept,
        message(new, finished(said, "unfinished")),
        message("&amp;Open", finished("&amp;OPEN", "unfinished") + "\n        "),
        language="pt_BR",
    )
    assert translations(written(ts(kept[1]), redo_fuzzy=True)) == [("unfinished", "DRAFT")]


@pytest.mark.parametrize(
    ("language", "counts"),
    [("ja", [23]), ("tr", [23]), ("de", [1, 23]), ("ru", [1, 23, 25]), ("ar", [0, 1, 2, 3, 23, 100])],
)
def test_a_plural_gets_qts_forms_each_read_with_a_number_that_takes_it(language, counts):
    text = ts(plural("%Ln file(s) in %1 entry(ies)"))
    assert [each[0].count for each in parse(text.encode(), "a.ts", target=language).segments] == counts
    forms = ["%Ln FILE IN %1 ENTRY" if count == 1 else "%Ln FILES IN %1 ENTRIES" for count in counts]
    assert translations(written(text, language)) == [("unfinished", *forms)]


def test_the_forms_that_a_person_has_begun_stay():
    text = ts(plural("%n file(s)", "%n Datei", ""), language="de")
    assert translations(written(text)) == [("unfinished", "%n Datei", "%n FILES")]


def test_a_file_in_the_source_language_gives_its_wording():
    messages = plural("%n mouse", "A mouse", "%n mice", state=""), message("hi", finished("Hello"))
    result = written(ts(*messages, language="en_US"), "ru")
    assert translations(result) == [("unfinished", *["%n MICE"] * 3), ("unfinished", "HELLO")]
    assert ElementTree.fromstring(result).get("language") == "ru"


def test_an_existing_output_keeps_its_translations_notes_and_lost_messages():
    note = "<translatorcomment>Verb</translatorcomment>\n        "
    old = ts(message("Open", note + finished("Öffnen")), message("Gone", finished("Weg")), language="de_DE")
    template = ts(message("Open"), message("Open", "<comment>state</comment>" + EMPTY))
    result = written(template, existing=old)
    assert translations(result) == [("", "Öffnen"), ("unfinished", "OPEN"), ("vanished", "Weg")]
    assert note in result and 'language="de_DE"' in result
    assert written(template, existing=result) == result
    assert translations(written(ts(message("Gone")), existing=result))[0] == ("", "Weg")


@given(hostile_texts, strategies.randoms())
def test_any_output_stays_one_translation(texts, random):
    model = Hostile(texts, random)
    [(_, text)] = translations(written(ts(message("Some text")), translate=model))
    assert visible(text) == model.words()[0]


def test_sync_edits_only_what_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    by_id = message("Old text", attributes=' id="a"')
    own = message("Open", "<!-- Checked -->" + finished("Öffnen")), message("Shut", finished("Zu"))
    put("app_en.ts", ts(message("Open"), message("Shut"), by_id, plural("%n cup(s)")))
    put("app_de.ts", ts(*own, language="de"))

    def synced():
        run("app_en.ts", "app_{lang}.ts", ["de"])
        before = get("app_de.ts")
        run("app_en.ts", "app_{lang}.ts", ["de"])
        assert get("app_de.ts") == before
        return translations(before)

    cups = ("unfinished", "%n CUP", "%n CUPS")
    assert synced() == [("", "Öffnen"), ("", "Zu"), ("unfinished", "OLD TEXT"), cups]
    assert "".join(own) in get("app_de.ts")
    edit("app_en.ts", message("Shut"), "")
    edit("app_en.ts", "Old text", "New text")
    assert synced() == [("", "Öffnen"), ("vanished", "Zu"), ("unfinished", "NEW TEXT"), cups]
    assert "Old text" not in get("app_de.ts")
    edit("app_en.ts", "</context>", message("Shut") + "</context>")
    assert synced() == [("", "Öffnen"), ("", "Zu"), ("unfinished", "NEW TEXT"), cups]
