"""The page, in headless Chromium. What it shows is compared with what `Translator` gives."""

import re
from contextlib import contextmanager

import pytest
import requests
from playwright.sync_api import expect
from support.browsers import PHONE, chromium, watched_page
from support.released import ADDITIONS
from support.samples import SAMPLES
from support.servers import EN_DE, WAIT, babbler, pairs_of, running, until

from dragoman.model_store.config import Direction

SMALL, MEETING = "The house is small.", "The meeting was put off."
MARKUP = "<img src=x onerror=alert(1)>"
FIFTY = (  # noqa: SIM905
    "af ar az be bg bn bs ca cs da de el es et fa fi fr gu he hi hr hu id is it ja kn ko lt lv ml ms mt nb "
    "nl pl pt ro ru sk sl sq sv ta te th tr uk ur vi"
).split()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def opened(browser, server, **options):
    with watched_page(browser, f"{server.url}/", **options) as page:
        page.goto(server.url)
        expect(page.get_by_label("Source language")).to_have_value("Detect language")
        yield page


@pytest.fixture
def page(browser, real):
    with opened(browser, real, permissions=["clipboard-read", "clipboard-write"]) as page:
        yield page


def write(page, text):
    page.get_by_label("Text to translate").fill(text)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def word(page, text):
    return page.locator("#output").get_by_text(text, exact=True)


def choose_language(page, side, search):
    page.get_by_label(f"{side} language").fill(search)
    press(page, "Enter")


def translated(page):
    expect(page.locator("#output[aria-busy=false] .sentence").first).to_be_attached()
    return page.locator("#output").text_content()


def hold(page, route):
    """Keeps requests from the server. The result waits for the first one, and returns it."""
    held = []
    page.route(f"**/page/{route}", lambda request: held.append(request))

    def first():
        until(lambda: page.evaluate("true") and held)  # Playwright calls handlers only while it is called.
        return held[0]

    return first


def fits_the_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_a_chosen_alternative_is_kept_linked_and_shown(page, german):
    output, lit = page.locator("#output"), page.locator(".lit")
    text = f"🙂 {SMALL} {MEETING}"
    write(page, text)
    expect(output).to_have_text(german.translate(text))
    word(page, "Haus").hover()
    expect(lit).to_have_text(["house", "Haus"])
    box = page.locator("#mirror").get_by_text("small", exact=True).bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 5)
    expect(lit).to_have_text(["small", "klein"])

    _, second = german.details(text, n_best=4).sentences
    chosen = second.alternatives[0].translation
    new_word = max(set(re.findall(r"\w+", chosen)) - set(re.findall(r"\w+", second.translation)))
    alternatives = page.locator("#alternatives button")
    expect(alternatives).to_have_text([each.translation for each in second.alternatives])
    alternatives.first.click()
    expect(output).to_have_text(f"🙂 Das Haus ist klein. {chosen}")
    expect(alternatives.first).to_have_text(second.translation)

    write(page, f"Good morning. {MEETING}")
    expect(output).to_have_text(f"{german.translate('Good morning.')} {chosen}")
    word(page, new_word).hover()
    expect(page.locator("#mirror .lit").first).to_be_attached()
    expect(page.locator("#attention svg")).to_contain_text(new_word)

    choose_language(page, "Target", "fr")
    expect(output).to_contain_text("Bonjour")
    expect(page.locator("#attention svg")).to_contain_text("La")
    expect(page.locator(".corrected")).to_have_count(0)
    write(page, "")
    expect(output).to_be_empty()
    expect(page.locator("#attention")).to_be_hidden()


