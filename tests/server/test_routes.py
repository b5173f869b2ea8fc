"""What each route answers, and how parameters may come."""

import json
import subprocess
import sys
from urllib.parse import urlencode

import pytest
import requests
from support.resources import data_file
from support.servers import EN_DE, WAIT, babbler, pairs_of, running, until

from dragoman import DragomanError, DragomanWarning, Translator
from dragoman.model_store.config import Direction
from dragoman.server import uploads

TEXT = "Zoë paid 5 € & left."
ASKED = {"q": TEXT, **EN_DE}
AS_JSON = json.dumps(ASKED, ensure_ascii=False)
JSON = {"Content-Type": "application/json"}


def dragoman(*arguments, stdin=b""):
    words = [sys.executable, "-m", "dragoman", *map(str, arguments)]
    return subprocess.run(words, input=stdin, capture_output=True, check=True, timeout=WAIT).stdout


def test_an_answer_is_the_command_lines_bytes(real, t5_small):
    lines = data_file("wmt14/newstest2013.en-de.en").read_text().splitlines()[:6]
    lines += ["", "  Hi {name}, see https://example.org/a?b=1 🙂. It rains.  ", "One\u2028two.", "42"]
    text = "\n".join(lines) + "\n"
    expected = dragoman("translate", "--model", t5_small, "--to", "de", stdin=text.encode())
    assert real.translate(text).json()["translatedText"].encode() == expected
    assert real.translate(lines).json()["translatedText"] == expected.decode().split("\n")[:-1]
    answer = real.post("/v2/translate", data={"text": lines, "target_lang": "DE", "source_lang": "EN"}).json()
    assert [each["text"] for each in answer["translations"]] == expected.decode().split("\n")[:-1]


