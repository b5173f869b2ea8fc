"""What a client is told: plain words, and never the command line's or Python's."""

import ast
import re
from pathlib import Path

import pytest

import dragoman
from dragoman.server.messages import for_client, size_in_words

# An option, a parameter, a list, a language's code, or bytes.
JARGON = re.compile(r"--[a-z]|file_format|\['|'(?:en|de|fr|ja)'|\b(?:en|de) to |\d bytes|0x|UploadFile|pip ")
FRENCH = "Je ne sais pas où il habite depuis son départ."
PO = 'msgid ""\nmsgstr "Language: {}\\n"\n\n#, fuzzy\nmsgid "Up"\nmsgstr "Auf"\n\nmsgid "Open"\nmsgstr ""\n'


@pytest.mark.parametrize(
    ("message", "text", "remedies"),
    [
        (
            "a.txt seems to be French. Add --from fr, or --from auto.",
            "a.txt seems to be French. Choose French as its language, or have its language detected.",
            {"source": ["fr", "auto"]},
        ),
        (
            "a.txt is garbled. Name its encoding (--encoding utf-8) to take it.",
            "a.txt is garbled. Name its encoding to take it.",
            {"encoding": ["utf-8"]},
        ),
        ("It would be damaged. Leave out --raw.", "It would be damaged.", {}),
        ("It is slow. Ask again, or add --new-option. Sorry.", "It is slow. Sorry.", {}),
        ("--no-split is on.", "the setting 'no split' is on.", {}),
        *(
            (own, own, {})
            for own in ("a --to.txt is empty.", "A1: 'Stop. Add --to de' is kept. Its cell is 'a --raw b'.")
        ),
    ],
)
def test_advice_is_reworded_and_a_clients_own_text_is_not(message, text, remedies):
    assert for_client(message) == (text, remedies)


@pytest.mark.slow
def test_no_option_that_a_reader_names_gets_through():
    root, seen = Path(dragoman.__file__).parent, 0
    paths = [*root.glob("documents/**/*.py"), *root.glob("workflows/translate_[dl]*.py")]
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.JoinedStr):
            message = "".join(part.value if isinstance(part, ast.Constant) else "fr" for part in node.values)
            if re.search(r"[ (]--[a-z]{2}", message):
                seen += 1
                assert not re.search("--[a-z]", for_client(message).text), message
    assert seen >= 8


@pytest.mark.parametrize(
    ("name", "content", "parameters", "says", "remedies"),
    [
        ("a.csv", "id,text\n1,the sun", {}, "Name the columns to translate.", {"columns": ["id", "text"]}),
        ("a.csv", "id,text\n1,the sun", {"columns": "body"}, "columns 'body'.", {"columns": ["id", "text"]}),
        ("a.tex", "the sun", {}, "have it read as plain text.", {"file_format": ["text"]}),
        ("a.srt", "the sun", {}, "no subtitle timings", {"file_format": ["text"]}),
        ("a.txt", "fÃ¼r die StraÃŸe", {}, "garbled", {"encoding": ["utf-8"]}),
        ("a.txt", b"caf\xe9", {"encoding": "utf-8"}, "a character is not valid UTF-8", {"encoding": []}),
        ("a.po", PO.format("fr"), {}, "into French, not German.", None),
        ("a.txt", "the sun", {"target": "ja"}, "English into Japanese", None),
        ("a.txt", FRENCH, {"source": "auto"}, "This server has: English to German.", None),
    ],
)
def test_a_refusal_is_in_plain_words_with_its_remedies(toy, name, content, parameters, says, remedies):
    answer = toy.upload(name, content, **parameters).json()
    assert says in answer["error"] and not JARGON.search(answer["error"])
    assert answer.get("remedies") == remedies


@pytest.mark.parametrize(
    ("name", "content", "remedy"), [("a.po", PO.format("de"), "redo_fuzzy"), ("a.txt", FRENCH, "source")]
)
def test_so_are_warnings_and_the_report(toy, name, content, remedy):
    languages = {"source_lang": "EN", "target_lang": "DE"}
    handle = toy.post("/v2/document", files={"file": (name, content)}, data=languages).json()
    assert toy.result(handle).ok
    path = f"/v2/document/{handle['document_id']}"
    status = toy.post(path, data=handle).json()
    report = toy.post(f"{path}/report", data={**handle, "format": "json"}).json()
    assert list(status["remedies"]) == [remedy] and report["warnings"]
    assert not JARGON.search(" ".join([*status["warnings"], *report["warnings"]]))


def test_a_wrong_parameter_is_not_told_by_a_class_name(toy):
    answer = toy.post("/translate_file", data={"file": "a", "source": "en", "target": "de"}).json()
    assert answer["error"].endswith("should be a file.")


def test_a_limit_is_never_overstated():
    sizes = [size_in_words(size) for size in (500, 10_000, 1 << 20, 20 << 20, 2 << 30)]
    assert sizes == ["0.5 kB", "10 kB", "1 MB", "20 MB", "2,100 MB"]
