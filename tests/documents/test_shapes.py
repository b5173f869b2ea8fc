"""Syntax and identifiers in messages are known by their shape, and access keys follow their labels."""

import json
import re

import pytest
from hypothesis import given, strategies
from support.resources import data_file
from support.segments import by_hand, sketches, translated

from dragoman import Translator
from dragoman.text import spans
from dragoman.text.spans import find_spans

KEPT = [
    "HomeFragment", "onClick", "com.example.ScrollBehavior", "System.Console.Write", "os.path", "std::map",
    "user.save()", "mode=fast", "image/png", "application/vnd.api+json", "video/*", "dddd", "EEE, d MMM",
    "<%= name %>", "<?php echo $x ?>", "[% user.name %]", "%#@remaining.files@", "{{h}}h", "%dms", "{n}MB",
    "*|FNAME|*", "@@count@@", "##total##", "_START_", "((first name))", "$(home)", "[[Main Page]]", "%[1]s",
    "[USER_NAME]", "--dry-run", "&&", "{{ name | upper }}", "{{int:key|name}}", "$user.name",
    "[quant,_1,file]", "[Root.GetName]", "~name~", "£icon£", "$var|y$", "!help", "\\c[2]",
    "*.txt", "Ctrl+Alt+Del",
    "android:theme", "@android:color/white", "?attr/tint", "user->name", 'print("hello")',
    "=SUM(a1)", "IOError", "base64Encode",
]  # fmt: skip
PROSE = [
    "McDonald met DiCaprio at the BoE", "die LehrerInnen der Firma GmbH", "5 kWh, e.g. at 9 a.m. in the U.S.",
    "an audio/video file", "he said --and I agree-- that", "It ended.Then it rained", "one file(s)", "x = 2",
    "Lehrer:innen", "Settings->General", "Ctrl+Click", "about ~5 or £20+ each", "wow!what", "two DVDs",
]  # fmt: skip


def raised(segment):
    """As a model would: it changes every letter that is not in a span."""

    def outside_spans(text):
        found = find_spans(text)
        return "".join(c if any(a <= i < b for a, b, _ in found) else c.upper() for i, c in enumerate(text))

    text = "".join(p if isinstance(p, str) else spans.ATOM if p.kind == "atom" else "" for p in segment)
    changed = iter(outside_spans(text))
    sizes = (len(part) if isinstance(part, str) else part.kind == "atom" for part in segment)
    texts = ["".join(next(changed) for _ in range(size)) for size in sizes]
    return tuple(new if isinstance(part, str) else part for part, new in zip(segment, texts, strict=True))


def message(text, translate=raised, others=()):
    return json.loads(translated(json.dumps([text, *others]), "a.json", translate))[0]


@given(strategies.lists(strategies.sampled_from(KEPT), min_size=1, max_size=3))
def test_syntax_and_identifiers_are_kept_in_any_company(chosen):
    text = "Take " + " and then ".join(chosen) + " now."
    assert [text[start:end] for start, end, _ in find_spans(text)] == chosen
    assert message(text) == "TAKE " + " AND THEN ".join(chosen) + " NOW."


@pytest.mark.parametrize("text", KEPT)
def test_a_message_that_is_only_syntax_stays(text):
    assert message(text) == text


@pytest.mark.parametrize("text", PROSE)
def test_prose_that_looks_alike_is_not_kept(text):
    assert find_spans(text) == []


def test_the_quick_look_misses_no_span_of_a_full_scan():
    lines = [*data_file("flores/dev.en").read_text().splitlines(), *(f"See {each} now" for each in KEPT)]
    plain = re.compile("|".join(spans._PATTERNS.values()))
    for line in lines[-300:]:
        assert [span[:2] for span in find_spans(line)] == [found.span() for found in plain.finditer(line)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("^[%lld apple](inflect: true)", "^[%lld APPLE](inflect: true)"),
        ("{{PLURAL:$1|one message|$1 messages}}", "{{PLURAL:$1|ONE MESSAGE|$1 MESSAGES}}"),
        ("Got {{plural:$1|0=none|one|$1}} now", "{{plural:$1|0=GOT NONE NOW|GOT ONE NOW|GOT $1 NOW}}"),
        ("{{GENDER:$2|He|She}} ate {{PLURAL:$1|a|b}}", "{{GENDER:$2|HE|SHE}} ATE {{PLURAL:$1|A|B}}"),
        ("{{PLURAL:$1|a [[b|cat]]|{{c}} cats}}", "{{PLURAL:$1|A [[b|CAT]]|{{c}} CATS}}"),
        ("Ate {0:file|files}", "ATE {0:FILE|FILES}"),
        ("See [[Help:Contents|the help page]].", "SEE [[Help:Contents|THE HELP PAGE]]."),
        ("See [https://a.example/b the log] or [$1 this]", "SEE [https://a.example/b THE LOG] OR [$1 THIS]"),
        ("&aWelcome to the &l&6island&r, [name]!", "&aWELCOME TO THE &l&6ISLAND&r, [name]!"),
        ("&c You lack &e[number] &cpoints", "&c YOU LACK &e[number] &cPOINTS"),
        ("Images (*.png);;All files (*)", "IMAGES (*.png);;ALL FILES (*)"),
        ("§aopen", "§aOPEN"),
        ("~r~red ^1or <https://a.example|this>", "~r~RED ^1OR <https://a.example|THIS>"),
        ("Drop _all_ or __the rest__ or ~~one~~", "DROP _ALL_ OR __THE REST__ OR ~~ONE~~"),
        ("Hit [b]the key[/b], {i}go{/i} [code]ls[/code]", "HIT [b]THE KEY[/b], {i}GO{/i} [code]ls[/code]"),
        ("Read {{#link}}the **new** terms{{/link}}", "READ {{#link}}THE **NEW** TERMS{{/link}}"),
        ("[empty]", "[EMPTY]"),
    ],
)
def test_words_inside_syntax_are_translated(text, expected):
    assert message(text) == expected


