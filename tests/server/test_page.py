"""The page, in headless Chromium."""

import pytest
from playwright.sync_api import expect
from support.browsers import chromium, watched_page
from support.servers import babbler, pairs_of, running

from dragoman.model_store.config import Direction

TEXT = "🙂 The house is small. The meeting was put off."


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, real):
    with watched_page(browser, f"{real.url}/") as page:
        page.goto(real.url)
        yield page


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_typing_hovering_and_choosing(page, german):
    output, lit = page.locator("#output"), page.locator(".lit")
    page.get_by_label("Text to translate").fill(TEXT)
    expect(output).to_have_text(german.translate(TEXT))
    output.get_by_text("Haus", exact=True).hover()
    expect(lit).to_have_text(["house", "Haus"])
    page.mouse.move(*middle(page.locator("#mirror").get_by_text("small", exact=True)))
    expect(lit).to_have_text(["small", "klein"])

    first, second = german.details(TEXT, n_best=4).sentences
    wordings = page.locator("#alternatives button")
    expect(wordings).to_have_text([each.translation for each in second.alternatives])
    wordings.first.click()
    expect(output).to_contain_text(f"{first.translation} {second.alternatives[0].translation}")
    expect(wordings.first).to_have_text(second.translation)

    output.get_by_text("Haus", exact=True).click()
    expect(page.locator("#attention svg")).to_contain_text("house")
    page.get_by_label("Target language").select_option("French")
    expect(output).to_contain_text("maison")
    expect(page.locator("#attention svg")).to_contain_text("maison")
    page.get_by_label("Text to translate").fill("")
    expect(output).to_be_empty()
    expect(page.locator("#attention")).to_be_hidden()


def test_the_keyboard_reaches_everything(page):
    expect(page.get_by_label("Text to translate")).to_be_focused()
    page.keyboard.type("The house is small.")
    expect(page.locator("#output")).to_have_text("Das Haus ist klein.")
    expect(page.locator("#attention svg")).to_contain_text("klein")
    expect(page.locator("#alternatives button")).to_have_count(3)
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    expect(page.locator(".lit")).to_have_text(["small", "klein"])
    for key in ("Tab", "Tab", "Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(".lit")).to_have_text(["house", "Haus"])
    stops = []
    for _ in range(12):
        page.keyboard.press("Tab")
        stops.append(page.locator(":focus").evaluate("e => e.id || e.name || e.className || e.localName"))
    assert " ".join(stops) == "button button button files summary kind layer figure show show head figure"
    page.keyboard.press("ArrowRight")
    expect(page.locator(".readout")).to_contain_text("“Das” attends to")


def test_files_are_dropped_or_chosen_and_text_stays_text(page, german):
    markup = "<img src=x onerror=alert(1)>"
    page.get_by_label("Text to translate").fill(f"Look at {markup} and <b>this</b>.")
    expect(page.locator("#output")).to_have_text(german.translate(f"Look at {markup} and <b>this</b>."))
    dropped = page.evaluate_handle(
        """name => {
            const transfer = new DataTransfer();
            transfer.items.add(new File(["The house is small."], name));
            return transfer;
        }""",
        f"{markup}.txt",
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    with page.expect_download() as download:
        page.locator("#uploads a").click()
    assert download.value.path().read_text() == "Das Haus ist klein."
    page.set_input_files("#files", {"name": "a.exe", "mimeType": "text/plain", "buffer": b"MZ"})
    expect(page.locator("#uploads .failed")).to_contain_text(".docx")
    expect(page.locator("#uploads li").first).to_contain_text(markup)
    assert page.locator("img, #output b, #mirror b").count() == 0


def test_languages_can_be_swapped(browser, tmp_path):
    pairs = pairs_of(babbler(tmp_path, directions=(Direction("en", "de"), Direction("de", "en"))))
    with running(pairs) as server, watched_page(browser, f"{server.url}/") as page:
        page.goto(server.url)
        page.get_by_label("Text to translate").fill("The house is small.")
        expect(page.locator("#from option:checked")).to_have_text("English (detected)")
        translation = page.locator("#output").text_content()
        page.get_by_label("Swap the languages").click()
        expect(page.locator("option:checked")).to_have_text(["German", "English"])
        expect(page.get_by_label("Text to translate")).to_have_value(translation)


def test_a_phone_in_dark_mode_with_a_key(browser, real_pairs):
    phone = {"viewport": {"width": 340, "height": 700}, "color_scheme": "dark", "has_touch": True}
    with running(real_pairs, api_key="k") as server, watched_page(browser, f"{server.url}/", **phone) as page:
        page.goto(server.url)
        page.get_by_label("Source language").select_option("Detect language")
        page.get_by_label("Text to translate").fill(
            "The house at https://example.org/" + "a" * 80 + " is small."
        )
        expect(page.get_by_role("alert")).to_have_text("This server needs an API key.")
        page.get_by_label("API key").fill("k")
        page.keyboard.press("Enter")
        page.locator("#output").get_by_text("Haus", exact=True).tap()
        expect(page.locator(".lit")).to_have_text(["house", "Haus"])
        expect(page.locator("#from option:checked")).to_have_text("English (detected)")
        expect(page.locator("#attention svg")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        assert page.evaluate("source.scrollHeight == mirror.offsetHeight")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 26)"
