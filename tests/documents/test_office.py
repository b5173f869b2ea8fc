"""What holds for every format that is a zip archive, on real files; and EPUB."""

import io
import re
import zipfile
from xml.etree import ElementTree

import openpyxl
import pptx
import pytest
from odf import opendocument, teletype
from support.resources import data_file
from support.segments import translated_bytes

from dragoman import DragomanError
from dragoman.documents.formats import parse
from dragoman.files import archives
from dragoman.pipeline.options import Options
from dragoman.workflows.inputs import FileOptions, open_input

MARK = "ȩ"


def slides(file):
    shapes = [shape for slide in pptx.Presentation(file).slides for shape in slide.shapes]
    cells = [
        cell for shape in shapes if getattr(shape, "has_table", False) for cell in shape.table.iter_cells()
    ]
    return [shape.text for shape in shapes if shape.has_text_frame] + [cell.text for cell in cells]


def cells(file):
    return [(sheet.title, *sheet.values) for sheet in openpyxl.load_workbook(file)]


def paragraphs(file):
    return teletype.extractText(opendocument.load(file).text)


def pages(file):
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if name.endswith((".xhtml", ".ncx"))]
    # One sample uses a prefix that it does not declare.
    roots = [ElementTree.fromstring(archive.read(name).replace(b"epub:type", b"type")) for name in names]
    return [("".join(root.itertext()).split(), [each.tag for each in root.iter()]) for root in roots]


READERS = {
    "sample.pptx": slides, "sample.xlsx": cells, "footnote.odt": paragraphs, "mixed-styles.odt": paragraphs,
    "sample.epub": pages, "features.epub": pages,
}  # fmt: skip


def sample(name):
    return data_file(f"projects/office/{name}").read_bytes()


def marked(segment):
    return tuple(re.sub(r"[^\W\d_]+", rf"\g<0>{MARK}", p) if isinstance(p, str) else p for p in segment)


def repacked(content, **added):
    old, packed = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in sorted(old.namelist()):
            new.writestr(name, old.read(name))
        for name, member in added.items():
            new.writestr(f"META-INF/{name}.xml", member)
    return packed.getvalue()


@pytest.mark.parametrize("name", READERS)
def test_another_library_reads_the_same_around_the_new_words(name):
    before = sample(name)
    after = translated_bytes(before, name, marked, "de")
    found = repr(READERS[name](io.BytesIO(after)))
    assert found.count(MARK) > 5
    assert found.replace(MARK, "") == repr(READERS[name](io.BytesIO(before)))
    assert after == translated_bytes(before, name, marked, "de")
    assert translated_bytes(before, name, lambda segment: segment, "de") == before


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("target", ["de", "ar"])
def test_a_translation_reads_back_with_the_same_passages(name, target):
    document = parse(sample(name), name)
    again = parse(document.render(map(marked, document.segments), target), name)

    def words(segment):
        return "".join(part for part in segment if isinstance(part, str)).split()

    assert [words(segment) for segment in again.segments] == [words(marked(s)) for s in document.segments]


@pytest.mark.parametrize("name", READERS)
def test_the_limits_are_those_of_word(name, monkeypatch):
    with pytest.raises(DragomanError, match="when unpacked"):
        parse(sample(name), name, most_unpacked=1000)
    with pytest.raises(DragomanError, match=f"{name} cannot be read as"):
        parse(sample(name)[:-30], name)
    monkeypatch.setattr(archives, "MOST_XML", 2000)
    with pytest.raises(DragomanError, match="of text and formatting"):
        parse(sample(name), name)


def test_a_book_gets_its_title_contents_and_language():
    before = repacked(sample("sample.epub"))
    book = zipfile.ZipFile(io.BytesIO(translated_bytes(before, "a.epub", target="ar")))
    first = book.infolist()[0]
    assert (first.filename, first.compress_type, first.extra) == ("mimetype", zipfile.ZIP_STORED, b"")
    package, contents = (ElementTree.fromstring(book.read(f"EPUB/{n}")) for n in ("content.opf", "toc.ncx"))
    found = [package.findtext(f".//{{*}}{name}") for name in ("title", "language", "creator")]
    assert found == ["TEST EPUB DOCUMENT", "ar", "Test Author"]
    assert package.find("{*}spine").get("page-progression-direction") == "rtl"
    assert [each.text for each in contents.iterfind(".//{*}navLabel/{*}text")] == ["CHAPTER 1", "CHAPTER 2"]
    members = dict.fromkeys(passage.place.partition(",")[0] for passage in parse(before, "a.epub").passages)
    assert [name for name in members if "." in name] == ["nav.xhtml", "chap_1.xhtml", "chap_2.xhtml"]


def test_a_protected_book_is_refused():
    listing = '<encryption><CipherReference URI="EPUB/chap_1.xhtml"/></encryption>'
    with pytest.raises(DragomanError, match="copy-protected"):
        parse(repacked(sample("sample.epub"), encryption=listing), "a.epub")


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.txt", b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", r"a PDF.* ends in \.pdf"),
        ("a.doc", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99), r"save it as \.docx, \.xlsx or \.pptx"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99), r"old \.xls format"),
    ],
    ids=range(3),
)
def test_a_misnamed_pdf_and_old_formats_get_advice(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DragomanError, match=advice):
        open_input(tmp_path / name, None, FileOptions(), Options())
