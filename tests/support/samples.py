"""One small file of each format, around given sentences, and the way back by another program's parser.

In the sentences, `*stars*` stand for bold text. A format that has no bold gets the words alone.
"""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree import ElementTree

from support.pdf_files import paragraphs, pdf, texts_of

XHTML = "http://www.w3.org/1999/xhtml"
XLIFF = "urn:oasis:names:tc:xliff:document:1.2"


@dataclass(frozen=True)
class Sample:
    suffix: str
    build: Callable[[list[str]], str | bytes]
    read: Callable[[bytes], list[str]]
    """The translations that a file holds."""
    has_bold: bool = False

    def shown(self, texts):
        return list(texts) if self.has_bold else [text.replace("*", "") for text in texts]

    def write(self, texts, encoding="utf-8"):
        content = self.build(self.shown(texts))
        return content.encode(encoding) if isinstance(content, str) else content


def replaced(content, old, new):
    """As a person would edit a file, or the text inside an archive."""
    if not content.startswith(b"PK"):
        assert old.encode() in content
        return content.replace(old.encode(), new.encode())
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old.encode() in member for member in members.values())
    return _zipped({name: member.replace(old.encode(), new.encode()) for name, member in members.items()})


def _zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return file.getvalue()


def _saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _each(template, texts, bold=("<b>", "</b>")):
    """The template once for each text, with its number from 1."""
    tagged = (re.sub(r"\*(.+?)\*", lambda found: found[1].join(bold), text) for text in texts)
    return "".join(template.format(number=number, text=text) for number, text in enumerate(tagged, 1))


def _keyed(texts):
    return {f"key{number}": text for number, text in enumerate(texts, 1)}


def _runs(text):
    return [(words, place % 2 == 1) for place, words in enumerate(text.split("*")) if words]


def _starred(runs):
    return "".join(f"*{words}*" if is_bold else words for words, is_bold in runs)


def _inner(element):
    return (element.text or "") + "".join(f"*{_inner(child)}*{child.tail or ''}" for child in element)


def _xml_reader(path):
    return lambda content: [_inner(element) for element in ElementTree.fromstring(content).iterfind(path)]


def _read_html(content):
    import html5lib

    page = html5lib.parseFragment(content.decode(), namespaceHTMLElements=False)
    return [_inner(paragraph) for paragraph in page.iter("p")]


def _read_markdown(content):
    import markdown

    return _read_html(markdown.markdown(content.decode()).encode())


def _cues(texts, comma):
    """Too far apart for a sentence to run on."""
    return _each(
        f"{{number}}\n00:0{{number}}:00{comma}000 --> 00:0{{number}}:05{comma}000\n{{text}}\n\n", texts
    )


def _read_cues(content, bold="</?b>"):
    import pysubs2

    cues = pysubs2.SSAFile.from_string(content.decode(), keep_html_tags=True)
    assert [cue.start for cue in cues] == [60_000 * number for number in range(1, len(cues) + 1)]
    return [re.sub(bold, "*", cue.text) for cue in cues]


def _ass(texts):
    event = "Dialogue: 0,0:0{number}:00.00,0:0{number}:05.00,Default,,0,0,0,,{text}\n"
    return "[Script Info]\nScriptType: v4.00+\n\n[V4+ Styles]\n\n[Events]\n" + _each(
        event, texts, ("{\\b1}", "{\\b0}")
    )


def _po(texts):
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'
    return header + _each('\nmsgid "{text}"\nmsgstr ""\n', texts)


def _read_po(content):
    import polib

    entries = [entry for entry in polib.pofile(content.decode()) if not entry.obsolete]
    return [re.sub("</?b>", "*", entry.msgstr) for entry in entries]


def _xliff(texts):
    units = _each(
        '<trans-unit id="{number}"><source>{text}</source></trans-unit>\n', texts, ('<g id="1">', "</g>")
    )
    file = f'<file original="app" source-language="en" datatype="plaintext"><body>\n{units}</body></file>'
    return f'<xliff version="1.2" xmlns="{XLIFF}">{file}</xliff>\n'


