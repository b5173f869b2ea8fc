import bz2
import codecs
import gzip
import lzma
import random
import subprocess
import sys
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.errors import DragomanError, DragomanWarning
from dragoman.files.encodings import Decoder, decode, read_text
from dragoman.files.lines import decode_lines

TEXT = "First line.\r\n„Größe“ für 5 €\nlast"
UNICODE = [
    (codec, marks)
    for codec in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    for marks in (0, 1, 2)
    if marks or "32" not in codec
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", [TEXT, "Привет, как твои дела", "一个句子。\n另一个。\n", "यह एक घर है\n", "a", "I 🙂 it"]
)
@pytest.mark.parametrize(("codec", "marks"), UNICODE)
def test_unicode_files_are_read_without_a_word(codec, marks, text):
    assert decode(("\ufeff" * marks + text).encode(codec), "file") == (text, marks > 0)


@pytest.mark.parametrize(
    ("text", "line"),
    [(TEXT + "\ngroß“\n", 2), ("Un petit café", 1), ("BMW für Sie", 1), ("a\rb\rIt costs 5 €", 3)],
)
def test_a_code_page_warns_once(text, line):
    with pytest.warns(DragomanWarning, match=f"file, line {line} is not UTF-8") as caught:
        assert decode(text.encode("cp1252"), "file").text == text
    assert len(caught) == 1


SENTENCES = [
    ("Иван Петров", "cp1251", "Windows-1251"),
    ("Dvořák napsal devět symfonií.", "cp1250", "Windows-1250"),
    ("Größe und Maße für die Tür", "cp1252", "Windows-1252"),
    ("Το σπίτι είναι όμορφο.", "cp1253", "Windows-1253"),
    ("Bu ev çok güzel, ama şehrin dışında ve biraz pahalı olduğu için almadık.", "cp1254", "Windows-1254"),
    ("הבית הזה יפה מאוד.", "cp1255", "Windows-1255"),
    ("هذا البيت جميل جدا.", "cp1256", "Windows-1256"),
    ("Šis namas labai gražus, ačiū už žinią.", "cp1257", "Windows-1257"),
    ("この家はとても美しいです。", "cp932", "Windows-932"),
    ("이 집은 매우 아름답습니다.", "cp949", "Windows-949"),
    ("这座房子非常漂亮。", "gb18030", "GB18030"),
    ("這座房子非常漂亮，我們都很喜歡。", "big5", "BIG5"),
]


@pytest.mark.parametrize("ascii_lines", [0, 20_000])
@pytest.mark.parametrize(("sentence", "codec", "shown"), SENTENCES)
def test_each_code_page_is_read_and_named(sentence, codec, shown, ascii_lines):
    text = "This line is plain English.\n" * ascii_lines + sentence + "\n"
    with pytest.warns(DragomanWarning, match=f"line {ascii_lines + 1} is not UTF-8.* read as {shown}"):
        assert decode(text.encode(codec), "file").text == text


@pytest.mark.parametrize(
    "text", ["code,name,price\nA1,Wooden chair,£40\nA2,Red table,£55\n", "Você está aí?\nAté já.", "café"]
)
def test_windows_1252_wins_a_near_tie(text):
    with pytest.warns(DragomanWarning, match="Windows-1252"):
        assert decode(text.encode("cp1252"), "file").text == text


def test_one_name_can_be_enough():
    with pytest.warns(DragomanWarning, match="Windows-1250"):
        assert decode("Dvořák".encode("cp1250"), "file").text == "Dvořák"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sentence", [sentence for sentence, _, _ in SENTENCES])
def test_utf_8_with_a_stray_byte_is_an_error_in_any_language(sentence):
    with pytest.raises(DragomanError, match="line 2: the byte 0xE9 is not valid UTF-8"):
        decode(sentence.encode() + b"\ncaf\xe9\n", "file")


@pytest.mark.filterwarnings("ignore::dragoman.errors.DragomanWarning")
@pytest.mark.parametrize("codec", ["utf-8", "cp1251", "utf-16-be"])
def test_a_pipe_is_not_read_past_the_line_that_it_waits_to_have_answered(codec):
    def pipe():
        yield from ("Hello there.\n".encode(codec), "Иван Петров\n".encode(codec))
        pytest.fail("It would wait here.")

    lines = decode_lines(pipe(), "pipe")
    assert [next(lines), next(lines)] == ["Hello there.", "Иван Петров"]


