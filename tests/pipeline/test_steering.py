"""Approved pairs steer the search for sentences that are like them, and for no others."""

import gc
import json
import math
import random
import re
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman import Memory, Translator, translate_file
from dragoman.decoding.steering import Steering, quantised
from dragoman.pipeline.lookup import memory_index
from dragoman.pipeline.lookup.memory import TranslationMemory
from dragoman.pipeline.lookup.similar import as_read, sentence_pairs
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.pivot import Pivot
from dragoman.pipeline.session import Session, Settings

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

# Model-labelled. No model would choose "estrato" for a layer, and its lexicon has no such word.
PAIRS = {
    "Delete the layer": "Eliminar o estrato",
    "_Rename the layer": "_Renomear o estrato",
    "Copy the layer to %s": "Copiar o estrato para %s",
    "It is late. The grid is visible in every window.": "É tarde. O quadriculado aparece em toda janela.",
    "Enable the spelling checker for this page": "Ligar o corretor nesta página",
    "Send 12 pages to Maria before noon": "Antes do meio-dia, mande 12 páginas para Maria",
}
SENTENCES = ["Delete the layer now", "Move the layer", "Rename this layer", "The weather is fine today."]


@pytest.fixture(scope="module")
def translator(firefox_en_pt):
    return Translator(firefox_en_pt)


@pytest.mark.parametrize("keywords", [{}, {"beam": 4}, {"prefix": "Eliminar"}, {"glossary": {"now": "já"}}])
def test_the_translators_word_is_taken_in_every_kind_of_search(translator, keywords):
    assert "estrato" in translator.translate(SENTENCES[0], memory=Memory(PAIRS), **keywords)
    assert "camada" in translator.translate(SENTENCES[0], memory=Memory(PAIRS), steer=False, **keywords)


def test_pytorch_is_steered_too(firefox_en_pt):
    pytest.importorskip("torch")
    found, expected = (
        Translator(firefox_en_pt, backend=backend, precision="float32").translate(
            SENTENCES, memory=Memory(PAIRS)
        )
        for backend in ("torch", "native")
    )
    assert found == expected and "estrato" in found[1]


def test_details_name_the_pairs_and_unrelated_text_has_none(translator):
    near, far = (each.sentences[0] for each in translator.details(SENTENCES[::3], memory=Memory(PAIRS)))
    assert (near.origin, near.steered_by[0].source) == ("model", "Delete the layer")
    assert (far.translation, far.steered_by) == (translator.translate(SENTENCES[3]), ())


def test_placeholders_and_access_keys_come_through(translator, tmp_path):
    (tmp_path / "en.json").write_text(json.dumps({"a": "Copy the layer from {name}", "b": "_Rename a layer"}))
    translate_file(translator, tmp_path / "en.json", tmp_path / "pt.json", memory=Memory(PAIRS))
    found = json.loads((tmp_path / "pt.json").read_text("utf-8"))
    assert re.fullmatch(r"Copiar o estrato .*\{name\}", found["a"]) and found["b"].startswith("_Renomear")


def test_a_glossary_wins(translator):
    found = translator.translate(SENTENCES[0], memory=Memory(PAIRS), glossary={"layer": "película"})
    assert "película" in found and "estrato" not in found


@pytest.mark.parametrize(
    ("source", "wanted", "unwanted"),
    [
        ("The grid is visible in every small window.", "quadriculado", "não"),
        ("The grid is not visible in every window.", "não", "$^"),
        ("Disable the spelling checker for this page", "(?i)des", "Ligar"),
        ("Send 17 pages to Helena before noon", "17.*Helena", "12|Maria"),
        ("Send 12 pages to Maria after noon", "(?i)depois|após", "(?i)antes"),
    ],
)
def test_nothing_is_taken_from_a_near_match_where_it_differs(translator, source, wanted, unwanted):
    found = translator.translate(source, memory=Memory(PAIRS))
    assert re.search(wanted, found) and not re.search(unwanted, found)


def test_a_pair_that_says_the_opposite_does_not_steer(translator):
    memory = Memory({"The islands don't have any cities.": "As ilhas não têm nenhuma cidade."})
    same, opposite = translator.details(
        ["The islands don't have any old cities.", "The islands have cities."], memory=memory
    )
    assert same.sentences[0].steered_by and not opposite.sentences[0].steered_by


def test_a_search_that_is_led_only_half_way_makes_no_word_up(translator):
    found = translator.translate(
        "Delete the active layer", memory=Memory({"Delete the layer": "Eliminar o estrato"})
    )
    assert re.search("(camada|estrato) ativ", found)


