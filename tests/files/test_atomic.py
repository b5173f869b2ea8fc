"""Scratch files: their names, and how those of a killed process are cleared."""

import pytest

from dragoman.files import atomic


@pytest.mark.parametrize("name", ["a" * 255, "訳" * 85, "a[1].txt"])
def test_any_name_can_be_written_and_only_its_own_scratch_is_cleared(name, tmp_path):
    path, other = tmp_path / name, atomic.scratch_beside(tmp_path / "a1.txt")
    for scratch in (atomic.scratch_beside(path), other):
        scratch.write_bytes(b"half")
    atomic.write_bytes(path, b"whole")
    atomic.remove_partials(path)
    assert set(tmp_path.iterdir()) == {path, other}
    (tmp_path / ".notes.partial").write_bytes(b"a user's")
    atomic.remove_partials_in(tmp_path)
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {
        name: b"whole",
        ".notes.partial": b"a user's",
    }
