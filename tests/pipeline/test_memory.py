import gzip
import pickle
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import random_model
from support.resources import data_file

from dragoman import DragomanError, DragomanWarning, NearMatch, Translator
from dragoman.files import atomic
from dragoman.pipeline.lookup import memory_index
from dragoman.pipeline.lookup.memory import TranslationMemory
from dragoman.pipeline.lookup.variables import Recalled
from dragoman.text.spans import ATOM, NUMBER_ATOM

UNITS = {
    "Delete 5 files?": "5 Dateien löschen?",
    "Delete 1 folder?": "1 Ordner löschen?",
    "Page 3 of 12": "Von 12 Seiten die 3",
    "Step 4 of 4": "Schritt 4 von 4",
    "It costs 1,250.50 euros.": "Es kostet 1.250,50\u00a0Euro.",
    "We close at 7 pm.": "Wir schließen um 19 Uhr.",
    "Walk 5 miles.": "Gehen Sie 5 Meilen (8 km).",
    "COVID-19 spreads.": "COVID-19 breitet sich aus.",
    "{user} sent {file}.": "{file} kam von {user}.",
    "Copy %s to %s": "%s nach %s kopieren",
    "Move %s to %s": "Nach %2$s kommt %1$s",
    "Hello @@who@@!": "Hallo @@who@@!",
    "The red house stands by the old river.": "Das rote Haus steht am alten Fluss.",
}


def tmx(*units):
    body = "".join(
        "<tu>"
        + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items())
        + "</tu>"
        for unit in units
    )
    return f'<tmx version="1.4"><header srclang="en"/><body>{body}</body></tmx>'


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "memory.tsv"
    path.write_text("en\tde\n" + "".join(f"{a}\t{b}\n" for a, b in UNITS.items()), encoding="utf-8")
    return TranslationMemory([path], "en", "de")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "memories"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *UNITS.items(),
        (" Delete  5 files? ", "5 Dateien löschen?"),
        ("Delete 120 files?", "120 Dateien löschen?"),
        ("Page 12 of 30", "Von 30 Seiten die 12"),
        ("Step 6 of 6", "Schritt 6 von 6"),
        ("It costs 9,999.95 euros.", "Es kostet 9.999,95\u00a0Euro."),
        ("{file} sent {user}.", "{user} kam von {file}."),
        ("Copy {a} to {b}", "{a} nach {b} kopieren"),
        ("delete 5 files?", None),
        ("Delete 1 files?", None),
        ("Delete 2 folder?", None),
        ("Delete 2.5 files?", None),
        ("Step 2 of 4", None),
        ("It costs 3.5 euros.", None),
        ("We close at 8 pm.", None),
        ("Walk 6 miles.", None),
        ("COVID-20 spreads.", None),
        ("%s sent %d.", None),
        ("Move {a} to {b}", None),
    ],
)
def test_only_what_is_safe_is_carried_over(memory, text, expected):
    assert memory.recall(text) == (expected and Recalled(expected))


@given(st.integers(2, 10**7), st.integers(2, 10**7))
def test_any_two_numbers_reach_their_places(memory, page, total):
    assert memory.recall(f"Page {page} of {total}").translation == f"Von {total} Seiten die {page}"


@pytest.mark.parametrize(
    ("text", "spellings", "expected"),
    [
        (f"{ATOM} sent {NUMBER_ATOM}.", ["{user}", "{file}"], (f"{NUMBER_ATOM} kam von {ATOM}.", (1, 0))),
        (f"{ATOM} sent {ATOM}.", ["", ""], (f"{ATOM} kam von {ATOM}.", (1, 0))),
        (f"Copy {ATOM} to {ATOM}", ["%s", "%s"], (f"{ATOM} nach {ATOM} kopieren", (0, 1))),
        (f"Hello {ATOM}!", ["@@who@@"], (f"Hallo {ATOM}!", (0,))),
        (f"Move {ATOM} to {ATOM}", ["%s", "%s"], None),
        (f"Delete {NUMBER_ATOM} files?", ["%d"], None),
    ],
)
def test_atoms_come_back_with_their_origin(memory, text, spellings, expected):
    assert memory.recall(text, spellings) == expected