def test_a_word_is_corrected_by_keyboard_and_the_rest_follows(page, german):
    output = page.locator("#output")
    expect(page.get_by_label("Text to translate")).to_be_focused()
    page.keyboard.insert_text(SMALL)
    assert translated(page) == "Das Haus ist klein."
    press(page, *["ArrowLeft"] * 3)
    expect(page.locator(".lit")).to_have_text(["small", "klein"])

    press(page, "Tab", "Tab", "Tab", "ArrowRight", "Enter")
    expect(page.get_by_label("Your word")).to_have_value("Das")
    page.keyboard.type("Die")
    press(page, "Enter")
    corrected = german.translate(SMALL, prefix="Die ")
    assert "Die Haus" not in corrected
    expect(output).to_have_text(corrected)
    expect(page.locator("#attention svg")).to_contain_text(corrected.split()[1])

    press(page, "ArrowRight")
    expect(page.locator(".lit")).to_have_text(["house", corrected.split()[1]])
    press(page, "Enter")
    other = page.locator("#words b").first.text_content()
    press(page, "ArrowDown", "Enter")
    expect(output).to_have_text(german.translate(SMALL, prefix=f"Die {other} "))
    press(page, "Enter", "Escape")
    expect(output).to_be_focused()
    press(page, "Tab", "Enter")  # Undo
    expect(output).to_have_text(corrected)

    expect(page.locator("#alternatives button").first).to_be_visible()
    stops = []
    while "figure" not in stops[-1:] or "head" not in stops:
        press(page, "Tab")
        stops.append(page.locator(":focus").evaluate("e => e.id || e.name || e.className || e.localName"))
    assert " ".join(dict.fromkeys(stops)) == "undo button files summary kind layer figure show head"


def test_the_arrows_go_on_from_a_clicked_word_and_one_word_can_change_alone(page):
    write(page, SMALL)
    translated(page)
    word(page, "Haus").click()
    press(page, "Escape", "ArrowRight")
    expect(page.locator("#output .lit")).to_have_text("ist")
    word(page, ".").click()
    page.keyboard.type("genug\n")
    expect(page.locator("#output")).to_contain_text("Das Haus ist klein genug")
    page.get_by_text("Undo").click()
    word(page, "Das").click()
    page.get_by_label("Your word").fill("<img>Ein")
    page.get_by_text("Change only this word").click()
    expect(page.locator("#output")).to_have_text("<img>Ein Haus ist klein.")
    assert page.locator("img").count() == 0


def change(page, old, new, only=False):
    word(page, old).click()
    page.get_by_label("Your word").fill(new)
    with page.expect_response("**/page/correction"):
        page.get_by_text("Change only this word" if only else "Change", exact=True).click()


def double_click(page, control, in_between):
    """With the second click after the page has answered the first, as a person's is."""
    control.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        in_between()


def stored(page):
    kept = page.evaluate("JSON.parse(localStorage.getItem('dragoman.corrections'))")
    return [(each["source"], each["translation"]) for each in kept["corrections"]] if kept else []


def carried(page, text):
    with page.expect_request("**/page/sentences") as sent:
        write(page, text)
    translated(page)
    return [tuple(pair) for pair in sent.value.post_data_json["corrections"]]


def test_corrections_stay_in_one_browser_until_they_are_forgotten(browser, real, german):
    small, late = (SMALL, f"Das {MARKUP} ist klein."), "The train is late."
    with opened(browser, real, **PHONE) as page:
        output = page.locator("#output")
        assert carried(page, SMALL) == []
        change(page, "Haus", "Heim", only=True)
        change(page, "Heim", "Haus", only=True)
        translated(page)
        assert stored(page) == []  # That is the machine's own again.
        change(page, "Haus", MARKUP, only=True)
        translated(page)
        assert carried(page, late) == [] and stored(page) == [small]
        change(page, "Zug", "Express", only=True)
        train = late, translated(page)
        assert carried(page, "Two houses were sold.") == [small]

        page.reload()
        assert carried(page, f"{late} {SMALL}") == [small, train]
        expect(page.locator(".corrected")).to_have_text([train[1], small[1]])
        with opened(browser, real) as strangers:
            assert carried(strangers, SMALL) == [] and translated(strangers) == german.translate(SMALL)
        change(page, "klein", "winzig", only=True)
        page.get_by_text("Undo").click()
        translated(page)
        assert stored(page) == [small, train]

        other_tab = page.context.new_page()
        other_tab.goto(real.url)
        page.locator("#corrections summary").press("Enter")
        expect(page.locator("#correction-list bdi")).to_have_text([*small, *train])
        assert fits_the_phone(page) and page.locator("img").count() == 0
        press(page, "Tab", "Tab", "Tab", "Enter")
        expect(output).to_have_text(f"{train[1]} Das Haus ist klein.")
        expect(other_tab.locator("#corrections-note")).to_have_text("1, kept only in this browser")
        press(page, "Enter")  # Bring back
        expect(output).to_have_text(f"{train[1]} {small[1]}")
        press(page, "Tab", "Tab", "Enter")  # Forget all
        expect(output).to_have_text(german.translate(f"{late} {SMALL}"))
        assert page.evaluate("localStorage.getItem('dragoman.corrections')") is None


