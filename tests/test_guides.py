"""Runs the examples of the manual's `PAGES` as a reader would, each page in a folder of its own.

Every `sh`, `console` and `python` block runs, in order. In a `console` block, a command must print what the
page shows below it, if it shows anything, and `…` stands for any text. `pip` and `make` are not run, and
tests/test_docs.py checks what they name. A comment on the line before a block changes its treatment:

    <!-- test: save NAME -->           the block is the content of a file
    <!-- test: add --steps 2 -->       its commands get these arguments too, to keep them short
    <!-- test: skip, since REASON -->  it cannot run here, so only its flags are checked
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import manual, servers
from support.resources import data_file
from support.samples import SAMPLES

pytestmark = pytest.mark.slow

PAGES = [
    *(manual.ROOT / name for name in ("README.md", "docs/index.md", "docs/install.md")),
    *sorted(manual.ROOT.glob("docs/guides/*.md")),
    *(manual.ROOT / "docs" / name for name in ("reference/python.md", "text-handling.md", "paper.md")),
]
DOCUMENTED_SERVER = "http://127.0.0.1:5000"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def lay_out(folder, blocks):
    """What the guides take for granted: a checkout, some documents and some parallel text."""
    for name in ("examples", "recipes"):
        (folder / name).symlink_to(manual.ROOT / name)
    for name, kind in (("report.docx", "docx"), ("pt.po", "po"), ("docs/index.md", "markdown")):
        write(folder / name, SAMPLES[kind].write(["Read the *new* manual."]))
    write(folder / "paper.pdf", SAMPLES["pdf"].write(["Read the *new* manual."]))
    if any("talk.mkv" in block.text for block in blocks):
        (folder / "talk.mkv").symlink_to(data_file("speech/video/late-audio.mkv"))
    for language in ("en", "pt"):
        lines = data_file(f"flores/dev.{language}").read_bytes().splitlines(keepends=True)
        for name, part in (("corpus", lines[:40]), ("valid", lines[40:43]), ("test", lines[43:53])):
            write(folder / f"{name}.{language}", b"".join(part))
    # A page may open with a command whose files it shows further down.
    for block in reversed(blocks):
        if block.marker == "save" and block.argument in blocks[0].text:
            write(folder / block.argument, block.text.encode())


class Reader:
    """Someone who types a page's examples."""

    def __init__(self, folder, running):
        self.folder, self.running, self.server = folder, running, None
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {**os.environ, "PATH": path, "PYTHONUNBUFFERED": "1", "no_proxy": "127.0.0.1"}

    def follow(self, block):
        assert block.marker in ("", "save", "add", "skip")
        if block.marker == "skip":
            return
        if block.marker == "save":
            write(self.folder / block.argument, block.text.encode())
        elif block.language == "python":
            self.type(manual.Command(f"python -c {shlex.quote(block.text)}", ""))
        for command in block.commands:
            if command.line.startswith("dragoman serve"):
                (arguments,) = manual.arguments_of("dragoman", command.line)
                *_, self.server = self.running.enter_context(servers.command(*arguments[1:]))
            elif not command.line.startswith(("pip ", "make ")):
                self.type(manual.Command(f"{command.line} {block.argument}", command.output))

    def type(self, command):
        line = command.line
        if DOCUMENTED_SERVER in line:
            line = line.replace(DOCUMENTED_SERVER, self.server.url)
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        transcript = f"$ {line}\n{done.stdout}"
        assert done.returncode == (1 if "error: " in command.output else 0), transcript
        assert not command.output or shows(command.output, done.stdout), transcript


def shows(shown, printed):
    pattern = ".*".join(map(re.escape, shown.rstrip().split("…")))
    return re.fullmatch(pattern, printed.rstrip(), re.S)


@pytest.mark.parametrize("page", PAGES, ids=manual.name_of)
def test_the_examples_work_as_shown(page, tmp_path, firefox_defaults):
    blocks = manual.blocks(page)
    assert any((block.commands or block.language == "python") and block.marker != "skip" for block in blocks)
    lay_out(tmp_path, blocks)
    with ExitStack() as running:
        reader = Reader(tmp_path, running)
        for block in blocks:
            reader.follow(block)
