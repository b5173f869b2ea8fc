"""The links, anchors, paths, names and flags in the manual exist. tests/test_guides.py runs its examples."""

import re
import runpy
import tomllib
import typing

import pytest
from support.manual import PAGES, ROOT, arguments_of, blocks, name_of

from dragoman.cli.commands import parse
from dragoman.errors import WarningKind

PACKAGE = ROOT / "src" / "dragoman"

LINK = re.compile(r"\]\((?!\w+://)([^)\s]+)\)")
SOURCE_FILE = re.compile(r"(?<![\w./-])(?:[\w-]+/)+[\w-]+\.(?:py|h|cpp|sh|toml)\b|(?<=`)\w+\.py(?=`)")
FOLDER = re.compile(r"`((?:\w+/)+)`")
NAMES_IN_FILE = re.compile(r"`([\w/]+\.py)`: ((?:`[\w.]+`(?:, )?)+)")

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def in_tree(path):
    """A bare file name may lie anywhere in the package."""
    return any(PACKAGE.glob(path if "/" in path else f"**/{path}")) or (ROOT / path).exists()


@each_page
def test_links_lead_to_files_and_headings(page):
    broken = []
    for link in LINK.findall(re.sub(r"`[^`\n]+`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@each_page
def test_source_files_exist(page):
    paths = SOURCE_FILE.findall(page.read_text("utf-8"))
    assert not [path for path in paths if not in_tree(path) and not (page.parent / path).exists()]


@each_page
def test_commands_have_their_flags(page, capsys):
    for command in (command for block in blocks(page) for command in block.commands):
        for arguments in arguments_of("dragoman", command.line):
            try:
                parse(arguments)
            except SystemExit as end:  # Also after --help.
                assert end.code == 0, f"{command.line}\n{capsys.readouterr().err}"


@each_page
def test_targets_of_make_and_extras_exist(page):
    text = page.read_text("utf-8")
    targets = re.findall(r"^([\w./-]+):", (ROOT / "Makefile").read_text("utf-8"), flags=re.M)
    assert set(re.findall(r"(?:^|`)make ([\w-]+)", text, flags=re.M)) <= set(targets)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    for listed in re.findall(r'pip install "\.\[([\w,]+)\]"', text):
        assert set(listed.split(",")) <= extras.keys()


def test_the_guide_lists_every_kind_of_warning():
    listed = re.findall(r"^\| `(\w+)` \|", prose(ROOT / "docs" / "guides" / "warnings.md"), flags=re.M)
    assert listed == [
        kind for group in typing.get_args(WarningKind) for kind in sorted(typing.get_args(group))
    ]


@pytest.mark.parametrize("name", ["architecture.md", "libraries.md", "paper.md"])
def test_the_maps_of_the_code_name_what_is_there(name):
    text = prose(ROOT / "docs" / name)
    missing = [folder for folder in FOLDER.findall(text) if not in_tree(folder)]
    places = NAMES_IN_FILE.findall(text)
    assert places
    for path, names in places:
        source = (PACKAGE / path).read_text("utf-8")
        for word in re.findall(r"\w+", names):
            if not re.search(rf"^\s*(?:(?:async def|def|class) {word}\b|{word}\b *[:=])", source, flags=re.M):
                missing.append(f"{path}: {word}")
    assert not missing


def test_the_page_of_the_command_line_is_what_the_parsers_give():
    writer = runpy.run_path(str(ROOT / "docs" / "tools" / "command_line.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "run `make command-line`"
