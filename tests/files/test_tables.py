import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.errors import DragomanError
from dragoman.files.tables import read_pair_table

PAIRS = [("Yes, sir.", "Ja, Herr."), ('Say "no"; go.', "Sag „nein“; geh."), ("it", "es"), ("Cat", "Katze")]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def read(text, *arguments):
    return [(pair.source, pair.target) for pair in read_pair_table(text.split("\n"), "t", *arguments).pairs]


@pytest.mark.parametrize("languages", [("en", "de"), (None, None)])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "rows",
    [
        PAIRS,
        [("en", "de"), *PAIRS],
        [(" English (UK) ", "DE-de"), *PAIRS],
        [("Source text", "Translation"), *PAIRS],
        [("target", "src"), *((b, a) for a, b in PAIRS)],
        [("id", "en", "Remarks", "de"), *((1, a, "", b) for a, b in PAIRS)],
        [("Our terms", ""), (), ("en", "de"), *PAIRS[:2], ("", ""), ("en", "de"), *PAIRS[2:]],
        [("Exported", "2024-12-02"), ("en", "de"), *PAIRS],
        [(a, b, "EN", "DE") for a, b in PAIRS],
        [("", a, b, "") for a, b in PAIRS],
    ],
)
def test_tables_as_spreadsheets_save_them(rows, delimiter, languages):
    assert read(saved(rows, delimiter=delimiter), languages) == PAIRS
    assert read(saved(rows, delimiter=delimiter, quoting=csv.QUOTE_ALL), languages) == PAIRS


def test_a_separator_line_a_fence_and_spaces_after_commas():
    assert read("sep=;\n" + saved(PAIRS, delimiter=";")) == PAIRS
    assert read(f"```csv\n{saved(PAIRS)}```") == PAIRS
    assert read('en, de\n"Yes, sir.", "Ja, Herr."') == PAIRS[:1]


def test_quotation_marks_in_pasted_files_are_text():
    pairs = [('"Open', '"Auf'), ('and shut."', 'und zu."'), ('"Hi," he said.', '"Hallo"'), ('"A"', '"B"')]
    for chosen in (pairs, pairs[:2], [pairs[3], ("C", "D")]):
        assert read("\n".join(map("\t".join, chosen))) == chosen


@given(
    st.lists(st.tuples(*[st.text('ab ,;"\nü').map(lambda text: f"x{text}y")] * 2), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes_reads_back(pairs, delimiter):
    assert read(saved([("en", "de"), *pairs], delimiter=delimiter)) == pairs


def test_columns_are_chosen_by_language_heading_or_number():
    text = "de,fr,pt-PT,pt-BR,en\neins,un,um (PT),um (BR),one"
    assert read(text, ("en", "fra")) == [("one", "un")]
    assert read(text, ("de", "pt-BR")) == [("eins", "um (BR)")]
    assert read(text, (None, None), ("FR", "de")) == [("un", "eins")]
    assert read(text, (None, None), ("5", "1")) == [("one", "eins")]
    assert read("one\teins\tCC-BY", (None, None), ("1", "2")) == [("one", "eins")]
    assert read_pair_table(["German,English", "a,b"], "t").languages == ("de", "en")


def test_rows_carry_their_line_and_say_when_they_are_ragged():
    pairs = read_pair_table(["a,b", '"two', 'lines",c', "d,e,f", "g", "h,i"], "t").pairs
    assert list(pairs) == [
        (1, "a", "b", False), (2, "two\nlines", "c", False), (4, "d", "e", True), (5, "g", "", False),
        (6, "h", "i", False),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("Just one.\nColumn here.", (), "only one column"),
        ("A man, a plan.\nNo comma.\nNone.\nYes, one.\nNone again.", (), "only one column"),
        ("a,b,c\nd,e,f", (), "3 columns and no header"),
        ("en,fr,de\na,b,c", (), "line 1.*does not settle"),
        ("en,fr\na,b", (("en", "de"),), "line 1.*does not settle"),
        ("a,b", ((None, None), ("x", "y")), "no columns named 'x', 'y'"),
        ("a,b", ((None, None), ("1", "3")), "columns 1 to 2"),
        ("a,b", ((None, None), ("1",)), "two different columns"),
        ('a,b\n"open,c\nd,e', (), "line 2: a quoted cell"),
    ],
)
def test_doubt_is_an_error(text, arguments, message):
    with pytest.raises(DragomanError, match=message):
        read(text, *arguments)
