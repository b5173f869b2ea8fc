"""Stored glossaries through DeepL's own client, and the operator's glossary and memory."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from unittest import mock

import deepl
import pytest
import requests
from deepl.api_data import MultilingualGlossaryDictionaryEntries as Entries
from starlette.exceptions import HTTPException
from support.servers import WAIT, babbler, command, deepl_client, pairs_of, running

from dragoman import DragomanError, DragomanWarning, Memory, Translator
from dragoman.model_store.config import Direction
from dragoman.server import glossary_store
from dragoman.server.glossary_store import FILE, GlossaryStore

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

TEXT = "the sun is in the east"
EN_DE = {"source_lang": "EN", "target_lang": "DE"}

# What format 1 holds on disk. Never change it: add the next format beside it.
FORMAT_1 = """
PRAGMA user_version = 1;
CREATE TABLE glossaries (id TEXT PRIMARY KEY, name TEXT NOT NULL, created TEXT NOT NULL);
CREATE TABLE dictionaries (
    revision TEXT PRIMARY KEY, glossary TEXT NOT NULL REFERENCES glossaries ON DELETE CASCADE,
    source TEXT NOT NULL, target TEXT NOT NULL, count INTEGER NOT NULL, entries TEXT NOT NULL,
    UNIQUE (glossary, source, target));
