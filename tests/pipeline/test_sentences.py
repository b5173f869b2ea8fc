import pytest

from dragoman.pipeline.sentences import divide, find_sentences, mask_spans
from dragoman.text.spans import find_spans


def sentences(line, language="en"):
    return [line[a:b] for a, b in find_sentences(line, find_spans(line), language) if a < b]


@pytest.mark.parametrize(
    "expected",
    [
        ["It rains.", "Tom has 3 cats.", "We left at 9.", "Anna stayed."],
        ["Mr. Smith paid $3.50, e.g. for tea.", "J. K. Rowling did not."],
        ['He said: "It rains.', 'We stay."', '"Why?" she asked.', "“No.”", "It's late."],
        ["She said 'Go.'", "So we went."],
        ['"Then what?" - asks Tom.'],
        ["A ring - a big one! - is needed."],
        ["Run `a. B` now.", "See https://a.example/x.Y?z=1.", "{name} left."],
        ["it rains.", "we stay."],
        ["Open notes.TXT or file.txt now."],
        ["Wait... what?", "Really?!", "Yes."],
    ],
)
def test_sentences_are_found(expected):
    assert sentences(" ".join(expected)) == expected


def test_the_language_decides_what_is_an_abbreviation():
    assert sentences("Am 3. Mai kam z. B. Herr Dr. Lang. Er blieb.", "de") == [
        "Am 3. Mai kam z. B. Herr Dr. Lang.", "Er blieb.",
    ]  # fmt: skip
    assert sentences("下雨了。我们留下！", "zh") == ["下雨了。", "我们留下！"]
    assert sentences("One. Two.", "legalese") == ["One.", "Two."]


def test_bullets_ornaments_and_footnotes_are_left_between_sentences():
    line = "- 🎉 We won! 🙂 So it is.\ufffc Yes\tno\u2028> 2) maybe"
    assert sentences(line) == ["We won!", "So it is.", "Yes", "no", "maybe"]


@pytest.mark.parametrize(
    "halves",
    [
        ("one two, three four five;", "six, seven eight nine ten eleven"),
        ("we came, saw,", "and, as ever, won"),
        ("aaa bbb", "ccc ddd"),
        ("a `b, c, d, e, f, g`", "h i j k"),
    ],
)
def test_a_long_sentence_is_divided_at_its_strongest_pause(halves):
    text = " ".join(halves)
    assert tuple(text[a:b] for a, b in divide(mask_spans(text, find_spans(text)), (0, len(text)))) == halves


def test_a_word_is_divided_between_letters_and_a_span_never():
    assert divide("q\u0301" * 3, (0, 6)) == ((0, 2), (2, 6))
    assert divide(mask_spans("{a b c}", find_spans("{a b c}")), (0, 7)) is None