@pytest.mark.parametrize(
    "request_",
    [
        {"json": ASKED},
        {"json": {**ASKED, "format": None, "alternatives": "", "api_key": "", "unknown": [1]}},
        {"json": {"q": TEXT, "source": "EN", "target": "de-AT"}},
        {"data": ASKED},
        {"params": ASKED},
        {"params": EN_DE, "json": {"q": TEXT}},
        {"files": {name: (None, value) for name, value in ASKED.items()}},
        {"data": AS_JSON.encode()},
        {"data": AS_JSON.encode(), "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"data": AS_JSON.encode("utf-8-sig"), "headers": JSON},
        {"data": AS_JSON.encode("utf-16"), "headers": JSON},
        {"data": AS_JSON.encode("cp1252"), "headers": JSON},
        {"data": urlencode(ASKED, encoding="cp1252")},
        {"data": f"q={TEXT.replace('&', '%26')}&source=en&target=de".encode()},
    ],
)
@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_every_way_to_ask_gives_the_same(real, german, request_):
    assert real.post("/translate", **request_).json() == {"translatedText": german.translate(TEXT)}


@pytest.mark.parametrize("form", ["q=1&q=2", "q[]=1&q[]=2", "q%5B0%5D=1&q%5B1%5D=2"])
def test_lists_in_forms(toy, form):
    assert toy.post("/translate", params=EN_DE, data=form).json() == {"translatedText": ["1", "2"]}


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"json": EN_DE}, "'q' is missing"),
        ({"json": {**ASKED, "q": ""}}, "'q'"),
        ({"json": {**ASKED, "q": [1]}}, "'q'"),
        ({"json": {**ASKED, "q": ["a"] * 10_001}}, "10000"),
        ({"data": "q=a&" * 20_000}, "10,000"),
        ({"json": {"q": "a", "source": "en"}}, "'target' is missing"),
        ({"json": {**ASKED, "target": "ja"}}, "This server has: English to German"),
        ({"json": {**ASKED, "target": "auto"}}, "This server has: English to German"),
        ({"json": {**ASKED, "source": "ja", "target": "ja"}}, "This server has: English to German"),
        ({"json": {**ASKED, "format": "pdf"}}, "'text' or 'html'"),
        ({"json": {**ASKED, "alternatives": 11}}, "10"),
        ({"json": {**ASKED, "q": "\ud800"}}, "not JSON"),
        ({"json": [ASKED]}, "must be an object"),
        ({"data": "[" * 100_000, "headers": JSON}, "not JSON"),
        ({"data": b"q=\x81\x00\xff&source=en&target=de"}, "UTF-8"),
        (
            {"data": b"--a\r\nrubbish", "headers": {"Content-Type": "multipart/form-data; boundary=b"}},
            "ultipart",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_mistakes_are_named(toy, request_, reason):
    response = toy.post("/translate", **request_)
    assert response.status_code == 400
    assert reason in response.json()["error"]


def test_unknown_routes_keep_each_protocols_error_shape(toy):
    assert toy.get("/docs").json() == {"error": "Not Found"}
    assert toy.get("/translate").json() == {"error": "Method Not Allowed"}
    assert toy.get("/v2/rephrase").json() == toy.get("/v3/rephrase").json() == {"message": "Not Found"}
    assert toy.get("/health").json() == {"status": "ok"}


def test_alternatives(real, german):
    text = "The meeting was put off.\n\n It may rain."
    answer = real.translate(text, alternatives=3).json()
    assert answer["translatedText"] == german.translate(text)
    assert len({answer["translatedText"], *answer["alternatives"]}) == 4
    assert all(each.count(".\n\n ") == 1 for each in answer["alternatives"])
    assert real.translate([text, "42"], alternatives=3).json()["alternatives"] == [answer["alternatives"], []]


def test_html(real):
    answer = real.translate("<p>The <b>house</b> is old.</p><script>go('home')</script>", format="html")
    assert answer.json() == {"translatedText": "<p>Das <b>Haus</b> ist alt.</p><script>go('home')</script>"}


def test_each_text_of_a_list_is_detected_by_itself(real, german):
    texts = ["Hello", "Das Haus ist klein.", "Hello world!", "42"]
    answer = real.translate(texts, source="auto").json()
    assert [each["language"] for each in answer["detectedLanguage"]] == ["en", "de", "en", "en"]
    assert answer["translatedText"] == [
        german.translate(texts[0]),
        texts[1],
        german.translate(texts[2]),
        "42",
    ]
    refusal = real.translate("¿Dónde está la estación de tren?", source="auto")
    assert refusal.status_code == 400 and "seems to be Spanish" in refusal.json()["error"]


def test_a_text_that_seems_foreign_does_not_fail_its_batch(toy):
    texts = ["Your order has shipped.", "Spaghetti alla carbonara"]
    expected = toy.translate(texts).json()["translatedText"]
    assert toy.translate(texts, source="auto").json()["translatedText"] == expected
    answer = toy.post("/v2/translate", json={"text": texts * 40, "target_lang": "DE"}).json()["translations"]
    assert [(each["text"], each["detected_source_language"]) for each in answer] == [
        (text, "EN") for text in expected * 40
    ]
    assert toy.translate(["42", "¿Dónde está la estación de tren?"], source="auto").status_code == 400


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Wir gehen heute nach Hause.", "de"),
        ("Je ne sais pas où il habite.", "fr"),
        ("Сегодня очень хорошая погода, и мы идём гулять.", "ru"),
        ("今日はいい天気ですね。", "ja"),
        ("Ik weet niet waar hij woont. https://example.org/where-the-people-of-this-town-live", "nl"),
    ],
)
def test_detection_is_not_limited_to_the_models(toy, text, language):
    best = toy.post("/detect", json={"q": text}).json()[0]
    assert best["language"] == language and 50 < best["confidence"] <= 100


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_several_models_are_chosen_by_pair(toy_model, tmp_path):
    second = babbler(tmp_path, 1, (Direction("en", "de"), Direction("de", "en")))
    text = "the sun is in the east"
    expected = [Translator(model, threads=1).translate(text) for model in (toy_model, second)]
    assert expected[0] != expected[1]
    with running(pairs_of(toy_model, second)) as server:
        assert server.translate(text).json()["translatedText"] == expected[0]
        assert server.translate(text, source="de", target="en-GB").json()["translatedText"] == expected[1]
        targets = server.get("/v2/languages?type=target").json()
        assert [each["language"] for each in targets] == ["DE", "EN-GB", "EN-US"]


def test_a_model_that_states_no_languages_answers_for_any(tmp_path):
    model = babbler(tmp_path, directions=(Direction(),))
    assert list(pairs_of(model, sources=["Dutch"], targets=["fy"]).offered) == [("nl", "fy")]
    with running(pairs_of(model)) as server:
        asked = [("nl", "fy"), ("auto", "de"), ("und", "und"), ("auto", "und")]
        answers = {server.translate("the sun", source=a, target=b).json()["translatedText"] for a, b in asked}
    assert len(answers) == 1 and answers != {"the sun"}


def test_useless_models_are_pointed_out(toy_model):
    with pytest.warns(DragomanWarning, match="adds no language pair"):
        pairs_of(toy_model, toy_model)
    with pytest.raises(DragomanError, match="offers no pair"):
        pairs_of(toy_model, targets=["ja"])


