import bz2
import gzip
import io
import json
import lzma
import zipfile

import pytest
from support.resources import data_file

from dragoman.corpus.readers import CorpusSpec, read_pairs
from dragoman.errors import DragomanError

PAIRS = [("A tree.", "Ein Baum."), ("Green & big, too.", "Grün & groß."), ("42", "42")]


def tmx(units, source="en-US"):
    body = "".join(
        "<tu>" + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit) + "</tu>\n"
        for unit in units
    )
    return f'<?xml version="1.0"?>\n<tmx><header srclang="{source}"/><body>\n{body}</body></tmx>'


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("corpus", data)
    return archive.getvalue()


FILES = {
    "c.tsv": "".join(f"{a}\t{b}\r\n" for a, b in PAIRS),
    "c.csv": "en;de\n" + "".join(f"{a};{b}\n" for a, b in PAIRS),
    "c.jsonl": "".join(json.dumps({"id": 1, "de": b, "en": a}, ensure_ascii=False) + "\n" for a, b in PAIRS),
    "nested.jsonl": "\n\n".join(json.dumps({"translation": {"en": a, "de": b}}) for a, b in PAIRS),
    "roles.txt": "\n".join(json.dumps({"tgt": b, "src": a}) for a, b in PAIRS).replace('"42"', "42"),
    "lists.jsonl": "\n".join(map(json.dumps, PAIRS)),
    "array.json": json.dumps([{"en": a, "de": b} for a, b in PAIRS], indent=2),
    "c.tmx": tmx([("DE-de", b), ("en-US", a)] for a, b in PAIRS).replace("&", "&amp;"),
}
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zip": zipped}


def read(path, *arguments, **options):
    found = read_pairs(CorpusSpec(str(path), **options), *arguments)
    return [(pair.source, pair.target) for pair in found.pairs]


@pytest.mark.filterwarnings("ignore::dragoman.errors.DragomanWarning")
@pytest.mark.parametrize("name", FILES)
def test_every_format_encoding_and_compression_gives_the_same_pairs(tmp_path, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"):
        for suffix, pack in PACKERS.items():
            path = tmp_path / (name + suffix)
            path.write_bytes(pack(FILES[name].encode(encoding)))
            assert read(path, ("en", "de")) == PAIRS, (encoding, suffix)


@pytest.mark.parametrize("suffix", list(PACKERS)[1:])
def test_a_cut_archive_is_named(tmp_path, suffix):
    path = tmp_path / f"c.tsv{suffix}"
    path.write_bytes(PACKERS[suffix](FILES["c.tsv"].encode())[:-12])
    with pytest.raises(DragomanError, match=r"Cannot unpack .*c\.tsv"):
        read(path)


def file_pair(tmp_path, source, target):
    (tmp_path / "c.en").write_bytes(source.encode())
    (tmp_path / "c.de.gz").write_bytes(gzip.compress(target.encode()))
    return read_pairs(CorpusSpec(str(tmp_path / "c.en"), str(tmp_path / "c.de.gz")))


def test_odd_line_ends_do_not_shift_a_file_pair(tmp_path):
    found = file_pair(tmp_path, "One\u2028two.\nThree\rfour.\nFive\x85six.\n\n \n", "Eins.\rDrei.\rFünf.")
    assert found.languages == ("en", "de")
    assert [(pair.source[-4:], pair.target) for pair in found.pairs] == [
        ("two.", "Eins."), ("our.", "Drei."), ("six.", "Fünf."),
    ]  # fmt: skip


def test_unequal_line_counts_name_both_files(tmp_path):
    with pytest.raises(DragomanError, match=r"c\.de\.gz has 2 lines and .*c\.en has 4, so line 3"):
        list(file_pair(tmp_path, "a\nb\n\nd\n", "a\nb\n").pairs)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"en": "a", "de": "b"}\n{"en": "a", "de"\n', "line 2 is not valid JSON"),
        ('{"en": "a", "de": "b"}\n"text"\n', "line 2 is not a JSON object"),
        ('{"en": ["a"], "de": "b"}', "line 1: 'en' is not valid text"),
        ('{"en": "\\ud83d", "de": "b"}', "line 1: 'en' is not valid text"),
        ('{"left": "a", "right": "b"}', "has the keys left, right"),
        ('{"a":' * 100_000, "line 1 is not valid JSON"),
    ],
    ids=range(6),
)
def test_faulty_json_lines(tmp_path, content, message):
    (tmp_path / "c.jsonl").write_text(content)
    with pytest.raises(DragomanError, match=message):
        read(tmp_path / "c.jsonl")


def test_json_keys_can_be_named(tmp_path):
    (tmp_path / "c.jsonl").write_text('{"Left": "a", "right": "b"}\n{"left": null, "right": "c"}')
    assert read(tmp_path / "c.jsonl", columns=("right", "Left")) == [("b", "a"), ("c", "")]


def test_a_memory_of_several_languages(tmp_path):
    path = tmp_path / "c.tmx"
    units = [[("en-US", "one"), ("de", "eins"), ("fr", "un")], [("en-GB", "two"), ("fr-CA", "deux")]]
    path.write_text(tmx(units))
    assert read(path, (None, "fr")) == [("one", "un"), ("two", "deux")]
    assert read(path, ("de", "en")) == [("eins", "one"), ("", "two")]
    for languages in ((None, None), ("en", "es")):
        with pytest.raises(DragomanError, match="has the languages en-us, de, fr"):
            read(path, languages)


def test_a_cut_memory_is_an_error(tmp_path):
    (tmp_path / "c.tmx").write_text(FILES["c.tmx"][:-30])
    with pytest.raises(DragomanError, match=r"c\.tmx, line 5"):
        read(tmp_path / "c.tmx")


def test_translators_real_files():
    lisa = read(data_file("formats/lisa-ImportTest2A.tmx"))
    assert lisa[0] == ("The big black cat sleeps.", "Le gros chat noir dors.")
    assert lisa[-1] == ("Some text with a part highlighted.", "Du texte avec une portion délimitée.")
    assert read(data_file("formats/lisa-ImportTest1F.tmx"))[0] == ("à=agrave, é=eacute, æ=aelig",) * 2
    tico = data_file("formats/tico19.en-fr.tmx")
    assert len(read(tico)) == tico.read_bytes().count(b"</tu>")
    assert read(data_file("formats/tico19-terms-google.en-de.csv"))[1] == ("active cases", "aktuelle Fälle")