def _qt(texts):
    messages = _each(
        '<message><source>{text}</source><translation type="unfinished"/></message>\n',
        texts,
        ("&lt;b&gt;", "&lt;/b&gt;"),
    )
    return f'<TS version="2.1"><context><name>App</name>\n{messages}</context></TS>\n'


def _read_qt(content):
    found = ElementTree.fromstring(content).iter("translation")
    return [re.sub("</?b>", "*", each.text) for each in found if each.get("type") in (None, "unfinished")]


def _read_yaml(content):
    from ruamel.yaml import YAML

    return list(YAML(typ="safe").load(content).values())


def _read_strings(content):
    import dotstrings

    return [entry.value for entry in dotstrings.loads(content.decode())]


def _xcstrings(texts):
    strings = {
        key: {"localizations": {"en": {"stringUnit": {"state": "translated", "value": text}}}}
        for key, text in _keyed(texts).items()
    }
    return json.dumps({"sourceLanguage": "en", "strings": strings, "version": "1.0"}, ensure_ascii=False)


def _read_xcstrings(content):
    entries = json.loads(content)["strings"].values()
    return [entry["localizations"]["de"]["stringUnit"]["value"] for entry in entries]


def _read_properties(content):
    import javaproperties

    return list(javaproperties.loads(content.decode()).values())


def _table(separator):
    def read(content):
        rows = list(csv.DictReader(io.StringIO(content.decode()), delimiter=separator))
        assert [row["id"] for row in rows] == list(_keyed(rows))
        return [row["text"] for row in rows]

    return lambda texts: f"id{separator}text\n" + _each(f"key{{number}}{separator}{{text}}\n", texts), read


def _docx(texts):
    import docx

    document = docx.Document()
    for text in texts:
        paragraph = document.add_paragraph()
        for words, is_bold in _runs(text):
            paragraph.add_run(words).bold = is_bold or None
    for style in list(document.styles)[1:]:  # The template's are most of the file, and slow to read.
        style.delete()
    for key, link in list(document.part.rels.items()):
        if link.reltype.endswith("stylesWithEffects"):
            del document.part.rels[key]
    return _saved(document)


def _read_docx(content):
    import docx

    paragraphs = docx.Document(io.BytesIO(content)).paragraphs
    return [_starred((run.text, run.bold) for run in paragraph.runs) for paragraph in paragraphs]


def _pptx(texts):
    import pptx

    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts.get_by_name("Blank"))
    for layout in list(slides.slide_layouts):
        if not layout.used_by_slides:
            slides.slide_layouts.remove(layout)
    for text in texts:
        [paragraph] = slide.shapes.add_textbox(0, 0, 9_000_000, 900_000).text_frame.paragraphs
        for words, is_bold in _runs(text):
            run = paragraph.add_run()
            run.text, run.font.bold = words, is_bold or None
    return _saved(slides)


def _read_pptx(content):
    import pptx

    [slide] = pptx.Presentation(io.BytesIO(content)).slides
    paragraphs = [paragraph for shape in slide.shapes for paragraph in shape.text_frame.paragraphs]
    return [_starred((run.text, run.font.bold) for run in paragraph.runs) for paragraph in paragraphs]


def _xlsx(texts):
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.add_worksheet().write_column(0, 0, texts)
    return file.getvalue()


def _read_xlsx(content):
    import openpyxl

    return [text for (text,) in openpyxl.load_workbook(io.BytesIO(content)).active.values]


def _odt(texts):
    from odf import opendocument, style
    from odf.text import P, Span

    document, bold = opendocument.OpenDocumentText(), style.Style(name="T1", family="text")
    bold.addElement(style.TextProperties(fontweight="bold"))
    document.automaticstyles.addElement(bold)
    for text in texts:
        document.text.addElement(paragraph := P())
        for words, is_bold in _runs(text):
            if is_bold:
                paragraph.addElement(Span(stylename=bold, text=words))
            else:
                paragraph.addText(words)
    return _saved(document)


def _read_odt(content):
    from odf import opendocument
    from odf.text import P

    paragraphs = opendocument.load(io.BytesIO(content)).text.getElementsByType(P)
    return [
        _starred((str(node), node.tagName == "text:span") for node in each.childNodes) for each in paragraphs
    ]