@pytest.mark.filterwarnings("ignore:file, line 100001 is not UTF-8")
@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(codec):
    text = "plain\n" * 100_000 + "Größe\n"
    assert decode(text.encode(codec), "file").text == text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", ["BMW ist schön\n", "OTTO\n", "\x1b[1mHi\x1b[0m\n", "Hi\x1a", "a\x01b ü", "caf\ufffd"]
)
def test_text_that_resembles_a_binary_file_is_text(text):
    assert decode(text.encode(), "file").text == text


@pytest.mark.parametrize("line", ["Hello.\n", "Größe\n"])
def test_ascii_and_utf_8_do_not_load_chardet(line):
    code = "from dragoman.files.lines import *; import sys; list(read_lines(None)); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], input=line, encoding="utf-8").split()
    assert "dragoman.files.encodings" in loaded and "chardet" not in loaded


@pytest.mark.filterwarnings("error")
def test_a_mark_beats_the_choice_which_beats_the_declaration():
    assert decode("Łódź".encode("utf-8-sig"), "file", "cp1250").text == "Łódź"
    assert decode("Łódź".encode("cp1250"), "file", "cp1250", "latin-1").text == "Łódź"
    assert decode("Łódź".encode("cp1250"), "file", None, "windows-1250").text == "Łódź"
    assert decode("Łódź".encode("utf-16"), "file", None, "windows-1250").text == "Łódź"
    for stale in ("utf-16", "us-ascii", "CHARSET"):
        assert decode("Łódź".encode(), "file", None, stale).text == "Łódź"


@pytest.mark.filterwarnings("ignore::dragoman.errors.DragomanWarning")
@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("ü\nok\n".encode() + b"b\xe4d\n", None, "line 3: the byte 0xE4 is not valid UTF-8"),
        ("ok\nü".encode("utf-8-sig") + b"\xff\n", None, "line 2: the byte 0xFF"),
        ("ü\rok\r".encode() + b"\xc3", None, "line 3: the byte 0xC3"),
        (b"\xe4\n\x81\n", "cp1252", "line 2: the byte 0x81"),
        (b"\x1b[1mf\xfcr\x1b[0m\n", None, "line 1: the byte 0xFC is not valid UTF-8"),
        (b"ok\n\xe4\n", "utf-8", "line 2: the byte 0xE4"),
        ("a\nb\nc".encode("utf-16")[:-1], None, "line 3"),
        (b"ok\nHello\0\0\0world\n", None, "binary"),
        (gzip.compress(b"text", mtime=0), "latin-1", "gzip"),
        (b"%PDF-1.7\n", None, "pdf"),
        (b"\x7fELF\x02\x01\x01" + bytes(50), None, "binary"),
        (bytes(range(256)) * 4, None, "binary"),
    ],
)
def test_faults_are_errors_with_file_and_line(data, encoding, message):
    with pytest.raises(DragomanError, match=f"^data.txt.*{message}"):
        decode(data, "data.txt", encoding)


@pytest.mark.filterwarnings("ignore::dragoman.errors.DragomanWarning")
def test_random_bytes_are_called_binary():
    for seed in range(50):
        with pytest.raises(DragomanError, match="binary"):
            decode(random.Random(seed).randbytes(3000), "file")


@pytest.mark.parametrize("archive", [gzip, bz2, lzma])
def test_a_small_archive_is_not_utf_16(archive):
    for size in range(5, 100, 5):
        with pytest.raises(DragomanError, match="binary"):
            decode(archive.compress((TEXT * 3)[:size].encode()), "file")


@pytest.mark.parametrize("text", ["Hello there, and\0\nhello again.\n", "für\0 dich und\0 mich\n"])
def test_a_stray_nul_makes_a_file_neither_binary_nor_utf_16(text):
    assert decode(text.encode(), "file").text == text


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "a\0"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(DragomanError, match="Unknown encoding"):
        decode(b"", "file", name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DragomanError, match=r"Cannot read .*absent"):
        read_text(tmp_path / "absent")


def outcome(chunks):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return "".join(Decoder("file").decode(chunks))
        except DragomanError as error:
            return str(error)


@given(
    st.sampled_from([b"", b"ok\n" + "ü\n".encode()]),
    st.lists(st.sampled_from([b"a", b"\n", b"\xdf\x93", "ü".encode(), codecs.BOM_UTF8])),
    st.integers(1, 5),
)
def test_how_utf_8_arrives_changes_nothing(head, parts, size):
    data = head + b"".join(parts) + (b"\xe4\n" if head and "ü".encode() in parts else b"")
    assert outcome(data[i : i + size] for i in range(0, len(data), size)) == outcome([data])


@pytest.mark.filterwarnings("ignore::dragoman.errors.DragomanWarning")
@pytest.mark.parametrize("word", ["naïve", "é", "più", "café"])
def test_a_request_is_never_guessed_to_be_in_another_code_page(word):
    from dragoman.server.admission import _text

    assert _text(word.encode("cp1252")) == word
