"""The links, anchors, paths and names in the docs exist."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "dragoman"
PAGES = [ROOT / "README.md", ROOT / "recipes" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

LINK = re.compile(r"\]\((?!\w+://)([^)\s]+)\)")
SOURCE_FILE = re.compile(r"(?<![\w./-])(?:[\w-]+/)+[\w-]+\.(?:py|h|cpp|sh|toml)\b|(?<=`)\w+\.py(?=`)")
FOLDER = re.compile(r"`((?:\w+/)+)`")
NAMES_IN_FILE = re.compile(r"`([\w/]+\.py)`: ((?:`[\w.]+`(?:, )?)+)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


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
    assert not [path for path in SOURCE_FILE.findall(page.read_text("utf-8")) if not in_tree(path)]


@pytest.mark.parametrize("name", ["architecture.md", "paper.md"])
def test_the_maps_of_the_code_name_what_is_there(name):
    text = prose(ROOT / "docs" / name)
    missing = [folder for folder in FOLDER.findall(text) if not in_tree(folder)]
    places = NAMES_IN_FILE.findall(text)
    assert places
    for path, names in places:
        source = (PACKAGE / path).read_text("utf-8")
        for word in re.findall(r"\w+", names):
            if not re.search(rf"^\s*(?:(?:def|class) {word}\b|{word}\b *[:=])", source, flags=re.M):
                missing.append(f"{path}: {word}")
    assert not missing


def test_the_page_of_the_command_line_is_what_the_parsers_give():
    writer = runpy.run_path(str(ROOT / "docs" / "tools" / "command_line.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "run `make command-line`"
