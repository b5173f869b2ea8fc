"""Words in capitals: names, codes and emphasis."""

import random
import re
from pathlib import Path

import pytest

from dragoman import Translator
from dragoman.model_store.folder import ModelFolder
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.capitals import Recaser

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")]


@pytest.fixture(scope="module")
def into(firefox_en_pt, firefox_pt_en, t5_small):
    return {
        "pt": Translator(firefox_en_pt, threads=1),
        "en": Translator(firefox_pt_en, threads=1),
        "de": Translator(t5_small, target="de", threads=1),
    }


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *(("en", name) for name in ("PEDRO COELHO", "CARLOS MACHADO", "JOÃO CARNEIRO DOS SANTOS")),
        *(("en", name) for name in ("BEATRIZ ROCHA", "COELHO/PEDRO", "SÃO PAULO")),
        *(("pt", name) for name in ("JOHN SMITH", "EMILY GREEN", "SMITH, JOHN", "JOHN F. CARPENTER")),
        ("de", "MARY BAKER"),
    ],
)
def test_a_name_alone_stays(into, target, name):
    assert into[target].translate(name) == name


@pytest.mark.parametrize(
    ("target", "text", "parts"),
    [
        (
            "en",
            "O contrato foi assinado por PEDRO COELHO e CARLOS MACHADO.",
            "by PEDRO COELHO|CARLOS MACHADO",
        ),
        ("en", "O CONTRATO FOI ASSINADO POR PEDRO COELHO.", "SIGNED BY PEDRO COELHO"),
        ("en", "Falei com FERNANDA LEITE ontem.", "FERNANDA LEITE yesterday"),
        ("pt", "Passenger: BROWN/PETER", "Passageiro: BROWN/PETER"),
        ("pt", "The room is booked for OLGA WHITE.", "quarto|OLGA WHITE"),
        ("pt", "Apply the SUMMER coupon.", "cupom SUMMER"),
        ("pt", "The SELECT statement needs a WHERE clause.", "SELECT|cláusula WHERE"),
        ("pt", "Get 20% off with SPRING at checkout", "com SPRING"),
        ("en", "Use o código NATAL hoje.", "NATAL|today"),
        ("de", "HTTPS input", "HTTPS-Eingabe"),
        ("pt", "The WHO published a report.", "OMS"),
        ("pt", "Please call ASAP, this is URGENT.", "possível|URGENT"),
        ("de", "Please call ASAP, this is URGENT.", ", das ist"),
    ],
)
def test_names_codes_and_clauses_survive(into, target, text, parts):
    output = into[target].translate(text)
    assert all(part in output for part in parts.split("|")), output


@pytest.mark.parametrize(
    ("target", "text", "part"),
    [
        ("pt", "Do NOT open the door.", "Não abra"),
        ("pt", "This is VERY important.", "MUITO"),
        ("pt", "This is the LAST time I ask.", "ÚLTIMA"),
        ("pt", "The food was TERRIBLE.", "TERRÍVEL"),
        ("pt", "We fly to SOUTH AFRICA soon.", "ÁFRICA DO SUL"),
        ("pt", "CHRISTMAS SALE", "NATAL"),
        ("pt", "JOHN WENT HOME", "JOHN FOI PARA CASA"),
        ("en", "Use apenas água FRIA.", "COLD"),
        ("de", "That was a BAD idea.", "SCHLECHTE"),
    ],
)
def test_emphasis_and_shouting_are_translated(into, target, text, part):
    assert part in into[target].translate(text)


def test_only_the_case_changes_in_what_the_model_reads(firefox_en_pt):
    folder, draw = ModelFolder.open(Path(firefox_en_pt)), random.Random(0)
    recaser = Recaser(Alphabet(folder.vocabulary, folder.config.tokens.unknown, "en"))
    words = "JOHN BROWN F. A I OF THE O'BRIEN DON'T İZMİR ÉCOLE STRAẞE VERY-GOOD 12 ΟΔΟΣ went"
    for _ in range(500):
        text = "".join(
            word + draw.choice([" ", " ", "/", ", ", "-"]) for word in draw.choices(words.split(), k=4)
        )
        readings = [(text[each.start : each.end], each.text) for each in recaser.capital_words(text)]
        for typed, read in [*readings, (text, recaser.sentence_case(text) or text)]:
            assert len(read) == len(typed) and re.fullmatch(re.escape(typed), read, re.I), (typed, read)
