"""The paper's page: its numbers against other computations, its listings, and its use in a browser."""

import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import html5lib
import numpy as np
import pytest
import torch
from playwright.sync_api import expect
from support.browsers import PHONE, chromium, watched_page
from support.manual import ROOT
from support.models import VARIANTS, random_model, random_weights, variant

import dragoman
from dragoman import DragomanError, Tokenizer, Transformer, Translator, draw_paper
from dragoman.cli.main import main
from dragoman.decoding.backend import ScoreRequest, SearchOptions, SearchRequest
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.model_store.locate import locate
from dragoman.paper_page.formulas import formulas
from dragoman.studies.published import STUDIES
from dragoman.training.optimiser import learning_rate
from dragoman.training.settings import TrainingSettings

pytestmark = pytest.mark.slow

TEXT = "the sun is red"
HOSTILE = "</script><img src=x onerror=alert(1)> <!-- \"'&amp; {{ 7 * 7 }}"
PACKAGE = Path(dragoman.__file__).parent


def weights_of(name):
    """With a pull towards the end token, so that an untrained model soon stops."""
    weights = random_weights(variant(name, output_bias=True))
    weights["output_bias"][0] = 3
    return weights


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """A variant's folder, which also holds its page."""
    root = tmp_path_factory.mktemp("drawn")

    def draw(name):
        if not (root / name).exists():
            random_model(root / name, variant(name, output_bias=True), weights=weights_of(name))
            draw_paper(TEXT, model=root / name, out=root / name)
        return root / name

    return draw


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def parsed(html):
    return html5lib.parse(html, namespaceHTMLElements=False)


def data_of(html):
    data = json.loads(re.search(r'id="data">(.*?)</script>', html)[1])
    for name, packed in data["arrays"].items():
        data[name] = np.frombuffer(base64.b64decode(packed["values"]), "<f4").reshape(packed["shape"])
    return data


def page_in(folder):
    return (folder / "index.html").read_text("utf-8")


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def close(actual, expected, tolerance=2e-4):
    np.testing.assert_allclose(actual, expected, atol=tolerance)