def test_a_correction_steers_that_person_s_later_sentences_until_it_is_forgotten(browser, real, german):
    later = "The house is very small."
    with opened(browser, real) as page, opened(browser, real) as strangers:
        write(page, SMALL)
        change(page, "Haus", "Gemäuer", only=True)
        translated(page)
        carried(page, later)
        expect(page.locator("#output")).to_contain_text("Gemäuer")
        expect(page.locator("#steered-by")).to_have_text("Steered by your correction: Das Gemäuer ist klein.")
        assert stored(page) == [(SMALL, "Das Gemäuer ist klein.")]  # The steered sentence is the machine's.
        assert carried(strangers, later) == [] and translated(strangers) == german.translate(later)

        page.locator("#corrections summary").click()
        page.get_by_label(f"Forget the correction of {SMALL}").click()
        expect(page.locator("#output")).to_have_text(german.translate(later))
        expect(page.locator("#steered-by")).to_be_empty()


def test_a_release_s_stored_corrections_are_used(browser, real):
    with opened(browser, real) as page:
        content = (ADDITIONS / "corrections.json").read_text()
        page.evaluate("text => localStorage.setItem('dragoman.corrections', text)", content)
        page.reload()
        assert carried(page, SMALL) == [(SMALL, "Das Heim ist klein.")]
        expect(page.locator("#output")).to_have_text("Das Heim ist klein.")


@pytest.mark.parametrize("content", ["{", '{"version": 1, "corrections": [null, 3]}', '{"version": 2}'])
def test_damaged_corrections_are_replaced_and_a_later_releases_are_left(browser, real, content):
    with opened(browser, real) as page:
        page.evaluate("text => localStorage.setItem('dragoman.corrections', text)", content)
        page.reload()
        assert carried(page, SMALL) == []
        change(page, "Haus", "Heim", only=True)
        assert carried(page, "A house.") == [(SMALL, "Das Heim ist klein.")]
        is_left = page.evaluate("localStorage.getItem('dragoman.corrections')") == content
        assert is_left == ("2" in content) == ("until you leave" in page.inner_text("#corrections-note"))


def test_a_wrong_number_keeps_its_warning_until_it_is_right(page):
    output, warnings = page.locator("#output"), page.locator("#warnings")
    write(page, "The house has 15 rooms.")
    assert translated(page) == "Das Haus verfügt über 15 Zimmer."
    for old, new, only in (("15", "50", False), ("Zimmer", "Räume", False), ("Haus", "Heim", True)):
        change(page, old, new, only)
        expect(word(page, new)).to_be_visible()
        expect(warnings).to_have_text("The translation's numbers differ from the source's.")
    expect(output).to_have_text("Das Heim verfügt über 50 Räume.")
    change(page, "50", "15")
    expect(output).to_have_text("Das Heim verfügt über 15 Räume.")
    expect(warnings).to_be_empty()


def test_an_alternative_shows_its_warning_before_and_after_it_is_taken(browser, toy):
    with opened(browser, toy) as page:
        choose_language(page, "Source", "English")
        write(page, "the sun is 4711 red")
        expect(page.locator("#alternatives li").first).to_contain_text("numbers differ")
        first = page.locator("#alternatives button").first
        text = first.text_content()
        assert "4711" not in text
        double_click(page, first, lambda: expect(first).not_to_have_text(text))
        translated(page)
        expect(page.locator(".corrected.doubtful")).to_have_text(text)
        expect(page.locator("#warnings")).to_contain_text("numbers differ")
        page.get_by_text("Undo").click()
        expect(page.locator(".corrected")).to_have_count(0)


def test_an_address_or_a_number_is_one_word(page):
    output, old, new = page.locator("#output"), "https://example.com/a", "https://example.de/a"
    write(page, f"Please visit {old} and pay 1,500.50 dollars.")
    before = translated(page)
    expect(page.locator("#mirror .word", has_text="500")).to_have_text("1,500.50")
    expect(output.locator(".word", has_text="500")).to_have_text(re.compile(r"^1.500.50$"))
    change(page, old, new)
    expect(output).to_have_text(before.replace(old, new))
    change(page, "und", "oder")
    expect(output).to_have_text(before.replace(old, new).replace("und", "oder"))
    expect(page.locator("#warnings")).to_contain_text("missing or has changed")