def test_batch_order_and_what_is_cached_change_nothing(translator):
    alone = [translator.details(each, memory=Memory(PAIRS)) for each in SENTENCES]
    memory = Memory(PAIRS)
    for batch_size in (None, 1, 2):
        assert (
            translator.details(SENTENCES[::-1] * 2, memory=memory, batch_size=batch_size) == alone[::-1] * 2
        )


def test_a_pair_counts_at_once_even_for_a_sentence_that_the_call_has_met(firefox_en_pt):
    memory = TranslationMemory((), "en", "pt")
    route = OpenRoutes(Settings(model=firefox_en_pt)).session().route
    pipeline = Session(route, memory=memory).pipeline()
    before = route.engine.submit(pipeline.text(SENTENCES[0])).result()
    memory.add("Delete the layer", "Eliminar o estrato")
    after = route.engine.submit(pipeline.text(SENTENCES[0])).result()
    assert ("estrato" in before.translation, "estrato" in after.translation) == (False, True)


def test_private_pairs_and_their_states_go_with_their_memory(firefox_en_pt):
    shared = TranslationMemory((), "en", "pt")
    route = OpenRoutes(Settings(model=firefox_en_pt)).session().route
    private = shared.with_pairs(PAIRS.items())
    [mine], [theirs] = (Session(route, memory=each).texts(SENTENCES[:1]) for each in (private, shared))
    assert "estrato" in mine.translation and "estrato" not in theirs.translation
    states = weakref.ref(private.examples(SENTENCES[0]).pairs[0].caches[route.engine.scheduler])
    del private
    list(Session(route).texts(["The driver lets go of its last job."]))
    gc.collect()
    assert states() is None


def test_through_english_the_second_model_is_steered(firefox_en_pt, firefox_pt_en):
    route = Pivot(
        *(OpenRoutes(Settings(model=each)).session().route for each in (firefox_pt_en, firefox_en_pt))
    )
    memory = TranslationMemory((), "pt", "pt").with_pairs([("Copiar a camada", "Copiar o estrato")])
    [found] = Session(route, memory=memory).texts(["Copiar a camada agora"])
    assert "estrato" in found.translation and found.sentences[0].steered_by[0].source == "Copiar a camada"


def test_votes_and_the_model_share_a_probability_of_one():
    chance = np.random.default_rng(0)
    states, logits = chance.normal(size=(5, 16)).astype(np.float32), chance.normal(size=12)
    log_probs = (logits - np.log(np.exp(logits).sum())).tolist()
    votes = np.array(
        [[token, log_probs[token], 0, log_probs[0], 1, 2.0] for token in range(7, 12)], np.float32
    )
    steering = Steering(quantised(states), votes)
    row = sorted(zip(log_probs, range(12), strict=True), reverse=True)
    found = steering.steer(
        [*row, *((log_probs[each], each) for each in steering.tokens)], 12, 0, states[3], 1
    )
    assert found[0][1] == 10 and sum(math.exp(each) for each, _ in found) == pytest.approx(1)


@pytest.mark.parametrize(
    ("pair", "read"),
    [
        (("E_xit", "Sai_r"), ("Exit", "Sair")),
        (("&Open <b>now</b>", "&Abrir <b>já</b>"), ("Open now", "Abrir já")),
        (("Set file_name", "Definir file_name"), ("Set file_name", "Definir file_name")),
        (("R&D &amp; more", "R&D &amp; mais"), ("R&D &amp; more", "R&D &amp; mais")),
    ],
)
def test_a_pair_is_read_without_its_markup(pair, read):
    assert as_read(*pair) == read


def test_a_paragraph_is_cut_only_where_its_sides_correspond():
    assert sentence_pairs("It is late. Go home!", "天晚了。回家吧！") == [
        ("It is late.", "天晚了。"),
        ("Go home!", "回家吧！"),
    ]
    assert sentence_pairs("It is late. Go home!", "Feierabend!") == [("It is late. Go home!", "Feierabend!")]


