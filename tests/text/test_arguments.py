"""A person's translation may do with a placeholder all that its program allows, and no more."""

import itertools

import pytest

from dragoman.text.arguments import broken_forms
from dragoman.text.forms import Form


def fault(source, translation, *flags):
    return broken_forms([Form("", source, translation, flags)])


@pytest.mark.parametrize(
    ("source", "translation", "named"),
    [
        ("%1$s has %2$d", "%1$d de %2$s", "lacks %1$s and %2$d, and has %1$d and %2$s"),
        ("%s has %d", "%d de %s", "lacks %1$s and %2$d, and has %1$d and %2$s"),
        ("%@ has %lld", "%lld de %@", "lacks %1$@ and %2$d"),
        ("%s at %x", "%x em %s", "lacks %1$s"),
        ("%s of %s", "de %s", "lacks %s"),
        ("Hi %(name)s", "Oi %(name)", "lacks %(name)s"),
        ("Hi {{name}}", "Oi {name}", "lacks {{name}}, and has {name}"),
        ("Hi {name}", "Oi {{name}}", "lacks {name}"),
        ("Hi {{name}}", "Oi {{name}", "brace"),
        ("Hi %{name}", "Oi {name}", "lacks %{name}"),
        ("Hi %{name}", "Oi % {name}", "lacks %{name}"),
        ("Hi ${name}", "Oi {name}", "lacks ${name}"),
        ("{} of {}", "de {}", "lacks {}"),
        ("The <link>terms</link>", "Os <ligacao>termos</ligacao>", "lacks <link>, and has <ligacao>"),
        ("The <link>terms</link>", "Os <ligacao>termos</link>", "<link>"),
        ("The <0>terms</0>", "Os termos", "lacks <0>"),
        ("The <b>terms</b>", "Os <b>termos<b>", "partner"),
        ("The :attribute field", "O campo :atributo", "lacks :attribute"),
        ("At least :min", "Pelo menos :minimo", "lacks :min"),
        ("Sent by $1", "Enviado por", "lacks $1"),
        ("Hi $name", "Oi $nome", "lacks $name"),
        ("Hi %name%", "Oi %nome%", "lacks %name%"),
        ("Hi $USER$", "Oi", "lacks $USER$"),
        (
            "{n, plural, one {# file} other {# files}}",
            "{n, plural, one {# doc} other {docs}}",
            "lacks # for {n}",
        ),
        ("{n, plural, other {{n} files}}", "{n, plural, other {docs}}", "lacks # for {n}"),
        ("%1 of %2", "%1 de %3", "lacks %2, and has %3"),
    ],
)
def test_a_broken_placeholder_is_named(source, translation, named):
    assert named in fault(source, translation)


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("%s has %d", "%2$d de %1$s"),
        ("Hi %s", "%1$s, oi %1$s"),
        ("Hi {{name}}", "{{ name }}, oi {{- name}}"),
        ("{} of {}", "{1} de {0}"),
        ("The <b>terms</b>", "Os termos"),
        ("The terms", "Os <i>termos</i><br/>"),
        ("<none>", "<nenhum>"),
        ('<xliff:g id="n">%d</xliff:g> left', "Faltam %d"),
        ("The :attribute field", ":Attribute欄"),
        ("{n}% done", "%{n} bitti"),
        ("Pay ${price} for order #{id}", "Pague {price} $ pelo pedido n.º {id}"),
        ("Only $1 a month, or $9", "Só 1 dólar por mês, ou 9"),
        ("$1 sent $2 files", "$1 {{GENDER:$1|enviou}} $2 {{PLURAL:$2|ficheiro|ficheiros}}"),
        ("SCHEMA[:PATH]", "ESQUEMA[:CAMINHO]"),
        ("{n, plural, one {# file} other {# files}}", "{n, plural, one {um doc} other {{n} docs}}"),
        ("{n, plural, one {# file} other {# files}}", "{n} {n, plural, one {doc} other {docs}}"),
        ("{n, plural, one {file} other {files}}", "{n, plural, other {# docs}}"),
        ("{n, plural, other {Orders #{id}}}", "{n, plural, other {Pedidos n.º {id}}}"),
        ("Expected '{'", "Falta «{»"),
        ("%b %d, %Y", "%d/%m/%Y"),
        ("Water from {0}", "Copo d'água de {0}"),
    ],
)
def test_what_a_program_allows_passes(source, translation):
    assert fault(source, translation) is None


def test_unnumbered_fields_pass_only_in_their_order():
    for fields in itertools.chain(*(itertools.product(["%s", "%d"], repeat=n) for n in range(4))):
        translation = " ".join(["de", *fields])
        is_same = fields == ("%s", "%d")
        assert (fault("%s has %d", translation) is None) == is_same


def test_java_needs_an_apostrophe_doubled():
    assert "apostrophe" in fault("Water from {0}", "Copo d'água de {0}", "java-format")
    assert "apostrophe" in fault("Open {0}", "Abrir '{0}'", "java-format")
    assert fault("Water from {0}", "Copo d''água de {0}", "java-format") is None


@pytest.mark.parametrize("number", ["%n", "%d", "%s", "%(count)s", "{{count}}", "%{count}", ":count", "%1$d"])
def test_some_form_of_a_plural_has_to_show_its_number(number):
    def plural(*texts, one=f"{number} layer"):
        return broken_forms([Form("0", one, texts[0], ()), Form("1", f"{number} layers", texts[1], ())])

    assert plural("Uma camada", f"{number} camadas") is None
    assert plural(f"{number} camada", f"{number} camadas", one="One layer") is None
    assert f"lacks {number}" in plural("Camada", "Camadas")
    assert broken_forms([Form("one", f"{number} layer", "Uma camada", ())]) is None
    assert broken_forms([Form("other", f"{number} layers", "Camadas", ())])


def test_a_singular_keeps_its_other_placeholders():
    assert broken_forms([Form("one", "One file in %s", "%d ficheiro em %s", ())]) is None
    assert broken_forms([Form("one", "%1$d file in %2$s", "Um ficheiro em %2$s", ())]) is None
    assert "lacks %s" in broken_forms([Form("one", "One file in %s", "Um ficheiro", ())])