def test_a_correction_that_works_takes_away_the_error_of_one_that_failed(page):
    write(page, SMALL)
    translated(page)
    change(page, "Haus", "a" * 3000)
    expect(page.get_by_role("alert")).to_contain_text("fewer than 2,000 characters")
    change(page, "Haus", "Gebäude")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_caret_select_all_the_address_and_deleting_do_what_one_expects(page):
    output = page.locator("#output")
    write(page, SMALL)
    translated(page)
    for steps, lit in ((1, ["small", "klein"]), (9, ["house", "Haus"])):
        press(page, *["ArrowLeft"] * steps)
        expect(page.locator(".lit")).to_have_text(lit)
    output.press("Control+a")
    assert page.evaluate("getSelection().toString()") == "Das Haus ist klein."
    page.evaluate("getSelection().removeAllRanges()")

    change(page, "klein", "(sehr klein) und „ganz alt“", only=True)
    for deleted, left in (
        ("sehr", "Das Haus ist (klein) und „ganz alt“."),
        ("ganz", "Das Haus ist (klein) und „alt“."),
        ("(", "Das Haus ist klein) und „alt“."),
        ("klein", "Das Haus ist) und „alt“."),
        ("Das", "Haus ist) und „alt“."),
    ):
        change(page, deleted, "")
        assert translated(page) == left
    page.evaluate("location.hash = 'en/fr'")
    expect(output).to_have_text("La maison est petite.")
    expect(page.get_by_label("Source language")).to_have_value("English")


def test_a_search_for_a_language_starts_afresh_and_tab_takes_it(page):
    target = page.get_by_label("Target language")
    target.click()
    page.get_by_role("option", name="French").click()
    target.click(position={"x": 38, "y": 15})
    press(page, "ArrowLeft", "ArrowRight")
    page.keyboard.type("ger")
    expect(target).to_have_value("ger")
    press(page, "Tab")
    expect(target).to_have_value("German")
    expect(target).not_to_be_focused()
    assert page.url.endswith("#auto/de")


def test_spanish_is_noticed_as_the_page_opens_and_when_english_was_chosen(page):
    write(page, "La casa es pequeña y el jardín es muy grande, pero no tenemos tiempo para cuidarlo.")
    expect(page.get_by_role("alert")).to_contain_text("seems to be Spanish")
    expect(page.locator("#output")).to_be_empty()
    choose_language(page, "Source", "eng")
    expect(page.get_by_role("alert")).to_contain_text("This looks like Spanish, not English.")


def test_fifty_languages_are_searched_swapped_and_remembered(browser, tmp_path):
    directions = [Direction(*pair) for code in FIFTY for pair in (("en", code), (code, "en"))]
    pairs = pairs_of(babbler(tmp_path, directions=tuple(directions)))
    with running(pairs) as server, opened(browser, server, **PHONE) as page:
        source, target = (page.get_by_label(f"{side} language") for side in ("Source", "Target"))
        options = page.get_by_role("option")
        target.tap()
        expect(options).to_have_count(51)
        assert fits_the_phone(page)
        page.keyboard.type("espanol")
        expect(options).to_have_text([re.compile("^Spanish")])
        target.fill("slov")
        press(page, "ArrowDown", "Enter")
        expect(target).to_have_value("Slovenian")
        target.fill("no such")
        press(page, "Enter", "Escape")
        expect(target).to_have_value("Slovenian")
        target.fill("ger")
        options.first.tap()

        write(page, SMALL)
        translation = translated(page)
        expect(source).to_have_value("English (detected)")
        page.get_by_label("Swap the languages").tap()
        expect(page.get_by_label("Text to translate")).to_have_value(translation)
        page.get_by_label("Undo the swap").tap()
        expect(page.get_by_label("Text to translate")).to_have_value(SMALL)
        expect(source).to_have_value("English (detected)")
        expect(page.get_by_label("Undo the swap")).to_be_hidden()
        page.get_by_label("Swap the languages").tap()
        expect(source).to_have_value("German")
        assert fits_the_phone(page)
        page.get_by_label("Text to translate").press("Control+z")
        expect(page.get_by_label("Text to translate")).to_have_value(SMALL)
        expect(target).to_have_value("German")
        press(page, "Control+Shift+z")
        expect(target).to_have_value("English")
        page.reload()
        expect(source).to_have_value("German")
        expect(target).to_have_value("English")
        page.goto(f"{server.url}/?again#en/ar")
        write(page, SMALL)
        translated(page)
        expect(page.locator("#output")).to_have_css("direction", "rtl")


