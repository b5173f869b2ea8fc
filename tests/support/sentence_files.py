"""Lists the package's files in which a function runs while one sentence is translated.

    python tests/support/sentence_files.py

The model must have been used before. What runs only because a module is being imported does not count.
"""

import sys
import threading
from pathlib import Path

import dragoman

COMMAND = ["translate", "--model", "firefox:en-pt", "Hi {name}, the house is wonderful."]
PACKAGE = f"{Path(dragoman.__file__).parent}/"


def is_importing(frame):
    while frame and not (frame.f_code.co_name == "<module>" and frame.f_code.co_filename.startswith(PACKAGE)):
        frame = frame.f_back
    return frame is not None


def files_that_run():
    files = set()

    def note(frame, event, _):
        name = frame.f_code.co_filename
        if event == "call" and name.startswith(PACKAGE) and name not in files and not is_importing(frame):
            files.add(name)

    from dragoman.cli.main import main

    threading.setprofile(note)
    sys.setprofile(note)
    status = main(COMMAND)
    sys.setprofile(None)
    assert status == 0
    return sorted(name.removeprefix(PACKAGE) for name in files)


if __name__ == "__main__":
    found = files_that_run()
    print(*found, f"{len(found)} files", sep="\n")