def test_a_number_keeps_its_plural_form(tmp_path):
    (tmp_path / "m.tsv").write_text("3 files\t3 файла\n", encoding="utf-8")
    memory = TranslationMemory(tmp_path / "m.tsv", "en", "ru")
    carried = [count for count in range(200) if memory.recall(f"{count} files")]
    assert 4 in carried
    assert all(count % 10 in (2, 3, 4) and count % 100 not in (12, 13, 14) for count in carried)


def test_a_near_match_is_found_but_never_recalled(memory):
    text = "The blue house stands by the old river."
    assert memory.recall(text) is None
    source = text.replace("blue", "red")
    assert memory.near(text) == NearMatch(source, UNITS[source], round(8 / 9, 2))
    assert memory.near('The "house" AND (nothing) else* NEAR here') is None


def test_threads_and_pickles_get_the_same_answers(memory):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(pickle.loads(pickle.dumps(memory)).recall, [*UNITS] * 20))
    assert [each.translation for each in found] == [*UNITS.values()] * 20


def test_tmx_in_either_direction_with_regions_and_codes(tmp_path):
    path = tmp_path / "m.tmx.gz"
    units = [
        {"en-US": "The bus", "pt-PT": "O autocarro", "pt-BR": "O ônibus"},
        {"en-US": "Hi <ph>%s</ph>", "pt-BR": "Oi\n <bpt i='1'>&lt;b></bpt><ph>%s</ph><ept i='1'/>"},
        {"en-US": "<ph x='1'/> by <ph x='2'/>", "pt-BR": "<ph x='2'/> fez <ph x='1'/>"},
    ]
    path.write_bytes(gzip.compress(tmx(*units).encode()))
    memory = TranslationMemory(path, "en", "pt-BR")
    assert memory.recall("The bus").translation == "O ônibus"
    assert memory.recall("Hi {name}").translation == "Oi {name}"
    assert memory.recall("{a} by {b}").translation == "{b} fez {a}"
    assert TranslationMemory(path, "pt-PT", "en").recall("O autocarro").translation == "The bus"
    with pytest.warns(DragomanWarning, match="no translations from English to German"):
        assert TranslationMemory(path, "en", "de").recall("The bus") is None


def test_a_language_that_comes_late_is_found(tmp_path):
    (tmp_path / "m.tmx").write_text(tmx(*[{"en": "No", "fr": "Non"}] * 2100, {"en": "No", "de": "Nein"}))
    assert TranslationMemory(tmp_path / "m.tmx", "en", "de").recall("No").translation == "Nein"


def test_the_first_translation_wins_and_an_exact_one_before_all(tmp_path):
    (tmp_path / "a.tsv").write_text("Close\tSchließen\nClose\tNah\nRoom 5\tRaum 5\n", encoding="utf-8")
    (tmp_path / "b.tsv").write_text("Close\tZu\nRoom 6\tZimmer 6\n")
    memory = TranslationMemory([tmp_path / "a.tsv", tmp_path / "b.tsv"], "en", "de")
    assert [memory.recall(text).translation for text in ("Close", "Room 6")] == ["Schließen", "Zimmer 6"]


def test_added_pairs_come_first_and_stay_in_their_own_memory(tmp_path):
    (tmp_path / "m.tsv").write_text("Close\tZu\nOpen\tAuf\n")
    shared = TranslationMemory(tmp_path / "m.tsv", "en", "de")
    digests = [shared.digest]
    for translation in ("Nah", "Schließen"):
        shared.add("Close", translation)
        digests.append(shared.digest)
    private = shared.with_pairs([("Open", "Offen"), ("Open", "Öffnen"), ("Room 5", "Raum 5")])
    assert len({*digests, private.digest}) == 4 and shared.digest == digests[-1]
    assert (shared.recall("Open").translation, shared.recall("Room 6")) == ("Auf", None)
    for memory in (private, pickle.loads(pickle.dumps(private))):
        found = [memory.recall(text).translation for text in ("Close", "Open", "Room 6")]
        assert (found, memory.digest) == (["Schließen", "Öffnen", "Raum 6"], private.digest)
    assert TranslationMemory([], "en", "de").with_pairs([("Yes", "Ja")]).recall("Yes").translation == "Ja"
    with pytest.raises(DragomanError, match="two strings"):
        shared.add("Yes", None)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DragomanError, match=r"Cannot read .*none\.tmx"):
        TranslationMemory(tmp_path / "none.tmx", "en", "de")


