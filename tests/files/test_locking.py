"""The other holder is a bare `flock`, which is what every release takes."""

import fcntl
import os

import pytest

from dragoman.errors import DragomanError
from dragoman.files.locking import locked, locked_folder


def is_held(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def test_a_second_holder_is_refused_until_the_first_has_failed(tmp_path):
    path = tmp_path / "new" / ".lock"
    with pytest.raises(DragomanError, match="Busy"), locked(path):
        assert is_held(path)
        with locked(path, "Busy."):
            pass
    with locked(path, "Busy."):
        assert is_held(path)


def test_a_folder_is_waited_for_and_gains_no_file(tmp_path):
    other = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(other, fcntl.LOCK_EX)
    with locked_folder(tmp_path, before_waiting=lambda: os.close(other)):
        assert is_held(tmp_path)
    assert not is_held(tmp_path)
    assert list(tmp_path.iterdir()) == []
