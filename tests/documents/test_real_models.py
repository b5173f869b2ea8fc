"""Real files through real models: what holds in German with t5-small holds in Portuguese with Firefox's."""

import re
from collections import Counter

import docx
import html5lib
import pysubs2
import pytest
from markdown_it import MarkdownIt
from support.resources import data_file

from dragoman import Translator, translate_file
from dragoman.documents.formats import parse

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
SAMPLES = """
    sample.srt cue_tags.vtt styles.vtt using_identifiers.vtt block-elements.html
    lisa-ImportTest2A.htm ntrex-README.md par-hyperlinks.docx blk-paras-and-tables.docx hdr-header-footer.docx
"""


@pytest.fixture(scope="module", params=[("t5_small", "de"), ("firefox_en_pt", "pt")], ids=["de", "pt"])
def translator(request):
    return Translator(request.getfixturevalue(request.param[0]), target=request.param[1])


def structure(path):
    """All but the words, by a reader that is not ours."""
    if path.suffix == ".docx":
        paragraphs = docx.Document(path).paragraphs
        return [(each.style.name, sorted(link.url for link in each.hyperlinks)) for each in paragraphs]
    text = path.read_text("latin-1")
    if path.suffix in (".srt", ".vtt"):
        return [(cue.start, cue.end, bool(cue.text)) for cue in pysubs2.SSAFile.from_string(text)]
    page = html5lib.parse(MarkdownIt().render(text) if path.suffix == ".md" else text)
    anchors = [each for each in page.iter() if path.suffix == ".md" and each.get("id")]
    return Counter(
        (each.tag, each.get("href"), each.get("src")) for each in page.iter() if each not in anchors
    )


def words(path):
    segments = parse(path.read_bytes(), path.name).segments
    return re.findall(r"\w+", " ".join(part for each in segments for part in each if isinstance(part, str)))


@pytest.mark.parametrize("name", SAMPLES.split())
def test_only_the_words_change(translator, name, tmp_path):
    source, output = data_file(f"formats/{name}"), tmp_path / name
    translate_file(translator, source, output, beam=1)
    assert structure(output) == structure(source)
    before, after = words(source), words(output)
    assert after != before and 0.6 * len(before) < len(after) < 1.6 * len(before)
    assert not re.search(r"⁇|<unk>|\b[XYZKQ]\d\b", " ".join(after))