INSERT INTO glossaries VALUES ('old-id', 'Wörter', '2025-03-04T05:06:07.089Z');
INSERT INTO dictionaries VALUES ('r1', 'old-id', 'en', 'de', 2, '{"sun": "Sonne", "east": "Osten"}');
"""


@pytest.fixture
def server(toy_pairs, tmp_path):
    with running(toy_pairs, data=tmp_path / "data") as server:
        yield server


@pytest.fixture
def client(server):
    return deepl_client(server)


@pytest.fixture(scope="module")
def expected(toy_model):
    translator = Translator(toy_model, threads=1)
    return lambda **terms: translator.translate(TEXT, glossary=terms or None)


def test_version_2(client, expected):
    terms = {"sun": "Sonne", 'a "b", c': "ä; 'ö'"}
    made = client.create_glossary("Our <terms>", "EN", "DE", terms)
    assert (made.name, made.ready, made.entry_count) == ("Our <terms>", True, 2)
    assert abs((datetime.now(UTC) - made.creation_time).total_seconds()) < WAIT
    assert [each.glossary_id for each in client.list_glossaries()] == [made.glossary_id]
    assert client.get_glossary(made.glossary_id).target_lang == "DE"
    assert client.get_glossary_entries(made) == terms
    assert [(each.source_lang, each.target_lang) for each in client.get_glossary_languages()] == [
        ("en", "de")
    ]
    assert client.translate_text(TEXT, glossary=made, **EN_DE).text == expected(sun="Sonne") != expected()
    assert client.translate_text(TEXT, **EN_DE).text == expected()
    client.delete_glossary(made)
    assert client.list_glossaries() == []
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary_entries(made)
    with pytest.raises(deepl.DeepLException, match="no such glossary"):
        client.translate_text(TEXT, glossary=made, **EN_DE)


def test_csv_keeps_the_rows_of_its_direction(client):
    table = '\ufeffsun,Sonne,en,de\r\n"east, far","Fern""ost"\r\n\r\nSonne,sun,de,en\r\n'
    made = client.create_glossary_from_csv("table", "EN", "DE", table)
    assert client.get_glossary_entries(made) == {"sun": "Sonne", "east, far": 'Fern"ost'}


def test_version_3(client, expected):
    def entries(source, target):
        return client.get_multilingual_glossary_entries(made, source, target).dictionaries[0].entries

    def translate():
        return client.translate_text(TEXT, glossary=made, **EN_DE).text

    made = client.create_multilingual_glossary(
        "both", [Entries("EN", "DE", {"sun": "Sonne"}), Entries("DE", "EN-GB", {"Mond": "moon"})]
    )
    assert {(each.source_lang, each.entry_count) for each in made.dictionaries} == {("EN", 1), ("DE", 1)}
    assert client.list_glossaries() == [] and len(client.list_multilingual_glossaries()) == 1
    assert translate() == expected(sun="Sonne")
    client.update_multilingual_glossary_dictionary(made, Entries("EN", "DE", {"east": "Osten"}))
    assert translate() == expected(sun="Sonne", east="Osten")
    replaced = client.replace_multilingual_glossary_dictionary(made, Entries("EN", "DE", {"sun": "Stern"}))
    assert replaced.entry_count == 1 and translate() == expected(sun="Stern")
    client.update_multilingual_glossary_name(made, "renamed")
    assert client.get_multilingual_glossary(made.glossary_id).name == "renamed"
    client.delete_multilingual_glossary_dictionary(made, source_lang="EN", target_lang="DE")
    assert entries("DE", "EN") == "Mond\tmoon"
    with pytest.raises(deepl.GlossaryNotFoundException):
        entries("EN", "DE")
    with pytest.raises(deepl.DeepLException, match="no dictionary from English to German"):
        translate()
    client.delete_multilingual_glossary(made)
    assert client.list_multilingual_glossaries() == []


def test_of_several_glossaries_the_first_wins(client, expected):
    first = client.create_glossary("a", "EN", "DE", {"sun": "Sonne"})
    second = client.create_glossary("b", "EN", "DE", {"sun": "Stern", "east": "Osten"})
    result = client.translate_text(TEXT, glossary_ids=[first, second], **EN_DE)
    assert result.text == expected(sun="Sonne", east="Osten")


def test_the_calls_that_weblate_makes(tmp_path):
    model = babbler(tmp_path / "model", directions=(Direction("en", "pt"), Direction("zh-Hans", "en")))
    with running(pairs_of(model), api_key="key", data=tmp_path) as server, requests.Session() as session:
        session.headers["Authorization"] = "DeepL-Auth-Key key"

        def call(method, path, **options):
            response = session.request(method, server.url + path, timeout=WAIT, **options)
            response.raise_for_status()
            return response.json() if response.content else None

        for resource in ("translate_text", "glossary"):
            languages = call("get", "/v3/languages", params={"resource": resource})
            assert {each["lang"] for each in languages if each["usable_as_source"]} == {"en", "zh", "zh-Hans"}
            targets = {each["lang"] for each in languages if each["usable_as_target"]}
            assert targets == {"en", "en-GB", "en-US", "pt", "pt-BR", "pt-PT"}
            assert not any("formality" in each["features"] for each in languages)
        assert call("get", "/v3/languages", params={"resource": "voice"}) == []
        pairs = call("get", "/v2/glossary-language-pairs")["supported_languages"]
        assert [tuple(each.values()) for each in pairs] == [("en", "pt"), ("zh", "en"), ("zh", "pt")]

        words = {"source_lang": "en", "target_lang": "pt", "entries": "sun\tlua\r\n", "entries_format": "tsv"}
        call("post", "/v3/glossaries", json={"name": "weblate:1:EN:PT-BR:a", "dictionaries": [words]})
        [made] = call("get", "/v3/glossaries")["glossaries"]
        path = f"/v3/glossaries/{made['glossary_id']}"
        call("put", f"{path}/dictionaries", json={**words, "entries": "sun\tsol"})
        call("patch", path, json={"name": "weblate:1:EN:PT-BR:b"})
        asked = {
            "text": ['the sun is <x id="11"></x> here'],
            "source_lang": "EN",
            "target_lang": "PT-BR",
            "formality": "default",
            "tag_handling": "xml",
            "ignore_tags": ["x"],
            "glossary_id": made["glossary_id"],
        }
        [answer] = call("post", "/v2/translate", json=asked)["translations"]
        assert "sol" in answer["text"] and answer["text"].count('<x id="11"></x>') == 1
        call("delete", path)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"entries": "a\tb\nsun Sonne"}, "line 2 needs a term and its translation, with a tab"),
        ({"entries": "a\tb\tc"}, "line 1 needs"),
        ({"entries": "a\tb\n\na\tc"}, "line 3 gives an earlier term a second translation"),
        ({"entries": "\n"}, "there are none"),
        ({"entries": 'a,"b\nc"', "entries_format": "csv"}, "control character"),
        ({"entries": "a\t" + "b" * 201}, "over 200 characters"),
        ({"entries": "a\t" + "b" * 200_000}, "line 1"),
        ({"entries": "".join(f"t{n}\tb\n" for n in range(20_001))}, "limit of 20,000"),
        ({"name": ""}, "'name'"),
        ({"source_lang": "../.."}, "not a language"),
    ],
)
def test_bad_glossaries_are_refused_and_nothing_is_stored(server, changes, reason):
    response = server.post("/v2/glossaries", json={"name": "a", "entries": "a\tb", **EN_DE, **changes})
    assert response.status_code == 400 and reason in response.json()["message"]
    assert server.get("/v3/glossaries").json() == {"glossaries": []}


@pytest.mark.parametrize("term", ["\u200b", "\u00ad", "\ufeff\ufeff", "\u0301", "-", "\ue000", "a\u200db"])
def test_odd_terms_are_stored_or_refused(server, term):
    made = server.post("/v2/glossaries", json={"name": "a", "entries": f"{term}\tb\nsun\t{term}", **EN_DE})
    assert made.status_code in (201, 400)
    if made.ok:
        asked = {"text": f"the sun {term}", "glossary_id": made.json()["glossary_id"], **EN_DE}
        assert server.post("/v2/translate", json=asked).ok


def test_limits(client, monkeypatch):
    made = client.create_glossary("a", "EN", "DE", {"sun": "Sonne"})
    monkeypatch.setattr(glossary_store, "MOST_BYTES", 100_000)
    with pytest.raises(deepl.QuotaExceededException, match="no room"):
        client.create_glossary("b", "EN", "DE", {f"term{number}": "b" * 100 for number in range(2000)})
    monkeypatch.setattr(glossary_store, "MOST_GLOSSARIES", 1)
    with pytest.raises(deepl.QuotaExceededException, match="Too many glossaries"):
        client.create_glossary("b", "EN", "DE", {"sun": "Sonne"})
    monkeypatch.setattr(glossary_store, "MOST_ENTRIES", 1)
    with pytest.raises(deepl.DeepLException, match="1 entries"):
        client.update_multilingual_glossary_dictionary(made.glossary_id, Entries("EN", "DE", {"a": "b"}))
    assert len(client.list_glossaries()) == 1 and client.get_glossary_entries(made) == {"sun": "Sonne"}


@pytest.mark.slow
def test_a_glossary_survives_kill_9(toy_model, toy_pairs, tmp_path, expected):
    with command("--model", toy_model, "--data", tmp_path / "new") as (process, _, server):
        made = deepl_client(server).create_glossary("a", "EN", "DE", {"sun": "Sonne"})
        process.kill()
    assert (tmp_path / "new" / FILE).stat().st_mode & 0o077 == 0
    with running(toy_pairs, data=tmp_path / "new") as server:
        assert deepl_client(server).translate_text(TEXT, glossary=made, **EN_DE).text == expected(sun="Sonne")


def test_format_1_is_read_and_written(toy_pairs, tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as database:
        database.executescript(FORMAT_1)
    with running(toy_pairs, data=tmp_path) as server:
        client = deepl_client(server)
        [old] = client.list_glossaries()
        assert (old.name, old.creation_time) == ("Wörter", datetime(2025, 3, 4, 5, 6, 7, 89_000, UTC))
        assert client.get_glossary_entries("old-id") == {"sun": "Sonne", "east": "Osten"}
        client.create_glossary("new", "EN", "DE", {"a": "b"})
        client.delete_glossary("old-id")
    with closing(sqlite3.connect(tmp_path / FILE)) as database:
        [(entries,)] = database.execute("SELECT entries FROM dictionaries")
    assert json.loads(entries) == {"a": "b"} and b"Sonne" not in (tmp_path / FILE).read_bytes()


@pytest.mark.parametrize("fault", ["later release", "not a database", "File exists"])
def test_without_a_usable_store_the_server_still_translates(toy_pairs, tmp_path, expected, fault, caplog):
    folder = tmp_path / "data"
    file = folder if fault == "File exists" else folder / FILE
    file.parent.mkdir(exist_ok=True)
    if fault == "later release":
        with closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA user_version = 2")
    else:
        file.write_text("Someone's own notes. " * 50)
    before = file.read_bytes()
    with pytest.warns(DragomanWarning, match=f"{fault}.*--data"), running(toy_pairs, data=folder) as server:
        assert server.translate(TEXT).json()["translatedText"] == expected()
        refusal = server.post("/v2/glossaries", json={"name": "a", "entries": "a\tb", **EN_DE})
    assert refusal.status_code == 503 and str(tmp_path) not in refusal.text
    assert fault in caplog.text and file.read_bytes() == before


def test_the_default_folder_is_made_only_for_a_glossary(tmp_path, monkeypatch):
    monkeypatch.setattr(glossary_store, "user_data_path", lambda name: tmp_path / name)
    store, pair = GlossaryStore(None), ("en", "de")
    assert (store.all(), store.page_glossary(pair), list(tmp_path.iterdir())) == ([], None, [])
    assert store.page_terms(pair, {"sun": "Sonne", "east": "Osten"}, ()) == {"sun": "Sonne", "east": "Osten"}
    assert GlossaryStore(tmp_path / "dragoman").page_terms(pair, {}, ["sun"]) == {"east": "Osten"}
    assert [(each.name, each.counts) for each in store.all()] == [("Page", {pair: 1})]


def test_a_user_with_no_home_is_told_to_name_a_folder(monkeypatch, caplog):
    monkeypatch.setattr(glossary_store, "user_data_path", mock.Mock(side_effect=RuntimeError))
    store = GlossaryStore(None)
    assert store.is_absent and store.all() == []
    with pytest.raises(HTTPException, match="503"):
        store.create("a", {("en", "de"): {"sun": "Sonne"}})
    assert "--data" in caplog.text


@pytest.mark.slow
def test_the_operators_glossary_and_memory_apply_to_every_request(toy_model, tmp_path, expected):
    terms, memory = tmp_path / "terms.csv", tmp_path / "memory.tsv"
    terms.write_text("en,de\nsun,Sonne\neast,Osten\n")
    memory.write_text("en\tde\nWe have 3 cats.\tWir haben 3 Katzen.\n")
    with command("--model", toy_model, "--glossary", terms, "--memory", memory) as (_, _, server):
        both = f"{TEXT}\nWe have 7 cats."
        wanted = expected(sun="Sonne", east="Osten") + "\nWir haben 7 Katzen."
        assert server.translate(both).json()["translatedText"] == wanted
        assert server.download(server.upload("a.txt", both.encode())).decode() == wanted
        html = server.translate("<p>We have 2 cats.</p>", format="html").json()["translatedText"]
        assert html == "<p>Wir haben 2 Katzen.</p>"
        client = deepl_client(server)
        own = client.create_glossary("own", "EN", "DE", {"sun": "Stern"})
        assert client.translate_text(TEXT, glossary=own, **EN_DE).text == expected(sun="Stern", east="Osten")
        client.delete_glossary(own)


@pytest.mark.parametrize("table", ["en,fr\nsun,soleil\n", "sun,soleil,EN,FR\nsoleil,sun,FR,EN\n"])
def test_the_operators_glossary_is_only_for_its_own_pairs(toy_pairs, tmp_path, expected, table):
    terms = tmp_path / "terms.csv"
    terms.write_text(table)
    model = babbler(tmp_path / "model", directions=(Direction("en", "de"), Direction("en", "fr")))
    with running(pairs_of(model), glossary=terms) as server:
        assert server.translate(TEXT).json()["translatedText"] == expected()
        assert "soleil" in server.translate(TEXT, target="fr").json()["translatedText"]
    with pytest.raises(DragomanError, match="no terms for any pair"), running(toy_pairs, glossary=terms):
        pass


@pytest.fixture(scope="module")
def both_ways(tmp_path_factory):
    directions = Direction("en", "de"), Direction("de", "en")
    return pairs_of(babbler(tmp_path_factory.mktemp("both"), directions=directions))


@pytest.mark.parametrize(
    ("setting", "name", "content"),
    [
        ("glossary", "a.csv", "gift,Geschenk\nsun,Sonne\n"),
        ("glossary", "a.csv", "term;translation;note\ngift;Geschenk;noun\n"),
        ("memory", "a.tsv", "the sun\tdie Sonne\n"),
        ("memory", "a.jsonl", '{"source": "the sun", "target": "die Sonne"}\n'),
    ],
)
def test_a_file_that_names_no_languages_is_for_one_pair(
    toy_pairs, both_ways, tmp_path, setting, name, content
):
    (tmp_path / name).write_text(content)
    given = {setting: tmp_path / name}
    refusal = pytest.raises(DragomanError, match=f"{name} does not name its languages.*such as en,de")
    with refusal, running(both_ways, **given):
        pass
    with running(toy_pairs, **given) as server:
        assert server.translate("the sun").ok


def test_terms_from_python_are_for_one_pair(both_ways):
    with pytest.raises(DragomanError, match="all 2 language"), running(both_ways, glossary={"a": "b"}):
        pass


def test_a_memory_object_serves_its_own_target_and_can_grow(both_ways):
    with (
        pytest.raises(DragomanError, match="does not name its languages"),
        running(both_ways, memory=Memory()),
    ):
        pass
    memory = Memory.read([], source="en", target="de")
    with running(both_ways, memory=memory) as server:
        memory.add("the sun", "die Sonne")
        assert server.translate("the sun").json()["translatedText"] == "die Sonne"
        assert server.translate("the sun", source="de", target="en").json()["translatedText"] != "die Sonne"


def test_words_to_keep_and_a_memory_that_names_its_languages_serve_both_ways(both_ways, tmp_path):
    terms, table, units = tmp_path / "keep.csv", tmp_path / "a.tsv", tmp_path / "a.tmx"
    terms.write_text("Acme\n")
    table.write_text("en\tde\nthe sun\tdie Sonne\n")
    units.write_text(
        '<tmx><header srclang="en"/><body><tu><tuv xml:lang="en"><seg>a cat</seg></tuv>'
        '<tuv xml:lang="de"><seg>eine Katze</seg></tuv></tu></body></tmx>'
    )
    with running(both_ways, glossary=terms, memory=[table, units]) as server:
        back = server.translate(["die Sonne", "eine Katze", "mit Acme"], source="de", target="en").json()
    assert back["translatedText"][:2] == ["the sun", "a cat"] and "Acme" in back["translatedText"][2]