def test_the_index_is_private_reused_and_rebuilt(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(memory_index, "SMALLEST_CACHED", 0)
    path = tmp_path / "m.tsv"

    def recalled():
        return TranslationMemory(path, "en", "de").recall("Yes").translation

    path.write_text("Yes\tJa\n")
    assert recalled() == "Ja"
    (index,) = cache.iterdir()
    assert stat.S_IMODE(index.stat().st_mode) == 0o600
    built = index.stat().st_ino
    assert (recalled(), index.stat().st_ino) == ("Ja", built)
    path.write_text("Yes\tDoch\n")
    assert recalled() == "Doch"
    index.write_bytes(b"damaged" * 1000)
    assert recalled() == "Doch"
    assert list(cache.iterdir()) == [index]


@pytest.mark.parametrize(
    "change",
    [
        "units SET translation = 'Nein, danke'",
        "units SET source = 'No, please'",
        "words SET entries = x'ff'",
        "about SET count = 0",
    ],
)
def test_an_index_whose_content_was_altered_is_rebuilt(change, tmp_path, cache, monkeypatch):
    monkeypatch.setattr(memory_index, "SMALLEST_CACHED", 0)
    path = tmp_path / "m.tsv"
    path.write_text("Yes, please\tJa, bitte\n")
    TranslationMemory(path, "en", "de")
    with closing(sqlite3.connect(*cache.iterdir())) as database, database:
        database.execute(f"UPDATE {change}")
    memory = TranslationMemory(path, "en", "de")
    assert [each.translation for each in memory.examples("Yes, please do").pairs] == ["Ja, bitte"]
    assert memory.recall("Yes, please").translation == "Ja, bitte"


@pytest.mark.parametrize(
    ("source", "translation", "is_used"),
    [
        ("Hi {name}", "Hallo {nome}", False),
        ("Hi {name}", "Hallo {name} {nome}", False),
        ("Hi there", "Hallo {name}", False),
        ("%s has %d", "%d hat %s", False),
        ("Hi $name", "Hallo", False),
        ("%s has %d", "%2$d hat %1$s", True),
        ("It lost $1 billion, or 5%.", "Es verlor eine Milliarde, also 5 %.", True),
        ("See https://a.org/en", "Siehe https://a.org/de", True),
    ],
)
def test_a_translation_with_other_placeholders_is_no_match(source, translation, is_used):
    memory = TranslationMemory([], "en", "de").with_pairs([(source, translation)])
    assert memory.recall(source) == (Recalled(translation) if is_used else None)


def test_no_index_outlives_its_memory(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(memory_index, "SMALLEST_CACHED", 0)
    paths = {name: tmp_path / f"{name}.tsv" for name in ("kept", "deleted", "changed")}
    for name, path in paths.items():
        path.write_text(f"Yes\tSecret-{name}\n")
        TranslationMemory(path, "en", "de")
    paths["deleted"].unlink()
    paths["changed"].write_text("Yes\tJa\n")
    atomic.scratch_beside(cache / "killed.sqlite").write_text("Secret-killed")
    with atomic.replacing(cache / "busy") as being_built:
        Translator(random_model(tmp_path / "model").path)
        assert being_built.exists()
    left = b"".join(file.read_bytes() for file in cache.iterdir())
    assert [name for name in (*paths, "killed") if f"Secret-{name}".encode() in left] == ["kept"]


def test_every_unit_of_a_real_memory_comes_back_as_approved():
    path = data_file("formats/tico19.en-fr.tmx")
    approved = {}
    for unit in ElementTree.parse(path).iter("tu"):
        source, translation = (segment.text for segment in unit.iter("seg"))
        approved.setdefault(" ".join(source.split()), translation.strip())
    memory = TranslationMemory(path, "en", "fr")
    assert len(approved) > 3000
    assert {source: memory.recall(source).translation for source in approved} == approved
