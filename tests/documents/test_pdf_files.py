"""A PDF as a file: what is refused, what lies outside its pages, and how it is read back."""

import io
import random
import subprocess
import sys
import zlib
from unittest import mock

import pytest
from pypdf import PdfReader, PdfWriter
from pypdf.constants import UserAccessPermissions
from support.pdf_files import PICTURE, paragraphs, pdf, stream, texts_of
from support.segments import upper

from dragoman.documents.formats import parse
from dragoman.documents.pdf import document as pdf_document
from dragoman.documents.pdf.content import opening
from dragoman.documents.read_back import render_sound
from dragoman.errors import DragomanError

TEXT = "The house is wonderful."
PAGE = paragraphs(TEXT)


def translated(content, target="pt", translate=upper, **options):
    """The file as it is written, and the warnings."""
    document = parse(content, "a.pdf", target=target, **options)
    words = {each: translate(each.segment) for each in document.passages}
    sound = render_sound(document, "a.pdf", words, target)
    assert not sound.left_out
    return sound.content, list(document.warnings)


def encrypted(password, algorithm="AES-128", **options):
    writer = PdfWriter(clone_from=io.BytesIO(pdf(PAGE, info=b"/Title (A letter)")))
    writer.encrypt(password, "the owner's", algorithm=algorithm, **options)
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (pdf(PICTURE, PICTURE), "is a scan. "),
        (pdf(PICTURE + paragraphs(TEXT, mode=3)), "is a scan with a hidden layer of OCR text"),
        (pdf(b"72 72 m 99 99 l S"), "has no text"),
        (pdf(PAGE, root=b"/NeedsRendering true"), "dynamic XFA form"),
        (b"<html>Please log in</html>", "is not a PDF"),
        (pdf(PAGE)[:300], "is damaged"),
        (pdf(PAGE).replace(b"/Count 1", b"/Count 2"), "is damaged"),
        (pdf(PAGE).replace(b"/Kids [5", b"/Kids [2"), "is damaged"),
        (pdf(PAGE).replace(b"/Count 1", b"/Count 2001"), "more than 2,000 pages"),
        (pdf(PAGE, PAGE).replace(b"/Contents 8 0", b"/Contents 9 0"), "page 2 cannot be read"),
        (pdf(PAGE, PAGE).replace(zlib.compress(PAGE)[:6], b"x\x9c\xff\xff\xff\xff", 1), "page 1 cannot be"),
        (pdf(PAGE, root=b"/A 4 0 R", objects=[b"[%d 0 R]" % n for n in range(5, 2000)]), "nested too deeply"),
    ],
    ids=range(12),
)
def test_what_cannot_be_translated_is_refused_with_the_reason(content, reason):
    with pytest.raises(DragomanError, match=rf"a\.pdf .*({reason})"):
        parse(content, "a.pdf")


def test_objects_and_unpacked_size_have_limits(monkeypatch):
    with pytest.raises(DragomanError, match=r"unpacks to more than 1 MB"):
        parse(pdf(PAGE + b" " * 2_000_000), "a.pdf", most_unpacked=1_000_000)
    with pytest.raises(DragomanError, match=r"page 4: .* 1 megabytes of content in all"):
        parse(pdf(*[PAGE + b" " * 300_000] * 9), "a.pdf", most_unpacked=1_000_000)
    monkeypatch.setattr(opening, "MOST_OBJECTS", 20)
    with pytest.raises(DragomanError, match="more than 20 objects"):
        parse(pdf(PAGE, objects=[b"0"] * 20), "a.pdf")


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_only_a_file_that_anyone_may_open_and_copy_is_decrypted(algorithm):
    content, warnings = translated(encrypted("", algorithm))
    reader = PdfReader(io.BytesIO(content))
    assert texts_of(content) == [TEXT.upper()] and reader.metadata.title == "A LETTER"
    assert not reader.is_encrypted and "is encrypted" in warnings[0]
    with pytest.raises(DragomanError, match="needs a password"):
        parse(encrypted("secret", algorithm), "a.pdf")
    with pytest.raises(DragomanError, match="against copying"):
        parse(encrypted("", algorithm, permissions_flag=UserAccessPermissions.PRINT), "a.pdf")


def test_scanned_pages_among_others_are_kept_and_named():
    scan = PICTURE + paragraphs("Tbe b0use", mode=3)
    content, warnings = translated(pdf(PICTURE, PAGE, scan, PICTURE, PICTURE))
    assert warnings == ["a.pdf, pages 1, 3 to 5: These are scans, and are kept untranslated."]
    assert PdfReader(io.BytesIO(content)).pages[2].get_contents().get_data() == scan
    assert TEXT.upper() in texts_of(content)