def test_the_encoder_s_numbers_are_those_of_the_paper_s_formulas(drawn):
    data, weights = data_of(page_in(drawn("paper"))), weights_of("paper")
    rows = weights["embedding.weight"][Tokenizer.load(drawn("paper")).source_ids(TEXT)]
    angles = np.arange(len(rows))[:, None] / 10000 ** (np.arange(32) // 2 * 2 / 32)
    sinusoids = np.where(np.arange(32) % 2, np.cos(angles), np.sin(angles))
    for name, expected in {"embedding": rows, "position": sinusoids, "sinusoids": sinusoids}.items():
        close(data[name], expected)
    x = rows * 32**0.5 + sinusoids

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    for layer in range(2):
        own, found = f"encoder.layers.{layer}", {"layer_input": x}
        for name in ("query", "key", "value"):
            found[name] = linear(x, f"{own}.self_attention.{name}").reshape(-1, 4, 8)
        found["encoder"] = softmax(np.einsum("qhd,khd->hqk", found["query"], found["key"]) / 8**0.5)
        found["heads"] = np.einsum("hqk,khd->qhd", found["encoder"], found["value"]).reshape(-1, 32)
        found["attended"] = linear(found["heads"], f"{own}.self_attention.output")
        x = norm(x + found["attended"], f"{own}.self_attention_norm")
        found["after_attention"] = found["feed_forward_input"] = x
        found["hidden"] = np.maximum(0, linear(x, f"{own}.feed_forward.inner"))
        found["fed_forward"] = linear(found["hidden"], f"{own}.feed_forward.outer")
        x = found["layer_output"] = norm(x + found["fed_forward"], f"{own}.feed_forward_norm")
        for name, expected in found.items():
            close(data[name][layer], expected)
    logits = data["state"] @ weights["embedding.weight"].T + weights["output_bias"]
    for output, row in zip(data["outputs"], logits, strict=True):  # The last token is banned.
        close([each["logit"] for each in output["pieces"][:8]], np.sort(row[:-1])[::-1][:8])
        close(output["log_total"], np.log(np.exp(row).sum()))
        close(output["mean_log_prob"], np.log(softmax(row)).mean())


@pytest.mark.parametrize("name", ["paper", "t5", "rotary", "ssru", "bart", "marian", "odd-sizes"])
def test_the_search_the_attention_and_the_output_are_the_native_engine_s(drawn, name):
    html = page_in(drawn(name))
    data, engine = data_of(html), Engine(locate(drawn(name)), EngineOptions(precision="float32"))
    framing, source = engine.framing(), Tokenizer.load(drawn(name)).source_ids(TEXT)

    def job():
        found = yield SearchRequest(source, framing, SearchOptions(4, 0.6, len(source) + 50, n_best=4))
        written = [*found[0].ids, *[framing.end] * found[0].ended]
        return found, (yield ScoreRequest(source, written, attention=True))

    [(found, scores)] = engine.run([job()])
    for kind, expected in vars(scores.attention).items():
        close(data[kind].ravel(), expected.ravel())
    chosen = [piece for output in data["outputs"] for piece in output["pieces"] if piece["chosen"]]
    close([each["log_prob"] for each in chosen], scores.log_probs)
    path = [(place, each) for step in data["beam"] for place, each in enumerate(step) if each["best"]]
    assert [each["piece"] for _, each in path] == [each["piece"] for each in chosen] == data["written"]
    assert [each["parent"] for _, each in path[1:]] == [place for place, _ in path[:-1]]
    close([each["log_prob"] for _, each in path], np.cumsum(scores.log_probs), 2e-3)
    shown = [row.findall("td")[-1].text for row in parsed(html).findall(".//table[@id='finished']/tbody/tr")]
    close([float(each.replace("−", "-")) for each in shown], [each.score for each in found], 2e-3)
    assert (data["decoder_allowed"] == np.tri(len(chosen))).all()


def test_departures_are_named_beside_the_paper_s_own_form(drawn):
    def departures(name):
        sections = parsed(page_in(drawn(name))).iter("section")
        return {each.get("id") for each in sections if each.find("p[@class='departure']") is not None}

    assert departures("paper") == {"output"}  # For the bias that makes it stop.
    assert departures("ssru") == {"positions", "heads", "masks", "output"}
    assert departures("t5") == {"embeddings", "positions", "keys", "residual", "feed-forward", "output"}
    for name in ("t5", "ssru"):
        for form in (variant("paper"), variant(name, output_bias=True)):
            assert all(line in page_in(drawn(name)) for lines in formulas(form).values() for line in lines)


def test_every_variant_s_formulas_are_well_formed():
    for name in VARIANTS:
        for line in (line for lines in formulas(variant(name)).values() for line in lines):
            tree = ElementTree.fromstring(line.replace("&ensp;", " "))
            assert all(len(each) == 2 for tag in ("mfrac", "msup", "msub") for each in tree.iter(tag))
            assert not set("{}_") & set("".join(tree.itertext()))


@pytest.mark.parametrize(("name", "skipped"), [("paper", "sublayer(norm(x))"), ("t5", "return norm(x +")])
def test_the_listings_are_the_source_and_say_what_did_not_run(drawn, name, skipped):
    page = parsed(page_in(drawn(name)))
    for listing in page.iter("details"):
        source = (PACKAGE / listing.get("data-path")).read_text("utf-8").split("\n")
        for line in listing.findall("pre/span"):
            assert line.text.strip() == source[int(line.get("data-line")) - 1].strip()
    [line] = page.findall(".//section[@id='residual']//span[@class='skipped']")
    assert skipped in line.text
    steps = [each for each in page.iter("section") if each.get("id") != "results"]
    assert all(each.find("details") is not None for each in steps)


def test_results_come_from_the_studies_own_files(drawn):
    page, folder = parsed(page_in(drawn("paper"))), PACKAGE / "studies" / "results"
    assert {file.stem for file in folder.iterdir()} <= {study.name for study in STUDIES}
    for study in STUDIES:
        shown, file = page.find(f".//article[@id='study-{study.name}']"), folder / f"{study.name}.json"
        stored = json.loads(file.read_text("utf-8")) if file.exists() else None
        runs = stored["runs"] if stored and stored["study"] == "ablation" else None
        finished = [run["bleu"] is not None for run in runs] if runs else [bool(stored)]
        assert (shown.find("h3/span").text == "measured") == all(finished)
        assert (shown.find("h3/span").text == study.absent) == (not any(finished))
        assert (shown.find(".//table") is not None) == bool(stored)
    counts = json.loads((folder / "pronouns.json").read_text("utf-8"))["counts"]
    rows = page.findall(".//article[@id='study-pronouns']//tbody/tr")
    assert [(row[0].text, int(row[1].text.split()[0])) for row in rows] == [
        (each["edit"], each["subject"]) for each in counts
    ]


@pytest.mark.parametrize(
    ("name", "column"), [("heads", 1), ("syntax", 2), ("syntax-firefox", 2), ("pronouns", 1), ("pronouns", 2)]
)
def test_the_manual_quotes_the_same_results(drawn, name, column):
    manual = (ROOT / "docs" / "experiments.md").read_text("utf-8").replace("%", "")
    rows = parsed(page_in(drawn("paper"))).findall(f".//article[@id='study-{name}']//tbody/tr")
    assert rows
    assert not [row[column].text for row in rows if row[column].text.replace("%", "") not in manual]


def test_the_page_says_when_a_stock_module_is_hooked_or_changed(drawn):
    model = Transformer.load(drawn("paper"))
    assert "of its own. The numbers" not in page_in(drawn("paper"))
    with dragoman.silence_heads(model, "1.1"):
        assert "has hooks of its own" in draw_paper(TEXT, model=model).html
    model.encoder.layers[0].feed_forward.activation = torch.nn.GELU()
    assert "has code of its own" in draw_paper(TEXT, model=model).html


def test_a_module_is_drawn_as_it_runs(drawn):
    class Squared(Transformer):
        def __init__(self, architecture, dropout):
            super().__init__(architecture, dropout)
            self.encoder.layers[0].feed_forward.activation.forward = lambda x: x.relu().square()

    model = Squared.load(drawn("paper"), dropout=0.5).train()
    html = draw_paper(TEXT, model=model).html
    close(data_of(html)["hidden"][0], data_of(page_in(drawn("paper")))["hidden"][0] ** 2)
    assert "code of its own" in html
    assert model.training
    model.encoder.layers[0].feed_forward = torch.nn.Identity()
    with pytest.raises(DragomanError, match=r"encoder\.layers\.0\.feed_forward\.outer"):
        draw_paper(TEXT, model=model)


def test_the_command_replaces_only_its_own_page(drawn, tmp_path, capsys):
    command = ["paper", "--model", str(drawn("paper")), "--out", str(tmp_path / "new" / "page")]
    assert main(command) == main([*command, TEXT]) == 0
    assert page_in(tmp_path / "new" / "page") == page_in(drawn("paper"))
    assert str(drawn("paper").parent) not in page_in(drawn("paper"))
    (tmp_path / "index.html").write_text("mine")
    assert main([*command, "--out", str(tmp_path)]) == 1
    assert "Choose another --out" in capsys.readouterr().err
    assert page_in(tmp_path) == "mine"


@pytest.mark.parametrize("text", ["", " \n", "x " * 101, "sun " * 5000, ["sun"], "sun \udce9"], ids=len)
def test_what_cannot_be_followed_is_refused(drawn, text):
    with pytest.raises(DragomanError):
        draw_paper(text, model=drawn("paper"))


def test_a_real_model_writes_its_own_translation(firefox_en_pt, firefox_pt_en):
    page = draw_paper(model=firefox_en_pt)
    translator = Translator(firefox_en_pt, precision="float32")
    assert page.translation == translator.translate(page.source, raw=True, beam=4, length_penalty=0.6)
    with pytest.raises(DragomanError, match="Give a sentence in Portuguese"):
        draw_paper(model=firefox_pt_en)


def numbers(locator):
    texts = " ".join(locator.all_inner_texts()).replace("−", "-").replace("∞", "inf")
    return np.array([float(each) for each in re.findall(r"-?(?:\d+\.\d+|inf)", texts)])


def opened(browser, folder, **options):
    return watched_page(browser, folder.as_uri(), **options)


@pytest.mark.parametrize("name", ["paper", "t5", "rotary", "relative-window"])
def test_the_scores_shown_give_the_model_s_weights_for_what_the_keyboard_chooses(browser, drawn, name):
    data = data_of(page_in(drawn(name)))
    with opened(browser, drawn(name)) as page:
        page.goto((drawn(name) / "index.html").as_uri())
        page.locator("#encoder-chooser select").first.focus()
        for key in ("Home", "Tab", "End", "Tab", "ArrowDown", "ArrowDown", "Tab", "ArrowRight"):
            page.keyboard.press(key)
        expect(page.locator("#encoder-chooser select").first).to_have_value("1")
        products, scores, weights = numbers(page.locator("#keys-figure td")).reshape(-1, 3).T
        close(products, data["key"][1, :, 2] @ data["query"][1, 1, 2], 0.006)
        close(weights, data["encoder"][1, 2, 1], 0.006)
        close(softmax(scores), weights, 0.012)
        close(numbers(page.locator("[data-vector=hidden] .numbers")), data["hidden"][1, 1, :4], 0.006)
        page.locator("#decoder-chooser select").first.press("End")
        close(numbers(page.locator("#cross-figure td"))[::2], data["cross"][0, 0, -1], 0.006)
        expect(page.locator("#output-figure .chosen th")).to_have_text(data["written"][-1])


def test_the_reader_s_changes_give_what_the_code_gives(browser, drawn):
    with opened(browser, drawn("paper")) as page:
        page.goto((drawn("paper") / "index.html").as_uri())
        answer = page.locator("#example-answer")
        expect(page.locator("#example-figure td.bars")).to_have_text(["0.63", "0.23", "0.14"])
        expect(answer).to_contain_text("(0.77, 0.37)")
        page.get_by_label("Query, number 3").fill("")
        expect(answer).to_have_text("Give a number in every box.")
        page.keyboard.type("-2.5")
        page.get_by_label("Mask key 2").press("Space")
        page.get_by_label("Divide by").press("Space")
        rows = [[1, 1, -2.5, 1]], [[1.0, 1, 1, 1], [1, 0, 0, 0]], [[1.0, 0], [1, 1]]
        expected = torch.nn.functional.scaled_dot_product_attention(*map(torch.tensor, rows), scale=1)
        close(numbers(answer), expected[0], 0.006)
        for key in (1, 3):
            page.get_by_label(f"Mask key {key}").press("Space")
        expect(answer).to_contain_text("(0.00, 0.00)")
        page.get_by_role("button", name="Reset").press("Enter")
        expect(answer).to_contain_text("(0.77, 0.37)")

        page.locator("[name=warmup]").press("Home")
        page.locator("[name=width]").press("ArrowLeft")
        rate = learning_rate(TrainingSettings(warmup_steps=500), 448, 500, 0)
        close(numbers(page.locator("#schedule-answer"))[0], rate, 6e-6)

        model, tokenizer = Transformer.load(drawn("paper")), Tokenizer.load(drawn("paper"))
        logits = model(torch.tensor([tokenizer.source_ids(TEXT)]), torch.tensor([[tokenizer.start]]))[0]
        pieces = [tokenizer.vocabulary.target_piece(token) for token in range(logits.shape[1])]
        right = torch.tensor([pieces.index(data_of(page_in(drawn("paper")))["written"][0])])
        page.locator("#smoother select").press("Home")
        for key, smoothing in (("ArrowRight", 0.11), ("Home", 0.0), ("End", 0.5)):
            page.locator("[name=smoothing]").press(key)
            loss = dragoman.label_smoothed_cross_entropy(logits, right, smoothing).item()
            close(numbers(page.locator("#smoothing-answer"))[0], loss, 1e-3)


def test_on_a_phone_text_stays_text_nothing_sticks_out_and_pictures_are_saved(browser, drawn, tmp_path):
    draw_paper(HOSTILE, model=drawn("ssru"), out=tmp_path)
    with opened(browser, tmp_path, **PHONE) as page:
        page.goto((tmp_path / "index.html").as_uri())
        expect(page.locator("#source")).to_have_text(HOSTILE)
        assert page.locator("img").count() == 0
        page.locator("#pieces-figure input").nth(2).tap()
        expect(page.locator("#embeddings-figure .title")).to_contain_text("at position 2")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
        for figure in ("view", "masks-figure", "beam-figure"):
            with page.expect_download() as download:
                page.locator(f"#{figure} .save-svg").press("Enter")
            texts = ElementTree.parse(download.value.path()).findall(".//{*}text")
            assert len(texts) == page.locator(f"#{figure} text").count() > 0


def test_the_verdicts_quote_the_experiments():
    paper, manual = (
        (ROOT / "docs" / name).read_text("utf-8").replace("%", "") for name in ("paper.md", "experiments.md")
    )
    quoted = re.findall(r"[+−]?\d[\d.]* ± \d+(?:\.\d+)?", paper)
    assert quoted and [figure for figure in quoted if figure not in manual] == []