@pytest.mark.parametrize("name", ["sample.srt", "par-hyperlinks.docx"])
def test_a_file_comes_back_as_from_the_command_line(toy, toy_model, tmp_path, name):
    original = data_file(f"formats/{name}")
    dragoman("translate", "--model", toy_model, "-i", original, "-o", tmp_path / name)
    address = toy.upload(name, original.read_bytes()).json()["translatedFileUrl"]
    assert address.startswith(f"{toy.url}/download_file/")
    download = requests.get(address, timeout=WAIT)
    assert download.content == (tmp_path / name).read_bytes() != original.read_bytes()
    assert (
        f'attachment; filename="{original.stem}_de{original.suffix}"'
        in download.headers["Content-Disposition"]
    )


def test_a_text_file_keeps_its_line_ends_as_on_the_command_line(toy, toy_model, tmp_path):
    content = "the sun\r\n\r\n  Zoë is here. it rains ".encode("utf-8-sig")
    (tmp_path / "a.txt").write_bytes(content)
    dragoman("translate", "--model", toy_model, "-i", tmp_path / "a.txt", "-o", tmp_path / "b.txt")
    address = toy.upload("a.txt", content).json()["translatedFileUrl"]
    assert requests.get(address, timeout=WAIT).content == (tmp_path / "b.txt").read_bytes()


def test_a_files_language_is_detected(real, german):
    text = "The house is small.\r\n\r\nWe are leaving.\r\n"
    address = real.upload("notes.TXT", text.encode("utf-16"), source="auto").json()["translatedFileUrl"]
    assert requests.get(address, timeout=WAIT).text == german.translate(text)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.exe", b"MZ", ".docx"),
        ("a.docx", b"PK\x03\x04", "a.docx"),
        ("a.txt", b"%PDF-1.7", "application/pdf"),
    ],
)
def test_bad_files_are_refused_by_name(toy, name, content, reason):
    response = toy.upload(name, content)
    assert response.status_code == 400 and reason in response.json()["error"]


@pytest.mark.slow
def test_files_expire_and_are_bounded(toy_pairs, monkeypatch):
    with running(toy_pairs, keep_files=0.05) as server:
        address = server.upload("a.txt", b"1").json()["translatedFileUrl"]
        until(lambda: requests.get(address, timeout=WAIT).status_code == 404)
        assert server.metric("dragoman_download_bytes") == 0
    monkeypatch.setattr(uploads, "MOST_HELD", 1)
    with running(toy_pairs) as server:
        first, second = server.upload("a.txt", b"1"), server.upload("b.txt", b"2")
        assert second.status_code == 429 and second.headers["Retry-After"]
        assert requests.get(first.json()["translatedFileUrl"], timeout=WAIT).content == b"1"
        assert server.upload("b.txt", b"2").ok  # The first has been fetched, and makes room.


def test_metrics(toy_pairs):
    with running(toy_pairs) as server:
        server.translate("a sun")
        server.translate("a sun", target="private-words")
        server.get("/private-words")
        server.get("/download_file/private-words")
        server.post("/download_file/private-words")
        assert server.metric("dragoman_requests_total", route="/translate", status="200") == 1
        assert server.metric("dragoman_request_seconds_count", route="/translate") == 2
        assert server.metric("dragoman_characters_total", source="en", target="de") == 5
        server.get("/v2/usage")
        assert server.metric("dragoman_requests_total", route="/v2/usage") == 1
        assert "private" not in server.get("/metrics").text


def test_each_served_target_has_its_own_language_tag(tmp_path):
    tags = {None: "", "fr": ">>fr<<", "es": ">>es<<", "zh": ">>cmn<<", "zh-Hant": ">>cmn_Hant<<"}
    model = babbler(tmp_path, directions=tuple(Direction("en", *each) for each in tags.items()))
    narrowed = pairs_of(model, targets=["fr", "es"])
    assert [direction.prompt for [(_, direction)] in narrowed.routes.values()] == [">>fr<<", ">>es<<"]
    with running(pairs_of(model)) as server:
        assert server.translate("the sun", source="en", target="ja").status_code == 400
        assert server.translate("the sun", source="en-GB", target="zt").status_code == 200
    found = [pairs_of(model).find("en", target)[1] for target in ("zh-TW", "zh-Hant", "zh-CN", "fr-CA")]
    assert found == ["zh-Hant", "zh-Hant", "zh", "fr"]
