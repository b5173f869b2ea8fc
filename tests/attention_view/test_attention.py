"""The attention view: its numbers, the self-contained file, and how it behaves in a browser."""

import base64
import dataclasses
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browsers import PHONE, chromium, watched_page
from support.models import random_model, variant

from dragoman import AttentionView, DragomanError, Translator, attend
from dragoman.attention_view.view import view_data

HOSTILE = "</script><img src=x onerror=alert(1)> <!-- \"'&amp;"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("toy"), variant("paper", decoder_layers=3)).path


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def made_up(source=("▁go", ":", "▁the", "▁do", "g", "</s>"), target=("▁der", "▁Hu", "nd", "</s>"), prompt=2):
    """A view with seeded weights: two encoder layers, three decoder layers and two heads."""
    draw, s, t = np.random.default_rng(0).dirichlet, len(source), len(target)
    decoder = np.tril(draw(np.ones(t), (3, 2, t)))
    weights = (
        draw(np.ones(s), (2, 2, s)),
        decoder / decoder.sum(-1, keepdims=True),
        draw(np.ones(s), (3, 2, t)),
    )
    return AttentionView("the dog", "der Hund", source, target, prompt, *weights)


def test_the_weights_are_those_of_the_translation(model):
    translator = Translator(model, threads=1)
    view = attend(translator, "the sun is red", beam=1)
    s, t = len(view.source_pieces), len(view.target_pieces)
    assert view.translation == translator.details("the sun is red", beam=1).translation
    assert (view.encoder.shape, view.decoder.shape, view.cross.shape) == (
        (2, 4, s, s),
        (3, 4, t, t),
        (3, 4, t, s),
    )
    assert not np.triu(view.decoder, 1).any()
    data = json.loads(view_data(view))
    assert (len(data["source"]), len(data["written"]), len(data["read"])) == (s, t, t)
    for kind in ("encoder", "decoder", "cross"):
        weights = getattr(view, kind)
        np.testing.assert_allclose(weights.sum(-1), 1, atol=1e-3)
        packed = np.frombuffer(base64.b64decode(data[kind]["weights"]), np.uint8)
        np.testing.assert_allclose((packed / 255) ** 2, weights.ravel(), atol=0.004)


@pytest.mark.parametrize("text", ["", "  ", "sun " * 2000, ["sun"], "sun \udce9"])
def test_what_cannot_be_shown_is_refused(model, text):
    with pytest.raises(DragomanError):
        attend(Translator(model, threads=1), text)


@pytest.mark.parametrize(
    ("pieces", "words"),
    [
        (["▁un", "kind", ",", "▁", "a", "▁(", "I", "'", "m"], ["unkind", ",", "a", "(", "I'm"]),
        (["▁Zo", "<0xC3>", "<0xAB>", "▁", "<0xE2>", "<0x82>", "<0xAC>"], ["Zoë", "€"]),
        (["Gr", "Ã¼", "ÃŁe", "Ġan", "Ġdich"], ["Grüße", "an", "dich"]),
        (["▁今日", "は", "晴れ"], ["今日", "は", "晴れ"]),
    ],
)
def test_pieces_join_into_words(pieces, words):
    labels = json.loads(view_data(made_up((*pieces, "</s>"), prompt=0)))["source"][:-1]
    assert "".join(("" if each["continues"] else " ") + each["text"] for each in labels).split() == words


def test_a_translation_that_was_cut_off_keeps_its_last_piece():
    data = json.loads(view_data(made_up(target=("▁der", "▁Hund"))))
    assert [each["text"] for each in data["written"]] == ["der", "Hund"]


def test_the_command_needs_neither_torch_nor_the_server(model, tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, fastapi=None, starlette=None, pydantic=None)\n"
        "from dragoman.cli.main import main; sys.exit(main())"
    )
    words = [
        sys.executable,
        "-c",
        script,
        "attention",
        "the sun",
        "--model",
        model,
        "-o",
        tmp_path / "a.html",
    ]
    printed = subprocess.run(words, capture_output=True, check=True).stdout.decode()
    view = attend(Translator(model, threads=1), "the sun")
    assert printed == view.translation + "\n"
    assert (tmp_path / "a.html").read_text() == view.to_html()


def test_the_file_shows_the_right_weights_by_keyboard_and_mouse(browser, tmp_path):
    view, path = made_up(), tmp_path / "view.html"
    view.save(path)
    with watched_page(browser, path.as_uri()) as page:
        page.goto(path.as_uri())
        figure, readout = page.locator(".figure"), page.locator(".readout")

        def choose(**choices):
            for name, value in choices.items():
                page.locator(f"input[name={name}][value='{value}']").click()

        def weight(word):
            return pytest.approx(float(re.search(f"{word} ([\\d.]+)", readout.inner_text())[1]), abs=0.012)

        expect(figure.locator("text")).to_have_text(["der", "Hund", "the", "dog"])
        choose(layer=2, head=1)
        figure.press("End")
        assert view.cross[2, 1, 1:3, 3:5].sum() / 2 == weight("“dog”")
        assert view.cross[2, 1, 1:3][:, [0, 1, 5]].sum() / 2 == weight("special tokens")
        assert figure.locator("line").count() == 2

        choose(kind="encoder", head="all", figure="map")  # The encoder has one layer fewer.
        figure.locator(".ground").hover(position={"x": 40, "y": 10})
        assert readout.inner_text().startswith("“the” attends to “dog”")
        assert view.encoder[1, :, 2, 3:5].sum() / 2 == weight("“dog”")

        choose(kind="decoder", show="words")
        choose(show="special")
        expect(figure.locator("text")).to_have_text(
            ["<start>", "der", "Hu", "·nd", "der", "Hu", "·nd", "<end>"]
        )
        figure.press("ArrowDown")
        expect(readout).to_have_text("“der” attends to “<start>” 1.00")