def test_the_title_and_bookmarks_are_translated_and_the_language_is_set():
    xmp = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title><rdf:Alt>
        <rdf:li xml:lang="x-default">Salt &amp; pepper</rdf:li></rdf:Alt></dc:title></rdf:Description>
        </rdf:RDF></x:xmpmeta>"""
    objects = [
        b"<</First 5 0 R /Last 7 0 R>>",
        b"<</Title (One house) /Parent 4 0 R /First 6 0 R /Last 6 0 R /Next 7 0 R /Dest [10 0 R /Fit]>>",
        b"<</Title <feff00e90074006500200021> /Parent 5 0 R /Dest [10 0 R /Fit]>>",
        b"<</Title (notes.docx) /Parent 4 0 R /Prev 5 0 R /Dest [10 0 R /Fit]>>",
        stream(xmp, b"/Type /Metadata /Subtype /XML"),
    ]
    root = b"/Outlines 4 0 R /Metadata 8 0 R /Lang (en)"
    content, _ = translated(pdf(PAGE, root=root, info=b"/Title (Salt & pepper)", objects=objects), "pt_br")
    reader = PdfReader(io.BytesIO(content))
    first, (inner,), last = reader.outline
    assert [each.title for each in (first, inner, last)] == ["ONE HOUSE", "ÉTE !", "notes.docx"]
    assert reader.get_destination_page_number(inner) == 0 and reader.root_object["/Lang"] == "pt-BR"
    assert reader.metadata.title == reader.xmp_metadata.dc_title["x-default"] == "SALT & PEPPER"
    assert b"Salt" not in content and content.count(b"<dc:title>") == 1


def test_a_form_keeps_its_fields_and_loses_its_signature():
    widget = b"/Subtype /Widget /Rect [72 100 200 120] /AP <</N 6 0 R>>"
    objects = [
        b"<<%s /FT /Ch /T (colour) /TU (Choose one) /Opt [(red) (blue)] /V (red)>>" % widget,
        b"<<%s /FT /Sig /T (signed) /V <</ByteRange [0 1 2 3] /Contents <5ea1>>>>>" % widget,
        stream(b"", b"/Subtype /Form /BBox [0 0 128 20]"),
    ]
    root = b"/AcroForm <</Fields [4 0 R 5 0 R] /SigFlags 3 /XFA 6 0 R>> /Perms <</UR3 <</ByteRange []>>>>"
    content, warnings = translated(pdf(PAGE, root=root, page=b"/Annots [4 0 R 5 0 R]", objects=objects))
    reader = PdfReader(io.BytesIO(content))
    colour, signed = (each.get_object() for each in reader.pages[0]["/Annots"])
    assert list(reader.get_fields()) == ["colour", "signed"] and "/AP" in colour
    assert [colour[key] for key in ("/V", "/Opt", "/TU")] == ["red", ["red", "blue"], "CHOOSE ONE"]
    assert "/V" not in signed and "/AP" not in signed and "/Perms" not in reader.root_object
    assert list(reader.root_object["/AcroForm"]) == ["/Fields"]
    assert len(warnings) == 1 and "digitally signed" in warnings[0]


def test_pages_that_link_to_one_another_are_no_deep_nesting():
    count = 150
    first_page = 5 + count
    links = [
        b"[<</Subtype /Link /Rect [0 0 9 9] /Dest [%d 0 R /Fit]>>]"
        % (first_page + 2 * ((number + 1) % count))
        for number in range(count)
    ]
    source = pdf(PAGE, *[b""] * (count - 1), page=b"/Annots 0000 0 R", objects=links)
    for number in range(count):
        source = source.replace(b"/Annots 0000", b"/Annots %04d" % (4 + number), 1)
    reader = PdfReader(io.BytesIO(translated(source)[0]))
    assert reader.pages[77]["/Annots"][0].get_object()["/Dest"][0] == reader.pages[78].indirect_reference


def test_a_file_is_laid_out_once_and_a_lost_page_is_noticed():
    with mock.patch.object(pdf_document, "read_layout", wraps=pdf_document.read_layout) as laying_out:
        translated(pdf(PAGE, PAGE))
    assert laying_out.call_count == 1
    with (
        mock.patch.object(pdf_document, "save", return_value=pdf(PAGE)),
        pytest.raises(AssertionError, match="Passage"),
    ):
        translated(pdf(PAGE, paragraphs("Another page.")))


def test_a_refused_script_is_given_as_text():
    with pytest.raises(DragomanError, match=r"script of Arabic.*\.md or \.txt"):
        parse(pdf(PAGE), "a.pdf", target="ar")
    with pytest.raises(DragomanError, match=r"right to left.*\.md or \.txt"):
        translated(pdf(PAGE), None, lambda _: ("البيت رائع.",))
    content, _ = translated(pdf(PAGE), "ar", lambda _: ("البيت رائع.",), text_format="text")
    assert content.decode() == "البيت رائع.\n"


def test_a_file_with_any_bytes_changed_gives_a_result_or_a_clear_error():
    rng, sound, outcomes = random.Random(0), pdf(PAGE, info=b"/Title (A letter)"), set()
    for _ in range(60):
        damaged = bytearray(sound)
        for _ in range(rng.randint(1, 4)):
            damaged[rng.randrange(len(damaged))] = rng.choice(b"0 1/<>[]()R\xff")
        try:
            content, _ = translated(bytes(damaged))
            outcomes.add(len(PdfReader(io.BytesIO(content)).pages))
        except DragomanError as error:
            outcomes.add("a.pdf" in str(error) and "refused")
    assert outcomes == {1, "refused"}


@pytest.mark.slow
def test_the_libraries_print_nothing_and_are_imported_only_for_a_pdf():
    program = """if True:
        import sys, dragoman.cli.translate, dragoman.workflows.sync.run
        from dragoman.documents.formats import parse
        assert not {"pypdf", "pdfminer", "uharfbuzz"} & sys.modules.keys()
        print(parse(sys.stdin.buffer.read(), "a.pdf").segments)"""
    damaged = pdf(PAGE).replace(b"%PDF-1.7\n", b"%PDF-1.7\n% Every offset is now wrong.\n")
    done = subprocess.run([sys.executable, "-c", program], input=damaged, capture_output=True, check=True)
    assert TEXT.encode() in done.stdout and not done.stderr
