import re

import pytest
from support.resources import data_file

from dragoman import DragomanError, DragomanWarning, Glossary, Translator
from dragoman.languages.noun_plurals import plural_of
from dragoman.pipeline.lookup.glossary import find_terms

TERMS = Glossary(
    {
        "driver": "Treiber", "driver update": "Treiberpaket", "US": "USA", "Apple": "Apple",
        "apple": "Apfel", "policy": "Richtlinie", "box": "Feld", "C++": "C++",
        "user's guide": "Handbuch", "new": "neu", "猫": "cat",
    }
)  # fmt: skip


def matches(glossary, text):
    return [(text[start:end], translation) for start, end, translation, _ in find_terms(glossary, text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Driver, DRIVER, drivers", [("Driver", "Treiber"), ("DRIVER", "Treiber"), ("drivers", "Treiber")]),
        ("a driver  update", [("driver  update", "Treiberpaket")]),
        ("screwdriver, driver_id, driver2, news", []),
        ("tell us in the US", [("US", "USA")]),
        ("Apple sells no apple", [("Apple", "Apple"), ("apple", "Apfel")]),
        ("policies and boxes", [("policies", "Richtlinie"), ("boxes", "Feld")]),
        ("the C++ user’s guide", [("C++", "C++"), ("user’s guide", "Handbuch")]),
        ("我的猫很好", [("猫", "cat")]),
    ],
)
def test_terms_match_whole_words(text, expected):
    assert matches(TERMS, text) == expected


@pytest.mark.parametrize(
    ("content", "encoding", "settings"),
    [
        ("café,Café\ndoor,Tür\n", "utf-8", {}),
        ("cafe\u0301\tCafe\u0301\r\n\r\n door \tTu\u0308r", "utf-16", {}),
        ('source;target\r\n"café";"Café"\r\n;\r\ndoor;Tür\r\ndoor;Tür\r\n', "utf-8-sig", {}),
        ("fr,German,English\nx,Café,café\ny,Tür,door\n", "utf-8", {"source": "en", "target": "de"}),
        ("a,b,c\nx,Café,café\ny,Tür,door\n", "utf-8", {"columns": ["c", "b"]}),
        ("x,Café,café\ny,Tür,door\n", "utf-8", {"columns": [3, 2]}),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content, encoding, settings):
    (tmp_path / "terms.csv").write_bytes(content.encode(encoding))
    glossary = Glossary.read(tmp_path / "terms.csv", **settings)
    assert len(glossary) == 2
    assert matches(glossary, "the café door") == [("café", "Café"), ("door", "Tür")]


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_a_translators_real_term_list():
    glossary = Glossary.read(data_file("formats/tico19-terms-google.en-de.csv"), source="en", target="de")
    assert matches(glossary, "Active cases rose.") == [("Active cases", "aktuelle Fälle")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no terms"),
        ("a,b,c\nd,e,f\n", "3 columns"),
        ("a,b\nc,d\ne,f,g\nh,i\n", "line 3 has a cell too many"),
        (f"a,b\nc,{'d' * 300}\n", "line 2 is over 200"),
    ],
)
def test_a_faulty_file_is_refused_by_name_and_line(tmp_path, content, message):
    (tmp_path / "terms.csv").write_text(content)
    with pytest.raises(DragomanError, match=f"terms.csv.*{message}"):
        Glossary.read(tmp_path / "terms.csv")


def test_rows_that_cannot_be_used_are_reported(tmp_path):
    (tmp_path / "terms.csv").write_text("door,Tür\nhouse,\ndoor,Tor\ncat,Katze\n", "utf-8")
    with pytest.warns(DragomanWarning) as caught:
        glossary = Glossary.read(tmp_path / "terms.csv")
    assert ["line 2" in str(caught[0].message), "line 3" in str(caught[1].message)] == [True, True]
    assert matches(glossary, "house door") == [("door", "Tür")]


@pytest.mark.parametrize("terms", [{"": "a"}, {"a": " "}, {"a": None}, {1: "a"}])
def test_an_entry_needs_text_on_both_sides(terms):
    with pytest.raises(DragomanError, match="needs a term and a translation"):
        Glossary(terms)


def read(tmp_path, content, name="terms.csv", **settings):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Glossary.read(tmp_path / name, **settings)


@pytest.mark.parametrize("header", ["", "source,target,source_lang,target_lang\n"])
@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("en", "de", {"driver": "Chauffeur"}),
        ("de", "en", {"Chauffeur": "driver"}),
        ("en", "pt-BR", {"driver": "motorista"}),
        ("en", "fr-CA", {"driver": "pilote"}),
        (None, None, {"driver": "Chauffeur"}),
    ],
)
def test_only_the_rows_of_this_direction_count(tmp_path, header, source, target, expected):
    rows = "driver,Chauffeur,EN,DE\nChauffeur,driver,DE,EN\ndriver,condutor,EN,PT-PT\n"
    rows += "driver,motorista,EN,PT-BR\ndriver,pilote,EN,FR\n"
    assert read(tmp_path, header + rows, source=source, target=target).digest == Glossary(expected).digest


def test_one_row_has_a_direction_too(tmp_path):
    assert matches(read(tmp_path, "cat,Katze,EN,DE", source="en", target="de"), "cat") == [("cat", "Katze")]
    with pytest.raises(DragomanError, match="no terms from en to fr"):
        read(tmp_path, "cat,Katze,EN,DE", source="en", target="fr")