def _epub(texts):
    body = _each("<p>{text}</p>\n", texts)
    return _zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
            '<rootfiles><rootfile full-path="book.opf" media-type="application/oebps-package+xml"/>'
            "</rootfiles></container>",
            "book.opf": '<package xmlns="http://www.idpf.org/2007/opf" version="3.0"><metadata/><manifest>'
            '<item id="one" href="one.xhtml" media-type="application/xhtml+xml"/></manifest>'
            '<spine><itemref idref="one"/></spine></package>',
            "one.xhtml": f'<html xmlns="{XHTML}"><head/><body>\n{body}</body></html>',
        }
    )


def _read_epub(content):
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        return _xml_reader(f".//{{{XHTML}}}p")(book.read("one.xhtml"))


def _markdown(texts):
    return _each("{text}\n\n", texts, ("**", "**"))


def _android(texts):
    return "<resources>\n" + _each('<string name="key{number}">{text}</string>\n', texts) + "</resources>\n"


def _json(texts):
    return json.dumps(_keyed(texts), indent=2, ensure_ascii=False) + "\n"


SAMPLES = {
    "text": Sample(".txt", lambda texts: _each("{text}\n", texts), lambda data: data.decode().splitlines()),
    "markdown": Sample(".md", _markdown, _read_markdown, has_bold=True),
    "mdx": Sample(".mdx", _markdown, _read_markdown, has_bold=True),
    "html": Sample(".html", lambda texts: _each("<p>{text}</p>\n", texts), _read_html, has_bold=True),
    "srt": Sample(".srt", lambda texts: _cues(texts, ","), _read_cues, has_bold=True),
    "vtt": Sample(".vtt", lambda texts: "WEBVTT\n\n" + _cues(texts, "."), _read_cues, has_bold=True),
    "ass": Sample(".ass", _ass, lambda data: _read_cues(data, r"\{\\b[01]\}"), has_bold=True),
    "po": Sample(".po", _po, _read_po, has_bold=True),
    "xliff": Sample(".xlf", _xliff, _xml_reader(f".//{{{XLIFF}}}target"), has_bold=True),
    "qt": Sample(".ts", _qt, _read_qt, has_bold=True),
    "json": Sample(".json", _json, lambda data: list(json.loads(data).values())),
    "yaml": Sample(".yaml", lambda texts: _each("key{number}: {text}\n", texts), _read_yaml),
    "android": Sample(".xml", _android, _xml_reader("string"), has_bold=True),
    "strings": Sample(".strings", lambda texts: _each('"key{number}" = "{text}";\n', texts), _read_strings),
    "xcstrings": Sample(".xcstrings", _xcstrings, _read_xcstrings),
    "properties": Sample(".properties", lambda texts: _each("key{number}={text}\n", texts), _read_properties),
    "csv": Sample(".csv", *_table(",")),
    "tsv": Sample(".tsv", *_table("\t")),
    "docx": Sample(".docx", _docx, _read_docx, has_bold=True),
    "pptx": Sample(".pptx", _pptx, _read_pptx, has_bold=True),
    "xlsx": Sample(".xlsx", _xlsx, _read_xlsx),
    "odt": Sample(".odt", _odt, _read_odt, has_bold=True),
    "epub": Sample(".epub", _epub, _read_epub, has_bold=True),
    "pdf": Sample(".pdf", lambda texts: pdf(paragraphs(*texts)), texts_of),
}
"""By the name that `--format` takes."""
TABLES = ("csv", "tsv")
ARCHIVES = ("docx", "pptx", "xlsx", "odt", "epub")
EDITABLE = {name: sample for name, sample in SAMPLES.items() if name != "pdf"}
"""Those in whose translations a person's corrections are found, passage by passage."""


def _parquet(texts):
    import pyarrow.parquet

    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), file)
    return file.getvalue()


def _read_parquet(content):
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(io.BytesIO(content)).read()["text"].to_pylist()


SHARDS = {
    "jsonl": Sample(
        ".jsonl",
        lambda texts: _each('{{"text": "{text}"}}\n', texts),
        lambda data: [json.loads(line)["text"] for line in data.splitlines()],
    ),
    "parquet": Sample(".parquet", _parquet, _read_parquet),
}
"""What only a bulk job reads."""