@pytest.mark.parametrize("name", ["link", "menu", "title", "button", "0"])
def test_a_sentence_with_a_tag_of_any_name_stays_one(name):
    text = json.dumps([f"Go to the <{name}>billing page</{name}> to pay."])
    assert sketches(text, "a.json") == ["Go to the ⟨billing page⟩ to pay."]


def test_blocks_still_part_sentences():
    text = json.dumps(["Steps <ul><li>one</li> <li>two</li></ul><p>Done</p>"])
    assert [each.strip() for each in sketches(text, "a.json")] == ["Steps", "one", "two", "Done"]


@pytest.mark.parametrize(
    ("label", "read", "output", "expected"),
    [
        ("&File", "File", "Arquivo", "&Arquivo"),
        ("Move do&wn", "Move down", "Abwärts", "Ab&wärts"),
        ("Save &&As...", "Save As...", "Sichern als...", "Sichern &&als..."),
        ("E_xit", "Exit", "Éteindre", "É_teindre"),
        ("~Edit", "Edit", "Правка", "~Правка"),
        ("&Open...", "Open...", "開く...", "開く(&O)..."),
        ("&Cut", "Cut", "Schnitt & Co", "Schnitt && &Co"),
        ("&Home", "Home", "HomeView zu", "HomeView &zu"),
        ("Use a <b>&Key</b>", "Use a ⟨Key⟩", "@0Taste@1", "<b>&Taste</b>"),
    ],
)
def test_an_access_key_lands_on_a_letter_of_the_translation(label, read, output, expected):
    assert sketches(json.dumps([label]), "a.json") == [read]
    assert message(label, by_hand(output)) == expected


def test_a_doubled_ampersand_stays_between_its_words():
    assert message("&Find && Replace", by_hand("Suchen", "Ersetzen")) == "&Suchen && Ersetzen"


@pytest.mark.parametrize("text", ["R&D and Q&A", "Tom&Jerry", "Sort by user_id", "Use _blank", "a &amp; b"])
def test_what_only_looks_like_an_access_key_is_none(text):
    assert sketches(json.dumps([text]), "a.json") == [text.replace("amp;", "")]


@pytest.mark.parametrize(("label", "clear"), [("Move do_wn", "_File"), ("Back&ground", "&File")])
def test_a_files_other_labels_settle_a_doubtful_key(label, clear):
    assert sketches(json.dumps([label]), "a.json") == [label]
    assert sketches(json.dumps([label, clear]), "a.json")[0] == re.sub("[&_]", "", label)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.properties", "k=&File\n", "k=&Datei\n"),
        ("a.yml", "k: '&File'\n", "k: '&Datei'\n"),
        ("a.strings", '"k" = "&File";', '"k" = "&Datei";'),
        ("a.xml", '<resources><string name="k">&amp;File</string></resources>', ">&amp;Datei<"),
        (
            "a.xlf",
            "<xliff><file><trans-unit><source>&amp;File</source></trans-unit></file></xliff>",
            "&amp;Datei",
        ),
    ],
)
def test_every_catalogue_has_access_keys(name, text, expected):
    assert expected in translated(text, name, by_hand("Datei"))


@pytest.mark.slow
def test_a_real_model_keeps_identifiers_and_units_and_writes_ordinals(firefox_en_pt):
    texts = ["Open the HomeFragment.", "Updated {{h}}h {{m}}m ago", "{{count}}th place"]
    opened, updated, place = Translator(firefox_en_pt).translate(texts)
    assert "HomeFragment" in opened and "Open" not in opened
    assert "{{h}}h {{m}}m" in updated and "ago" not in updated
    assert place == "{{count}}º lugar"
