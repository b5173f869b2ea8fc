import itertools
import os
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.errors import DragomanError
from dragoman.files import lines as module
from dragoman.files.lines import decode_lines, read_lines, split_lines, survey


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("One\u2028two.\nThree\rfour.\nFive\x85six.\n", ["One\u2028two.", "Three\rfour.", "Five\x85six."]),
        ("Three\rfour.\nOn\x0cand\x0bon.", ["Three\rfour.", "On\x0cand\x0bon."]),
        ("One.\r\n\r\nTwo.\r\r\n", ["One.", "", "Two."]),
        ("One.\r\rTwo.\r", ["One.", "", "Two."]),
        ("\n\n", ["", ""]),
        ("", []),
    ],
)
def test_what_a_line_is(tmp_path, codec, text, lines):
    (tmp_path / "file").write_bytes(text.encode(codec))
    assert list(read_lines(tmp_path / "file")) == lines
    found = survey(tmp_path / "file")
    assert (list(found.lines), found.total) == (lines, len(lines))
    assert found.ends_last_line == (not text.endswith("."))


@given(st.text("aü \r\n\u2028"), st.integers(1, 4))
def test_streams_and_strings_agree_and_lose_nothing(text, size):
    data, parts = text.encode(), split_lines(text)
    assert "".join(line + end for line, end in parts) == text
    chunks = (data[i : i + size] for i in range(0, len(data), size))
    assert list(decode_lines(chunks, "file")) == [line for line, _ in parts]


@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_memory_does_not_grow_with_the_stream(end):
    tracemalloc.start()
    count = sum(1 for _ in decode_lines(itertools.repeat(("ü" * 499).encode() + end, 10_000), "file"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 1_000_000) == (10_000, True)


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(module, "LONGEST_LINE", 1000)
    with pytest.raises(DragomanError, match="file, line 2 is longer"):
        list(decode_lines(itertools.chain([b"short\n"], itertools.repeat(b"a" * 65536)), "file"))


def test_lines_before_a_fault_are_delivered():
    lines = decode_lines(["ü\ngood\n".encode() + b"\xff\n"], "file")
    assert [next(lines), next(lines)] == ["ü", "good"]
    with pytest.raises(DragomanError, match="line 3"):
        next(lines)


@pytest.mark.parametrize(("codec", "blocking"), [("utf-8", True), ("utf-16-le", False)])
def test_a_line_from_an_open_pipe_comes_at_once(codec, blocking):
    echo = "from dragoman.files.lines import read_lines\nfor line in read_lines(None): print(ascii(line))"
    reading, writing = os.pipe()
    os.set_blocking(reading, blocking)
    command = [sys.executable, "-uc", echo]
    with subprocess.Popen(command, stdin=reading, stdout=subprocess.PIPE, text=True) as process:
        os.close(reading)
        with os.fdopen(writing, "wb", 0) as pipe:
            for line in ("", "a", "für"):
                pipe.write(f"{line}\n".encode(codec))
                assert process.stdout.readline() == f"{line!a}\n"


def test_a_folder_is_not_a_file(tmp_path):
    with pytest.raises(DragomanError, match="Cannot read"):
        list(read_lines(tmp_path))
