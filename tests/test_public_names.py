"""What `help`, `import *` and a type checker make of the package."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dragoman

WITHOUT_EXTRAS = """
import inspect, pydoc, sys
sys.modules.update(dict.fromkeys('''av fastapi javaproperties jinja2 markdown_it matplotlib openpyxl
    openstep_plist pdfminer pyarrow pydantic pypdf rapidfuzz ray starlette
    torch uharfbuzz uvicorn'''.split()))
import dragoman
from dragoman import *

assert set(dragoman.__all__) <= dict(inspect.getmembers(dragoman)).keys()
assert "atranslate" in pydoc.render_doc(dragoman, renderer=pydoc.plaintext)
for use in (Transformer, attention, lambda: Transformer.load("a"), lambda: type("Mine", (Transformer,), {})):
    try:
        use()
    except DragomanError as error:
        print(error)
"""
PROGRAM = """
from typing import Any, assert_type
import dragoman
from dragoman import Translation, Translator

class Column:  # As Polars has it.
    def rechunk(self) -> "Column": return self
    def is_null(self) -> "Column": return self

async def use(t: Translator, maybe: str | None, some: list[str | None]) -> None:
    assert_type(t.translate("a", progress=True, errors="keep"), str)
    assert_type(t.translate(maybe), str | None)
    assert_type(t.translate(["a"]), list[str])
    assert_type(t.translate(Column()), Column)
    assert_type(await t.atranslate(some), list[str | None])
    assert_type(t.details(some), list[Translation | None])
    assert_type(Translator(source=["pt", "es"], precision="int8").__enter__(), Translator)
    dragoman.Translater  # wrong
    Translator(precision="int4")  # wrong
    Translator(backend="tourch")  # wrong
    t.translate("a", baem=1)  # wrong
    t.translate("a", errors="skip")  # wrong
    dragoman.translate_file(t, "a", "b", baem=1)  # wrong
    dragoman.bulk(t, "a", "b", baem=1)  # wrong
    dragoman.sync(precision="int4")  # wrong
    dragoman.serve(backend="tourch")  # wrong
    dragoman.Parser("a", precision="int4")  # wrong
    dragoman.Transcriber(precision="int4")  # wrong
    dragoman.Transcriber().transcribe("a", baem=1)  # wrong
"""


@pytest.mark.slow
def test_help_and_every_name_work_without_any_extra():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTRAS], text=True)
    assert printed.count("needs the 'train' extra") == 4


def test_a_type_checker_is_shown_the_names_that_are_exported():
    imports = ast.walk(ast.parse(Path(dragoman.__file__).read_text()))
    shown = {
        name.asname: each.module.removeprefix("dragoman.")
        for each in imports
        if isinstance(each, ast.ImportFrom)
        for name in each.names
        if name.asname
    }
    assert shown == dragoman._EXPORTS


@pytest.mark.slow
def test_a_type_checker_rejects_misspellings_and_nothing_else(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", "program.py"]
    environment = os.environ | {"MYPYPATH": str(Path(dragoman.__file__).parents[1])}
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", printed))) == wrong, printed
    assert Path(dragoman.__file__).with_name("py.typed").exists()
