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
    [(TEXT + "\ngroß“\n", 2), ("café", 1), ("é\n", 1), ("BMW für Sie", 1), ("a\rb\r5 €\x1a", 3)],
)
def test_windows_1252_warns_once(text, line):
    with pytest.warns(DragomanWarning, match=f"file, line {line} is not UTF-8") as caught:
        assert decode(text.encode("cp1252"), "file").text == text
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore:file, line 100001 is not UTF-8")
@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(codec):
    text = "plain\n" * 100_000 + "Größe\n"
    assert decode(text.encode(codec), "file").text == text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["BMW ist schön\n", "OTTO\n", "\x1b[1mHi\x1b[0m\n", "Hi\x1a", "a\x01b ü"])
def test_text_that_resembles_a_binary_file_is_text(text):
    assert decode(text.encode(), "file").text == text


def test_ascii_does_not_load_chardet():
    code = "from dragoman.files.lines import *; import sys; list(read_lines(None)); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], input="Hello.\n", text=True).split()
    assert "dragoman.files.encodings" in loaded and "chardet" not in loaded


@pytest.mark.filterwarnings("error")
def test_a_mark_beats_the_choice_which_beats_the_declaration():
    assert decode("Łódź".encode("utf-8-sig"), "file", "cp1250").text == "Łódź"
    assert decode("Łódź".encode("cp1250"), "file", "cp1250", "latin-1").text == "Łódź"
    assert decode("Łódź".encode("cp1250"), "file", None, "windows-1250").text == "Łódź"
    assert decode("Łódź".encode("utf-16-be"), "file", None, "windows-1250").text == "Łódź"
    for stale in ("utf-16", "us-ascii", "CHARSET"):
        assert decode("Łódź".encode(), "file", None, stale).text == "Łódź"


@pytest.mark.filterwarnings("ignore::dragoman.errors.DragomanWarning")
@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("ü\nok\n".encode() + b"b\xe4d\n", None, "line 3: the byte 0xE4 is not valid UTF-8"),
        ("ok\nü".encode("utf-8-sig") + b"\xff\n", None, "line 2: the byte 0xFF"),
        ("ü\rok\r".encode() + b"\xc3", None, "line 3: the byte 0xC3"),
        (b"\xe4\n\x81\n", None, "line 2: the byte 0x81"),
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


@pytest.mark.parametrize("text", ["Hell\0\n", "Hello\0\nagain\n", "für\0 dich und\0 mich\n"])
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
    st.lists(st.sampled_from([b"a", b"\n", b"\xe4", b"\x81", b"\xdf\x93", "ü".encode(), codecs.BOM_UTF8])),
    st.integers(1, 5),
)
def test_how_bytes_arrive_changes_nothing(parts, size):
    data = b"".join(parts)
    assert outcome(data[i : i + size] for i in range(0, len(data), size)) == outcome([data])