def test_on_a_phone_the_arrows_go_on_from_a_clicked_word_and_keep_it_in_sight(browser, tmp_path):
    words, path = (*(f"▁w{number}" for number in range(40)), "</s>"), tmp_path / "view.html"
    made_up(words, words, prompt=0).save(path)
    with watched_page(browser, path.as_uri(), **PHONE) as page:
        page.goto(path.as_uri())
        readout = page.locator(".readout")
        for side, says in (("key", "is attended to"), ("query", "attends to")):
            page.locator(f"[data-{side}='3']").click()
            page.mouse.move(0, 0)
            page.keyboard.press("ArrowRight")
            expect(readout).to_contain_text(f"“w4” {says}")
        for key in ("End", "Home", *["ArrowDown"] * 26):
            page.keyboard.press(key)
        expect(readout).to_contain_text("“w26” attends to")
        word = page.locator(".chosen").bounding_box()
        assert 0 <= word["y"] <= readout.bounding_box()["y"] - word["height"]

        page.locator("input[value=map]").click()
        page.locator(".figure").focus()
        for key in ("ArrowDown", "End", "ArrowRight", "End", "ArrowLeft", "ArrowUp"):
            page.keyboard.press(key)
        expect(readout).to_contain_text("“w38” attends to “w38”")
        for part in (".frame", ".chosen[data-key]", ".chosen[data-query]"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.9)


def test_a_picture_is_saved_as_svg_that_needs_no_style(browser, tmp_path):
    view, path = made_up(("▁<b>&\x01", "▁dog", "</s>"), prompt=0), tmp_path / "view.html"
    view.save(path)
    with watched_page(browser, path.as_uri(), color_scheme="dark") as page:
        page.goto(path.as_uri())

        def saved():
            with page.expect_download() as download:
                page.get_by_role("button", name="Save as SVG").press("Enter")
            assert download.value.suggested_filename == "attention-cross-layer-2-head-1.svg"
            text = download.value.path().read_text("utf-8")
            assert "var(" not in text
            return ElementTree.fromstring(text)

        page.locator("input[name=head][value='0']").click()
        page.locator("[data-query='0']").click()
        page.mouse.move(0, 0)
        lines = saved()
        assert [each.text for each in lines.findall(".//{*}text")] == ["der", "Hund", "<b>&\ufffd", "dog"]
        assert len(lines.findall(".//{*}line")) == (view.cross[1, 0, 0, :2] >= 0.03).sum()
        assert lines.find(".//{*}text").get("fill") == "rgb(232, 230, 225)"

        page.locator("input[value=map]").click()
        cells = saved().findall(".//{*}rect[@class='cell']")
        weights = np.stack([view.cross[1, 0, 0, :2], view.cross[1, 0, 1:3, :2].mean(0)]).ravel()
        shades = [float(each.get("fill-opacity")) for each in cells]
        np.testing.assert_allclose(shades, weights / weights.max(), atol=0.02)


def test_a_page_is_not_written_under_a_picture_s_name(tmp_path):
    with pytest.raises(DragomanError, match="Save as SVG"):
        made_up().save(tmp_path / "view.svg")


def test_a_decoder_without_self_attention_is_said_to_lack_it(browser, tmp_path):
    model, path = random_model(tmp_path / "model", variant("ssru")).path, tmp_path / "view.html"
    view = attend(Translator(model, threads=1), "the sun is red", beam=1)
    assert view.decoder.shape == (0, 4, len(view.target_pieces), len(view.target_pieces))
    view.save(path)
    with watched_page(browser, path.as_uri()) as page:
        page.goto(path.as_uri())
        for kind in ("encoder", "cross"):
            page.locator(f"input[value={kind}]").click()
            expect(page.locator("input[value=decoder]")).to_be_disabled()
            expect(page.locator(".lacking")).to_contain_text("no self-attention")
            expect(page.locator(".figure text").first).to_be_visible()


def test_text_stays_text_in_a_notebook(browser, tmp_path):
    view = made_up((HOSTILE, "</s>"), ("<b>x</b>", "</s>"), prompt=0)
    view = dataclasses.replace(view, source=HOSTILE, translation="</title></p><b>x</b>")
    path = tmp_path / "notebook.html"
    path.write_text("<!doctype html><meta charset=utf-8>" + view._repr_html_() + made_up()._repr_html_())
    with watched_page(browser, path.as_uri()) as page:
        page.goto(path.as_uri())
        first, second = (page.locator("iframe").nth(index).content_frame for index in (0, 1))
        expect(first.locator("text")).to_have_text(["<b>x</b>", HOSTILE[:17] + "…"])
        expect(first.locator("h1")).to_have_text(HOSTILE)
        expect(second.locator("text")).to_have_count(4)
        assert first.locator("img, b").count() == page.locator("img, b").count() == 0