def test_through_english_words_can_be_changed_but_there_is_no_attention(browser, tmp_path):
    halves = [babbler(tmp_path / a, directions=(Direction(a, b),)) for a, b in (("fr", "en"), ("en", "de"))]
    with running(pairs_of(*halves)) as server, opened(browser, server) as page:
        choose_language(page, "Source", "French")
        choose_language(page, "Target", "German")
        write(page, "the sun is red")
        translated(page)
        expect(page.locator("#study-note")).to_contain_text("French to German goes through English")
        expect(page.locator("#attention")).to_be_hidden()
        page.locator("#output .word").first.click()
        other = page.locator("#words b").first.text_content()
        page.get_by_role("option").first.click()
        expect(page.locator(".corrected")).to_have_text(re.compile(f"^{re.escape(other)}"))


def test_right_to_left_text_is_laid_out_and_walked_from_the_right(browser, toy):
    with opened(browser, toy) as page:
        write(page, "the sun is red")
        translated(page)
        page.locator("#output .word").first.click()
        page.get_by_label("Your word").fill("השמש אדומה")
        press(page, "Enter")
        expect(page.locator("#output")).to_contain_text("השמש אדומה")
        assert word(page, "השמש").bounding_box()["x"] > word(page, "אדומה").bounding_box()["x"] > 1000
        press(page, "ArrowLeft")
        expect(page.locator("#output .lit")).to_have_text("אדומה")


def test_terms_are_added_shared_and_removed(browser, real_pairs, german, tmp_path):
    with running(real_pairs, data=tmp_path) as server, opened(browser, server, **PHONE) as page:
        output = page.locator("#output")
        write(page, SMALL)
        translated(page)
        word(page, "Haus").tap()
        page.get_by_label("Your word").fill("Gebäude")
        page.get_by_text("Add to glossary").tap()
        expect(page.get_by_label("Term", exact=True)).to_have_value("house")
        press(page, "Enter")
        expect(output).to_have_text(german.translate(SMALL, glossary={"house": "Gebäude"}))
        page.keyboard.insert_text(MARKUP)
        press(page, "Enter")
        expect(page.locator("#terms bdi")).to_have_text([MARKUP, MARKUP, "house", "Gebäude"])
        page.keyboard.insert_text("x" * 201)
        press(page, "Enter")
        expect(page.locator("#term-problem")).to_contain_text("200")
        assert fits_the_phone(page) and page.locator("img").count() == 0

        page.reload()
        write(page, SMALL)
        expect(output).to_contain_text("Gebäude")
        page.locator("#glossary summary").press("Enter")
        page.get_by_label("Remove house").press("Enter")
        expect(output).to_have_text("Das Haus ist klein.")


