import random
import textwrap

import pytest
from support.resources import data_file
from support.segments import upper

from dragoman import Translator, translate_file
from dragoman.cli.main import main
from dragoman.documents.formats import parse
from dragoman.text.margins import as_one_line, find_margin, laid_over, paragraphs, with_wraps_joined

PARAGRAPH = (
    "We have read your letter with care, and we are sorry to say that we will not refund the money for "
    "the tickets that you bought from Mr. Smith in March. Please write to us again if you have questions."
)
VERSE = """Shall I compare thee to a summer's day?
Thou art more lovely and more temperate:
Rough winds do shake the darling buds of May,
And summer's lease hath all too short a date."""
FREE_VERSE = """the river keeps its own slow time
under the bridge where we once stood
and all the lamps
go out along the water one by one
until the night is whole."""
LOG = """error: cannot open the socket on the first interface of this host
warning: the second interface of this host has no address to use
error: giving up on the network after three attempts in a row."""
LIST = """two large bags of flour from the shop on the corner of the street
three small bottles of milk and one of cream from the farm nearby
a dozen eggs and some butter if there is any left at the market"""


def joined(lines):
    margin = find_margin(lines)
    return [as_one_line(each) for _, each in paragraphs(lines, margin)] if margin else lines


@pytest.mark.parametrize("width", [40, 60, 72, 100])
@pytest.mark.parametrize("indent", ["", "    ", "> "])
def test_wrapped_paragraphs_are_found_among_lines_that_stay(width, indent):
    wrapped = textwrap.wrap(PARAGRAPH, width, initial_indent=indent, subsequent_indent=indent)
    ending = ["", "- one thing", "- another", "", "Regards,", "Ann"]
    assert joined(["Dear Bob,", *wrapped, *ending]) == ["Dear Bob,", indent + PARAGRAPH, *ending]


@pytest.mark.parametrize("text", [VERSE, FREE_VERSE, LOG, LIST])
def test_verse_logs_and_lists_are_not_wrapped(text):
    assert find_margin(text.split("\n")) is None and with_wraps_joined(text).text == text


@pytest.mark.parametrize("name", ["flores/dev.en", "flores/dev.de", "multi30k/val.en"])
def test_a_sentence_a_line_is_not_wrapped(name):
    lines, generator = data_file(name).read_text("utf-8").splitlines(), random.Random(0)
    for count in (2, 3, 10, 100) * 10:
        start = generator.randrange(len(lines) - count)
        assert find_margin(lines[start : start + count]) is None
        assert not with_wraps_joined("\n".join(lines[start : start + count])).old


def test_a_long_address_and_a_notice_on_one_line_do_not_hide_a_margin():
    address = f"The full minutes are at https://example.com/{'minutes/' * 9}"
    sentence = PARAGRAPH.partition(" Please")[0]
    others = ["", address, "Regards,", "", "-- ", PARAGRAPH]
    assert joined([*textwrap.wrap(sentence, 65), *others]) == [sentence, *others]


@pytest.mark.parametrize(
    "text",
    [
        "We are sorry, but we are unable\nto refund your order, because the parcel was opened by\nyou.",
        "We regret that we are unable\nto refund it.",
        "I told them last week that\nMary and I will not be able to\ncome on Monday. Sorry",
    ],
)
def test_a_few_ragged_lines_are_enough_in_a_string(text):
    around = "Hello,\n{}\nBest regards\nAnn\n"
    assert with_wraps_joined(around.format(text)).text == around.format(text.replace("\n", " "))


@pytest.mark.slow
@pytest.mark.parametrize(("width", "joint"), [(24, "\n"), (45, "\r\n"), (70, " \n> ")])
def test_a_wrapped_string_is_translated_whole_and_its_details_hold(firefox_en_pt, width, joint):
    translator, text = Translator(firefox_en_pt), joint[2:] + joint.join(textwrap.wrap(PARAGRAPH, width))
    result, whole = translator.details(text, n_best=2), translator.details(PARAGRAPH, n_best=2)
    assert result.source == text and result.translation == translator.translate(text)
    assert result.translation.count(joint) == text.count(joint)
    assert result.translation.replace(joint, " ") == joint[2:] + whole.translation

    def linked(sentence):
        return [
            (sentence.source[slice(*link.source)], sentence.translation[slice(*link.translation)])
            for link in sentence.alignments
        ]

    for sentence, plain in zip(result.sentences, whole.sentences, strict=True):
        assert text.startswith(sentence.source, sentence.source_start)
        assert result.translation.startswith(sentence.translation, sentence.translation_start)
        assert linked(sentence) == linked(plain) != []
        assert [each.translation.count(joint) for each in sentence.alternatives] == [
            sentence.source.count(joint)
        ]


@pytest.mark.slow
def test_a_stream_and_unsplit_or_raw_text_stay_line_by_line(firefox_en_pt, capfd):
    translator, lines = Translator(firefox_en_pt), textwrap.wrap(PARAGRAPH, 60)
    text = "\n".join(lines)
    assert list(translator.stream([text])) == ["\n".join(translator.translate(lines))]
    for options in ({"raw": True}, {"split": False}):
        assert translator.translate(text, **options) == "\n".join(translator.translate(lines, **options))
    assert main(["translate", text, "--model", str(firefox_en_pt)]) == 0
    assert capfd.readouterr().out == translator.translate(text) + "\n"


def test_any_translation_keeps_its_words_and_the_number_of_lines():
    generator = random.Random(0)
    for _ in range(300):
        lines = ["> " + "x" * generator.randint(1, 60) for _ in range(generator.randint(2, 6))]
        words = ["y" * generator.randint(1, 12) for _ in range(generator.randint(1, 30))]
        laid = laid_over("> " + " ".join(words), lines)
        assert len(laid) == len(lines) and all(line.startswith(">") for line in laid)
        assert " ".join(line[1:] for line in laid).split() == words
        assert sum(line != ">" for line in laid) == min(len(words), len(lines))
    assert laid_over("今天天气很好，我们去公园。", ["a" * 40, "b" * 40]) == ["今天天气很好，", "我们去公园。"]


def test_an_upload_is_read_by_paragraphs():
    text = f"Dear Bob,\n\n{textwrap.fill(PARAGRAPH, 60)}\n"
    document = parse(text.encode(), "a.txt", unwraps=True)
    assert list(document.segments) == [("Dear Bob,",), (PARAGRAPH,)]
    assert document.render(map(upper, document.segments), None).decode() == text.upper()


@pytest.mark.slow
def test_a_wrapped_file_is_translated_whole_over_as_many_lines(firefox_en_pt, tmp_path):
    translator, lines = Translator(firefox_en_pt), textwrap.wrap(PARAGRAPH, 78)
    for name in ("a.txt", "a.en"):
        (tmp_path / name).write_bytes("\r\n".join(lines).encode())

    def command(name, *options):
        files = ["-i", str(tmp_path / name), "-o", str(tmp_path / "b.txt")]
        assert main(["translate", *files, "--model", str(firefox_en_pt), *options]) == 0
        return (tmp_path / "b.txt").read_bytes().decode().split("\r\n")

    whole = command("a.txt")
    assert len(whole) == len(lines) and " ".join(whole) == translator.translate(PARAGRAPH)
    assert command("a.txt", "--no-unwrap") == command("a.en") == translator.translate(lines) != whole
    translate_file(translator, tmp_path / "a.txt", tmp_path / "c.txt")
    assert (tmp_path / "c.txt").read_text("utf-8").split("\n") == whole
