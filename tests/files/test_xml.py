import pytest

from dragoman.errors import DragomanError
from dragoman.files.xml import XmlParser, decode_xml


def text_of(data):
    parser, parts = XmlParser("file.xml"), []
    parser.expat.CharacterDataHandler = parts.append
    parser.feed(decode_xml(data, "file.xml").text.encode())
    return "".join(parts)


@pytest.mark.parametrize(
    ("declared", "actual"),
    [("ISO-8859-2", "iso-8859-2"), ("UTF-8", "utf-16"), ("UTF-16", "utf-8"), ("UTF-16", "utf-16-be")],
)
def test_declarations_true_and_stale(declared, actual):
    document = f'\n<?xml version="1.0" encoding="{declared}"?>\n<a>Łódź &amp; &#x20AC;</a>'
    assert text_of(document.encode(actual)) == "Łódź & €"


def test_offsets_count_the_bytes_fed():
    parser, offsets = XmlParser("file.xml"), []
    parser.expat.StartElementHandler = lambda *_: offsets.append(parser.expat.CurrentByteIndex)
    data = '<?xml version="1.0"?><a>ü<b/></a>'.encode()
    parser.feed(data)
    assert offsets == [data.index(b"<a"), data.index(b"<b")]


def test_entities_are_refused_and_no_other_file_is_read(tmp_path):
    other = tmp_path / "other.dtd"
    other.write_text('<!ENTITY e "private">')
    for subset in (f'[<!ENTITY e SYSTEM "{other}">]', '[<!ENTITY e "xx">]', f'SYSTEM "{other}"'):
        with pytest.raises(DragomanError, match="line 1: the XML entity 'e' is refused"):
            text_of(f"<!DOCTYPE a {subset}><a>&e;</a>".encode())
    assert text_of(f'<!DOCTYPE a SYSTEM "{other}"><a>plain</a>'.encode()) == "plain"


def test_a_fault_has_its_line():
    with pytest.raises(DragomanError, match=r"file\.xml, line 3: not valid XML"):
        text_of(b'<?xml version="1.0"?>\n<a>\nR & D</a>')
