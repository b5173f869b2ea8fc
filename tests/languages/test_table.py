import subprocess
import sys

import pytest
from support.resources import data_file

from dragoman.languages.codes import is_language, normalise_language
from dragoman.languages.detection import looks_foreign
from dragoman.languages.table import LANGUAGES, units

POLISH = """
from dragoman.languages.table import LANGUAGES, Language
if {added}:
    LANGUAGES["pl"] = Language(numbers="zero jeden dwa trzy", scales="miliony=6 miliardy=9")
from dragoman.pipeline.checks.numbers import changed_numbers
pairs = [("3 cats", "dwa koty"), ("2 million", "2 miliardy")]
pairs += [("2 cats", "dwa koty"), ("2 million", "2 miliony")]
print(*(int(any(changed_numbers(*pair, ("en", "pl")))) for pair in pairs), "babel" in sys.modules)
for language in ("pl", "yo"):
    changed_numbers("2,500", "2,500", ("en", language))
    print("babel" in sys.modules)
"""


@pytest.mark.parametrize(("added", "found"), [(False, "0 0 0 0"), (True, "1 1 0 0")])
def test_one_row_teaches_the_checks_a_language_and_only_a_rare_one_loads_babel(added, found):
    script = "import sys" + POLISH.format(added=added)
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == f"{found} False\nFalse\nTrue\n"


def test_every_row_can_be_reached_and_names_only_units_that_english_has():
    for code in LANGUAGES:
        assert is_language(code) and normalise_language(code) == code
        assert units(code).keys() <= units("en").keys()


@pytest.mark.parametrize("language", ["en", "de", "pt"])
def test_function_words_tell_a_paragraph_of_english_from_others(language):
    lines = data_file(f"flores/dev.{language}").read_text("utf-8").splitlines()
    paragraphs = [" ".join(lines[start : start + 8]) for start in range(0, 800, 8)]
    assert {looks_foreign(text, "en", str.split) for text in paragraphs} == {language != "en"}


def test_a_headline_full_of_names_does_not_look_foreign():
    def encode(text):  # A vocabulary in which only these names are rare.
        return [piece for word in text.split() for piece in (word if "k" in word.lower() else [word])]

    assert not looks_foreign("Kraftwerk postpone Krakow and Helsinki gigs after Tokyo illness", "en", encode)
    assert looks_foreign("Koncert w Krakowie zostanie krótko przesunięty jak kolejka", "en", encode)