def test_a_double_click_removes_one_term_or_file_and_a_term_comes_back(browser, toy_pairs, tmp_path):
    with running(toy_pairs, data=tmp_path) as server, opened(browser, server) as page:

        def stored(**change):
            return server.post("/page/terms", json={**EN_DE, **change}).json()

        terms = stored(add={"cat": "Katze", "dog": "Hund", "sun": "Sonne"})
        page.locator("#glossary summary").click()
        choose_language(page, "Source", "English")
        rows = page.locator("#terms li")
        double_click(page, page.get_by_label("Remove cat"), lambda: expect(rows).to_have_count(2))
        stored(add={"sun": "Stern"})  # By someone else.
        page.get_by_label("Term", exact=True).fill("sun")
        page.get_by_label("Its translation").fill("Licht")
        press(page, "Enter")
        expect(page.locator("#term-undo")).to_contain_text("“sun” was “Stern”.")
        assert stored() == {"dog": "Hund", "sun": "Licht"}
        page.locator("#term-undo button").click()
        expect(page.locator("#term-undo")).to_contain_text("Removed “cat”.")
        page.locator("#term-undo button").click()
        expect(page.locator("#term-undo")).to_be_empty()
        assert stored() == terms | {"sun": "Stern"}

        for name in ("a.tex", "b.tex"):
            expect(choose_file(page, name, "a").locator(".failed")).to_be_visible()
        files = page.locator("#uploads > li")
        double_click(page, page.get_by_label("Remove a.tex"), lambda: expect(files).to_have_count(1))


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_a_key_is_checked_at_once_and_waiting_work_goes_on(browser, toy_pairs, tmp_path):
    (tmp_path / "taken").touch()
    with running(toy_pairs, api_key="k", data=tmp_path / "taken") as server, opened(browser, server) as page:
        choose_language(page, "Source", "English")
        row = choose_file(page, "a.txt", "the sun is red")
        expect(row).to_contain_text("Waiting for the API key")
        for key, reason in (("wrong", "needs an API key"), ("k", "Invalid API key")):
            expect(page.get_by_role("alert")).to_contain_text(reason)
            page.get_by_label("API key").fill(key)
            press(page, "Enter")
        expect(row).to_contain_text("1 passage translated")
        expect(page.get_by_role("alert")).to_have_count(0)

        # This server's folder for glossaries cannot be written.
        page.locator("#glossary summary").click()
        page.get_by_label("Term", exact=True).fill("sun")
        press(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("cannot keep glossaries")


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_doubtful_sentences_are_marked_with_the_reason(page, german):
    doubtful = "Он сказал нет."
    write(page, f"{doubtful}\n{SMALL} {MEETING} We will meet again in the morning.")
    [notice] = german.details(doubtful).warnings
    expect(page.locator("#output .doubtful")).to_have_text([german.translate(doubtful)])
    expect(page.locator("#warnings")).to_be_empty()
    page.get_by_text("1 to check").press("Enter")
    expect(page.locator("#warnings")).to_have_text(notice.message)
    page.locator("#output").press("Enter")
    page.keyboard.type("Er sagte nein.\n")
    expect(page.locator(".corrected")).to_have_text("Er sagte nein.")
    expect(page.get_by_text("to check")).to_be_hidden()


def test_a_correction_that_is_still_on_its_way_survives_typing(page, german):
    write(page, SMALL)
    translated(page)
    held = hold(page, "correction")
    word(page, "Haus").click()
    page.keyboard.type("Gebäude\n")
    write(page, f"{SMALL} {MEETING}")
    expect(page.locator("#output")).to_contain_text(german.translate(MEETING))
    held().continue_()
    expect(page.locator(".corrected")).to_have_text("Das Gebäude ist klein.")


def test_copy_waits_for_the_new_language(page):
    write(page, SMALL)
    translated(page)
    held = hold(page, "sentences")
    choose_language(page, "Target", "French")
    page.get_by_text("Copy").click()
    expect(page.locator("#status")).to_have_text("Translating…")
    held().continue_()
    expect(page.locator("#status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "La maison est petite."


def test_the_page_outlasts_a_restart_with_a_key(browser, real_pairs):
    with running(real_pairs) as server:
        port = server.port
    with watched_page(browser, f"{server.url}/", **PHONE, color_scheme="dark") as page:
        output, alert = page.locator("#output"), page.get_by_role("alert")
        with running(real_pairs, port=port):
            page.goto(server.url)
            write(page, SMALL)
            expect(output).to_have_text("Das Haus ist klein.")
        text = f"The house at https://example.org/{'a' * 80} is small."
        write(page, text)
        expect(alert).to_contain_text("does not answer")
        expect(output).to_have_text("Das Haus ist klein.")
        with running(real_pairs, port=port):
            expect(output).to_contain_text("example.org")
            expect(alert).to_have_count(0)
        assert fits_the_phone(page) and page.evaluate("source.scrollHeight == mirror.offsetHeight")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 26)"

        with running(real_pairs, port=port, api_key="k"):
            write(page, SMALL)
            for key, reason in (("wrong", "needs an API key"), ("k", "Invalid API key")):
                expect(alert).to_contain_text(reason)
                page.get_by_label("API key").fill(key)
                press(page, "Enter")
            expect(output).to_have_text("Das Haus ist klein.")
            expect(page.get_by_label("API key")).to_be_hidden()


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_other_words_move_no_button_when_they_arrive(browser, real, screen):
    with opened(browser, real, **screen) as page:
        write(page, SMALL)
        translated(page)
        held, button = hold(page, "words"), page.get_by_text("Add to glossary")
        word(page, "Haus").click()
        request, place = held(), button.bounding_box()
        request.continue_()
        page.get_by_role("option").first.wait_for()
        assert button.bounding_box() == place


def test_with_a_long_text_messages_and_alternatives_stay_in_sight(browser, real):
    with opened(browser, real, **PHONE) as page:
        write(page, f"{SMALL}\n" * 60 + "Он сказал нет.")
        translated(page)
        page.get_by_text("1 to check").tap()
        expect(page.locator("#output .doubtful")).to_be_in_viewport()
        expect(page.get_by_text("1 to check")).to_be_in_viewport(ratio=0.99)
        word(page, "Haus").nth(20).tap()
        expect(page.locator("#word-editor")).to_be_in_viewport(ratio=0.99)
        page.get_by_role("option").first.wait_for()
        expect(page.locator("#word-editor")).to_be_in_viewport(ratio=0.99)
        press(page, "Escape")
        expect(page.locator("#alternatives button").first).to_be_in_viewport(ratio=0.99)
        write(page, f"{SMALL} " * 501)
        page.mouse.wheel(0, 3000)
        expect(page.locator("header")).not_to_be_in_viewport()
        expect(page.get_by_role("alert")).to_contain_text("over 10,000 characters")
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=0.99)


def choose_file(page, name, text, encoding="utf-8"):
    page.set_input_files("#files", {"name": name, "mimeType": "text/plain", "buffer": text.encode(encoding)})
    return page.locator("#uploads > li").last


def download(page, button):
    with page.expect_download() as started:
        button.press("Enter")
    return started.value.path().read_text()


def test_a_dropped_file_has_a_download_and_a_report_and_its_text_stays_text(browser, real, german):
    text = f"{SMALL}\nLook at {MARKUP} now.\n"
    with opened(browser, real, **PHONE) as page:
        dropped = page.evaluate_handle(
            """([name, text]) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([text], name));
                return transfer;
            }""",
            [f"{MARKUP}.txt", text],
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        row = page.locator("#uploads > li")
        assert download(page, row.get_by_text("Download")) == german.translate(text)
        row.get_by_text("Review report").press("Enter")
        expect(row.locator(".passages li")).to_have_count(2)
        expect(row.locator(".passages")).to_contain_text(german.translate(text).splitlines()[1])
        assert "Das Haus ist klein." in download(page, row.get_by_text("whole report"))
        expect(row.locator(".head")).to_contain_text(MARKUP)
        assert fits_the_phone(page) and page.locator("img").count() == 0


def test_a_pdf_that_cannot_be_set_in_the_script_is_offered_as_text(browser, tmp_path):
    model = babbler(tmp_path, directions=(Direction("en", "ar"),))
    file = {"name": "a.pdf", "mimeType": "application/pdf", "buffer": SAMPLES["pdf"].write([SMALL])}
    with running(pairs_of(model)) as server, opened(browser, server) as page:
        page.set_input_files("#files", file)
        row = page.locator("#uploads > li")
        expect(row.locator(".failed")).to_contain_text(re.compile(r"script of Arabic.* \.txt file\.$"))
        row.get_by_text("Translate its text").press("Enter")
        assert "%PDF" not in download(page, row.get_by_label("Download a_ar.md"))


def test_files_show_their_warnings_and_faults_and_take_the_remedy(page):
    catalogue = 'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "Open"\nmsgstr "Ouvrir"\n'
    expect(choose_file(page, "a.po", catalogue).locator(".warnings")).to_contain_text("none was added")
    row = choose_file(page, "b.po", catalogue + '\nmsgid "Close"\nmsgstr ""\n')
    expect(row.locator(".failed")).to_contain_text(re.compile(r"\bfr\b|French"))
    row = choose_file(page, "a.tex", SMALL)
    expect(row.locator(".failed")).to_contain_text("not in a format that Dragoman reads")
    assert not re.search(r"--\w|file_format|'fr'", page.locator("#uploads").inner_text())
    row.get_by_role("button", name="as plain text").click()
    assert download(page, row.get_by_text("Download")) == "Das Haus ist klein."
    row = choose_file(page, "a.csv", f"id,text\nhouse,{SMALL}\n")
    expect(row.get_by_role("status")).to_have_text("Which columns should be translated?")
    expect(row.get_by_role("group").locator("label")).to_have_text(["id", "text"])
    row.get_by_label("text", exact=True).check()
    press(page, "Enter")
    assert download(page, row.get_by_text("Download")) == "id,text\nhouse,Das Haus ist klein.\n"
    row = choose_file(page, "b.csv", f"house,{SMALL}\n")
    row.get_by_label(SMALL).check()
    row.get_by_label("These are headings").uncheck()
    row.get_by_text("Translate these").click()
    assert download(page, row.get_by_text("Download")) == "house,Das Haus ist klein.\n"
    row = choose_file(page, "a.md", "`дом`\n", "cp1251")
    row.get_by_label("Encoding").select_option(label="Cyrillic (Windows)")
    row.get_by_text("Read it in this encoding").click()
    assert download(page, row.get_by_text("Download")) == "`дом`\n"
    row = choose_file(page, "c.po", f'#, fuzzy\nmsgid "{SMALL}"\nmsgstr "Alt."\n')
    row.get_by_role("button", name="fuzzy entries again").click()
    assert "Das Haus ist klein." in download(page, row.get_by_text("Download"))


def test_a_file_names_its_languages_and_is_translated_again_with_those_chosen_now(page):
    row = choose_file(page, "a.txt", "Ich weiß nicht, wo er seit seiner Abreise wohnt.")
    expect(row.get_by_role("status")).to_have_text("Nothing was translated")
    expect(row).to_contain_text("is in German already")
    expect(row.get_by_text("Download")).to_have_count(0)
    row = choose_file(page, "b.txt", "La casa es pequeña y el jardín es muy grande, pero no tenemos tiempo.")
    expect(row.locator(".failed")).to_contain_text("seems to be Spanish")
    expect(row.locator(".head")).to_contain_text("into German")
    choose_language(page, "Source", "English")
    choose_language(page, "Target", "French")
    row.get_by_text("Translate again").click()
    expect(row.locator(".warnings")).to_contain_text("Choose Spanish as its language")
    expect(row.locator(".head")).to_contain_text("English to French")
    row = choose_file(page, "c.txt", f"{SMALL}\n\nОн сказал нет.\n")
    expect(row.get_by_role("status")).to_have_text("1 passage translated, and 1 left as in the source")


def test_a_file_shows_its_progress_and_can_be_cancelled(page, real):
    row = choose_file(page, "long.txt", "".join(f"The house has {n} rooms.\n" for n in range(4000)))
    expect(row).to_contain_text(re.compile(r"[1-9][\d,]* of 4,000 passages"))
    assert 0 < row.get_by_role("progressbar").evaluate("bar => bar.position") < 1
    with page.expect_response(lambda response: response.request.method == "DELETE") as deleted:
        row.get_by_text("Cancel").press("Enter")
    assert deleted.value.ok
    expect(page.locator("#uploads")).to_be_empty()


def test_a_file_that_has_expired_or_is_too_large_is_explained_in_its_row(browser, toy_pairs):
    with running(toy_pairs, max_file_bytes=10_000) as server, opened(browser, server) as page:
        choose_language(page, "Source", "English")
        with page.expect_response("**/v2/document") as uploaded:
            row = choose_file(page, "a.txt", "the sun is red")
        handle = uploaded.value.json()
        first = download(page, row.get_by_text("Download"))
        requests.delete(f"{server.url}/v2/document/{handle['document_id']}", json=handle, timeout=WAIT)
        row.get_by_text("Download").click()
        expect(row.locator(".failed")).to_contain_text("has expired")
        row.get_by_text("Translate again").click()
        assert download(page, row.get_by_text("Download")) == first
        expect(choose_file(page, "b.txt", "a" * 20_000).locator(".failed")).to_contain_text("10 kB")
        page.route("**/v2/document", lambda route: route.abort())
        expect(choose_file(page, "c.txt", "a").locator(".failed")).to_contain_text("broken off")