def test_an_encoding_can_be_named_and_the_warning_says_how(tmp_path):
    content = "driver,драйвер\n".encode("cp1251")
    assert matches(read(tmp_path, content, encoding="windows-1251"), "driver") == [("driver", "драйвер")]
    with pytest.warns(DragomanWarning, match=r"\(--glossary-encoding\)"):
        read(tmp_path, content)


@pytest.mark.parametrize("header", ["", "Term\n", "English\n"])
def test_one_column_lists_words_to_keep(tmp_path, header):
    names = ["Blue Sky", "Acme, Inc.", "Word"]
    glossary = read(tmp_path, header + "\n".join(names), source="en", target="de")
    assert glossary.digest == Glossary({name: name for name in names}).digest


def test_a_wrong_separator_does_not_make_one_column(tmp_path):
    with pytest.raises(DragomanError, match="tab, comma or semicolon"):
        read(tmp_path, "cat = Katze\ndog = Hund\n")


@pytest.mark.parametrize(
    ("root", "entry", "language", "group"),
    [("martif", "termEntry", "langSet", "tig"), ("tbx", "conceptEntry", "langSec", "termSec")],
)
def test_a_termbase_gives_its_preferred_terms(tmp_path, root, entry, language, group):
    def section(tag, **terms):
        groups = "".join(
            f'<{group}><term>{term}</term><termNote type="administrativeStatus">{status}Term-admn-sts'
            f"</termNote></{group}>"
            for term, status in terms.items()
        )
        return f'<{language} xml:lang="{tag}">{groups}</{language}>'

    concepts = [
        section("en-US", car="preferred", auto="deprecated")
        + section("de", Karre="deprecated", Wagen="admitted", Auto="preferred"),
        section("en", dog="admitted") + section("de", Köter="deprecated") + section("fr", chien="admitted"),
    ]
    body = "".join(f"<{entry}>{concept}</{entry}>" for concept in concepts)
    content = (
        f'<!DOCTYPE {root} SYSTEM "core.dtd"><{root} xml:lang="en"><text><body>{body}</body></text></{root}>'
    )
    found = read(tmp_path, content, "a.tbx", source="en", target="de")
    assert found.digest == Glossary({"auto": "Auto", "car": "Auto"}).digest
    assert matches(read(tmp_path, content, "a.tbx", source="fr", target="en"), "chien") == [("chien", "dog")]


def test_the_second_of_two_glossaries_wins():
    first = Glossary({"cat": "Katze", "dog": "Hund"})
    both = first.merged(Glossary({"cat": "Kater"}))
    assert matches(both, "cat dog") == [("cat", "Kater"), ("dog", "Hund")]
    assert first.digest != both.digest == Glossary({"dog": "Hund", "cat": "Kater"}).digest


def test_the_region_that_was_asked_for_chooses_the_glossary_s_column(firefox_en_pt, tmp_path):
    (tmp_path / "terms.csv").write_text("en,pt-PT,pt-BR\ntrain,comboio,trem\n")
    for target, term in (("pt-PT", "comboio"), ("pt-BR", "trem")):
        translator = Translator(firefox_en_pt, target=target)
        assert term in translator.translate("The train is late.", glossary=tmp_path / "terms.csv")


@pytest.mark.parametrize(
    ("language", "terms"),
    [
        (
            "pt",
            """requisição/requisições mão/mãos pão/pães item/itens painel/painéis nível/níveis canal/canais
            farol/faróis perfil/perfis réptil/répteis valor/valores luz/luzes mês/meses Conta/Contas
            disco_rígido/discos_rígidos ordem_de_compra/ordens_de_compra conta_Google/contas_Google
            executar/ vírus/ palavra-chave/ PDF/""",
        ),
        ("es", "petición/peticiones red/redes luz/luces disco_duro/discos_duros imagen/ ejecutar/"),
        ("fr", "réseau/réseaux canal/canaux prix/prix fichier/fichiers mot_de_passe/mots_de_passe travail/"),
        ("en", "policy/policies key/keys box/boxes pull_request/pull_requests child/ power_of_attorney/"),
        ("de", "Anfrage/"),
    ],
)
def test_a_terms_plural_is_right_or_is_not_given(language, terms):
    expected = dict(pair.replace("_", " ").split("/") for pair in terms.split())
    assert {term: plural_of(term, language) or "" for term in expected} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("All requests are logged.", "as requisições"),
        ("Send requests", "Enviar requisições"),
        ("The request failed.", "A requisição falhou"),
        ("Two pull requests are open.", "Duas solicitações de pull "),
        ("Your dashboards are shared with all users.", "painéis .* utilizadores"),
        ("The places are closed.", r"\blugar(es)?\b"),
        ("New workspace", "^Novo workspace$"),
        ("Switch workspace", r"^(?!Switch)\w+ (de |o )?workspace$"),
        ("Delete workspaces", r"^(?!Delete)\w+ (os )?workspaces$"),
    ],
)
def test_no_ending_is_made_up_and_the_rest_is_translated(firefox_en_pt, text, expected):
    terms = {
        "request": "requisição", "pull request": "solicitação de pull", "dashboard": "painel",
        "user": "utilizador", "place": "lugar", "workspace": "workspace",
    }  # fmt: skip
    assert re.search(expected, Translator(firefox_en_pt).translate(text, glossary=terms))