@given(st.integers(0, 1999), st.integers(0, 7))
def test_a_sentence_with_one_word_changed_finds_its_pair(made_up, number, place):
    sources, memories = made_up
    words = sources[number].split()
    words[place] = "other"
    for memory in memories:
        assert sources[number] in [each.source for each in memory.examples(" ".join(words)).pairs]


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    chance = random.Random(0)
    sources = [
        " ".join(["the", "of", *(f"w{x}x" for x in chance.sample(range(900), 6))]) for _ in range(2000)
    ]
    path = tmp_path_factory.mktemp("memory") / "m.tsv"
    path.write_text("".join(f"{source}\tJa\n" for source in sources))
    added = TranslationMemory((), "en", "de").with_pairs((source, "Ja") for source in sources)
    return sources, [TranslationMemory(path, "en", "de"), added]


def test_a_newer_translation_takes_the_place_of_an_older_one(tmp_path):
    (tmp_path / "m.tsv").write_text("Open the red door.\tTür auf.\n")
    memory = TranslationMemory(tmp_path / "m.tsv", "en", "de")

    def found(sentence):
        return [each.translation for each in memory.examples(sentence).pairs]

    memory.add("Open the red door.", "Die Tür öffnen.")
    assert found("Open the red door now.") == ["Die Tür öffnen."]
    memory.add("It is late. Shut a blue gate.", "Es ist spät. Ein Tor schließen.")
    assert found("Shut a blue gate now.") == ["Ein Tor schließen."]
    memory.add("It is late. Shut a blue gate.", "So spät macht man ein Tor zu.")
    assert found("Shut a blue gate now.") == ["So spät macht man ein Tor zu."]


def test_an_index_that_is_damaged_deep_inside_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(memory_index, "SMALLEST_CACHED", 0)
    (tmp_path / "m.tsv").write_text(
        "".join(f"Open door d{number}x\tTür {number}\n" for number in range(3000))
    )
    TranslationMemory(tmp_path / "m.tsv", "en", "de")
    [index] = (tmp_path / "cache/memories").iterdir()
    whole = index.read_bytes()
    index.write_bytes(whole[:20_480] + b"\xff" * (len(whole) - 20_480))
    memory = TranslationMemory(tmp_path / "m.tsv", "en", "de")
    assert memory.examples("Open door d2500x now").pairs[0].translation == "Tür 2500"
    assert index.read_bytes() == whole


# Model-labelled. A model has no reason of its own for "chamado" or "mural".
HOUSE_STYLE = {
    "You have 3 unread tickets.": "Você tem 3 chamados por ler.",
    "Open the ticket in a new tab.": "Abra o chamado num novo separador.",
    "The ticket was closed on Monday.": "O chamado foi encerrado na segunda-feira.",
    "The workspace was archived by Maria.": "O ateliê foi arquivado por Maria.",
    "Show the oldest tickets first.": "Mostrar primeiro os chamados mais antigos.",
    "You can share the board with guests.": "Pode partilhar o mural com convidados.",
    "Guests are allowed to edit the board.": "Os convidados podem editar o mural.",
    "Sync the workspace with a password.": "Sincronize o ateliê com uma palavra-passe.",
}


@pytest.mark.parametrize("source", ["The ticket was closed on Friday.", "Close the ticket in a new tab."])
def test_a_terms_article_is_not_taken_from_a_pair(translator, source):
    found = translator.translate(source, memory=Memory(HOUSE_STYLE), glossary={"ticket": "solicitação"})
    assert re.search(r"(?i)\ba solicitação", found) and "encerrado" not in found


@pytest.mark.parametrize(
    ("source", "wanted", "unwanted"),
    [
        ("You can't share the board with guests.", "não", "with|guests"),
        ("You have 3 read tickets.", "3", "chamados.*chamados"),
        ("Show only the oldest tickets first.", "apenas.*primeiro|primeiro.*apenas", "$^"),
    ],
)
def test_no_word_is_copied_repeated_or_lost_where_the_pairs_give_out(translator, source, wanted, unwanted):
    found = translator.translate(source, memory=Memory(HOUSE_STYLE))
    assert re.search(wanted, found) and not re.search(unwanted, found)


@pytest.mark.parametrize("source", ["Share the boards with guests.", "Sync these workspaces."])
def test_a_plural_does_not_get_a_pairs_singular(translator, source):
    found = translator.translate(source, memory=Memory(HOUSE_STYLE))
    assert re.search(r"\b(as|os|es[st]es) (placas|murais|quadros|espaços|ateliês)\b", found)


def test_a_long_sentence_needs_a_close_match():
    words = [f"w{number}x" for number in range(30)]
    memory = TranslationMemory((), "en", "de").with_pairs([(" ".join(words[:16]), "Ja")])
    assert memory.examples(" ".join(words[2:18])).pairs
    assert not memory.examples(" ".join(words[5:25])).pairs
