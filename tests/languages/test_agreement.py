"""The words around a noun take its gender, and no others change."""

import pytest

from dragoman.languages.agreement import FEMININE, MASCULINE, agreeing, gender_of
from dragoman.text.offsets import OffsetMap


@pytest.mark.parametrize(
    ("terms", "gender"),
    [
        ("ficha,sessão,solicitação de compra,imagem,cidade,rede,foto", FEMININE),
        ("chamado,mural,problema,mapa,alerta,coração,marcador,disco rígido", MASCULINE),
        ("cliente,dentista,botão,guarda-chuva,Zorba,abrir,sendo", None),
    ],
)
def test_an_ending_tells_a_gender_or_nothing(terms, gender):
    assert {gender_of(term, "pt") for term in terms.split(",")} == {gender}
    assert {gender_of(term, "de") for term in terms.split(",")} == {None}


@pytest.mark.parametrize(
    ("text", "noun", "expected"),
    [
        ("O velho ficha não foi excluído.", "ficha", "A velha ficha não foi excluída."),
        ("Todos os 3 fichas vazios", "fichas", "Todas as 3 fichas vazias"),
        ("O nome do ficha foi alterado.", "ficha", "O nome da ficha foi alterado."),
        ("Os murais e os fichas foram salvos.", "fichas", "Os murais e as fichas foram salvos."),
        ("Abra o ficha primeiro.", "ficha", "Abra a ficha primeiro."),
        ("A mural valida a senha.", "mural", "O mural valida a senha."),
        ("Leva a uma mural.", "mural", "Leva a um mural."),
        ("Leva a murais.", "murais", "Leva a murais."),
        ("Deixe o nome de ficha vazio.", "ficha", "Deixe o nome de ficha vazio."),
    ],
)
def test_only_what_agrees_with_the_noun_changes(text, noun, expected):
    place, gender = (text.index(noun), text.index(noun) + len(noun)), int(noun.startswith("ficha"))
    edits = agreeing(text, place, gender, "pt", plural=noun.endswith("s"), preposition=False)
    assert OffsetMap(text, edits).text == expected


def test_a_preposition_is_no_article():
    assert not agreeing("De mural a mural", (11, 16), MASCULINE, "pt", plural=False, preposition=True)
