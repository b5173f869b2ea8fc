"""Names, labels and short sentences gain nothing that their source lacks."""

import re

import pytest

from dragoman import Translator
from dragoman.decoding.backend import SearchOptions
from dragoman.pipeline.protection.typography import ending_like, restore_first_capital
from dragoman.translator import session_of

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")


@pytest.fixture(scope="module")
def into(german, firefox_en_pt, firefox_pt_en):
    return {
        "de": german,
        "pt": Translator(firefox_en_pt, threads=1),
        "en": Translator(firefox_pt_en, threads=1),
    }


@pytest.mark.parametrize(
    "name",
    [
        "Kansas",
        "Boston",
        "Glasgow",
        "Sydney",
        "Perth",
        "Woolwich",
        "Woolworths",
        "Red Bull",
        "Rolling Stones",
        "Dr. Green",
        "Ann Miller",
        "Peter Brown",
        "Margaret Thatcher",
        "Log Out",
    ],
)
def test_a_name_stays_and_gives_no_warning(into, name):
    result = into["pt"].details(name)
    assert (result.translation, result.warnings) == (name, ())


@pytest.mark.parametrize(
    ("target", "text", "right"),
    [
        ("pt", "London", "Londres"),
        ("pt", "Saudi Arabia", "Arábia Saudita"),
        ("pt", "University of Washington", "Universidade de Washington"),
        ("pt", "University of Bristol", "Universidade de Bristol"),
        ("pt", "University of Tartu", "Universidade de Tartu"),
        ("pt", "Guyana", "Guiana"),
        ("pt", "Embassy of Calgary", "Embaixada de Calgary"),
        ("pt", "Linux Settings", "Configurações d[eo] Linux"),
        ("pt", "Simplified Chinese", r"Chinês \(?[Ss]implificado\)?"),
        ("en", "Alemanha", "Germany"),
        ("de", "May", "Mai"),
    ],
)
def test_what_looks_like_a_name_is_still_translated(into, target, text, right):
    assert re.fullmatch(right, into[target].translate(text))


@pytest.mark.parametrize(
    ("target", "text", "right"),
    [
        ("pt", "Thank you.", r"Obrigado\."),
        ("pt", "Thank you kindly.", r"(Muito o|O)brigado\."),
        ("pt", "Thank you", "Obrigado"),
        ("en", "Obrigada.", r"Thank you\."),
        ("pt", "Rose: :( see you tomorrow", r"Ros[ae]: :\( .*amanhã"),
        ("pt", "Select file(s)", r"Selecion\w+ (o )?arquivo\(s\)"),
        ("pt", "Do you like broccoli?", r"Você \w+ (de )?brócolis\?"),
        ("pt", "Income", "Renda|Rendimento"),
        ("pt", "Deny", "Negar"),
        ("pt", "Best Regards", "Melhores cumprimentos"),
        ("pt", "Sore Throat", "Dor de garganta"),
        ("de", "Onion Rings", "Zwiebelringe"),
        ("pt", "Syntax", "Sintaxe"),
        ("pt", "Hello", "Olá"),
        ("pt", "Dark", "Escuro"),
        ("pt", "Next »", "Próximo »"),
        ("pt", "« Previous", "« Anterior"),
        ("pt", "“But I only wanted—”", "“Mas eu só queria ?—”"),
        ("pt", "I", "I"),
        ("en", "Cancelar", "Cancel"),
        ("de", "The carpet was expensive, but it was broken.", "Der Teppich war teuer, aber .*"),
        (
            "de",
            "People were hitting the panes with chairs, but the windows were unbreakable.",
            ".* Fenster .*",
        ),
        ("de", "The chair was expensive, but it was broken.", "Der Stuhl war teuer, aber .*"),
    ],
)
def test_what_the_bare_model_invents_or_loses_is_put_right(into, target, text, right):
    assert re.fullmatch(right, into[target].translate(text))
    assert not re.fullmatch(right, into[target].translate(text, raw=True))


@pytest.mark.parametrize(
    "text",
    [
        "(sighs)",
        "Unsubscribe",
        "Inbox",
        "Foreword",
        "Unpaid",
        "The Rolling Stones",
        "Chili con carne, tacos al pastor, pico de gallo and rice",
    ],
)
def test_what_the_bare_model_gets_right_is_not_made_worse(into, text):
    assert into["pt"].translate(text) == into["pt"].translate(text, raw=True)


def test_a_unit_of_time_stays(into):
    assert into["pt"].translate("Pixels per seconds").startswith("Pixels por segundo")


def test_a_sentence_that_the_model_can_only_copy_gives_a_warning(german):
    assert [notice.kind for notice in german.details("Bye.").warnings] == ["untranslated"]


def test_an_invention_that_cannot_be_replaced_gives_a_warning(german):
    result = german.details("The hotel was nice, but the room was small.")
    assert "Zimmer" not in result.translation and [notice.kind for notice in result.warnings] == [
        "text_added"
    ]


def test_alternatives_never_show_the_marker(into):
    [sentence] = into["pt"].details("Open File", n_best=4).sentences
    assert sentence.translation == "Abrir arquivo" and sentence.alternatives
    assert all(each.translation[0].isalpha() for each in sentence.alternatives)


def test_tags_in_plain_text_still_enclose_their_words(into):
    texts = "Open <b>File</b>", "Delete the <i>folder</i>?"
    assert into["pt"].translate(texts) == ["Abrir <b>arquivo</b>", "Excluir a <i>pasta</i>?"]


def test_a_search_without_the_lexicon_is_that_of_an_engine_that_has_none(into, firefox_en_pt):
    def search(translator, **options):
        route = session_of(translator).route
        source = route.framing.source(route.engine.folder.vocabulary.encode("Income"))
        [[best]] = route.engine.run(
            [route.engine.search(source, route.framing, SearchOptions(1, 0, 9, **options))]
        )
        return best.ids

    exact = search(Translator(firefox_en_pt, exact=True, threads=1))
    assert search(into["pt"], lexicon=False) == exact != search(into["pt"])


@pytest.mark.parametrize(
    ("label", "written", "right"),
    [
        ("Hello", "Olá,", "Olá"),
        ("Save", "保存。", "保存"),
        ("Name:", "Nome", "Nome:"),
        ("Open...", "Abrir", "Abrir..."),
        ("First", "1.", "1."),
        ("USA", "E.U.A.", "E.U.A."),
        ("Done.", "Feito.", "Feito."),
    ],
)
def test_a_label_ends_as_its_source_does(label, written, right):
    assert ending_like(label, written) == right


@pytest.mark.parametrize(
    ("source", "written", "right"),
    [("Dark", "escuro", "Escuro"), ("dark", "escuro", "escuro"), ("The iPhone", "iPhone", "iPhone")],
)
def test_the_first_capital_is_kept(source, written, right):
    assert restore_first_capital(source, written) == right
