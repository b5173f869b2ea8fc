"""Markup that is not prose. Markdown holds the same tags, and must treat them alike."""

import numpy as np
import pytest
from support.segments import by_hand, sketches, translated

from dragoman.documents.formats import parse
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.alignment.tags import flatten, project, unflatten
from dragoman.pipeline.results import SentenceResult
from dragoman.text.segment import Mark
from dragoman.text.spans import ATOM, NUMBER_ATOM
from dragoman.text.words import word_ranges

both = pytest.mark.parametrize("name", ["a.html", "a.md"])


@both
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("About 10<sup>6</sup> cells", "About ● cells"),
        ("About 1.5 × 10<sup>&minus;3</sup> of it", "About 1.5 × ● of it"),
        ("It has 50 km<sup>2</sup>, or 7m<sup>2</sup>.", "It has 50 ●, or ●."),
        ("Add H<sub>2</sub>SO<sub>4</sub> and Ca<sup>2+</sup> to H<sub>2</sub>O.", "Add ● and ● to ●."),
        ("So <i>x</i><sup>2</sup> and <i>V</i><sub>max</sub> grow.", "So ● and ● grow."),
        ("Use <sup>14</sup>C here.", "Use ● here."),
        ('Take 2<span style="vertical-align: super">n</span> steps.', "Take ● steps."),
        ("Prices rose sharply<sup>2</sup> last year.", "Prices rose sharply¦ last year."),
        ("We saw it<sup>1,2</sup> in 2020<sup>3</sup> too<sup>iii</sup>.", "We saw it¦ in 2020¦ too¦."),
        ('It is 10<sup><a href="#n">[note 1]</a></sup> now.', "It is 10¦ now."),
        ('It is 10<a href="#n"><sup>1</sup></a> or so<a href="#n">[2]</a> now.', "It is 10¦ or so¦ now."),
        ("Try Acme<sup>TM</sup> today.", "Try Acme¦ today."),
        ("On the 5<sup>th</sup> day", "On the 5th day"),
        ("It is so<sup>citation needed</sup> now.", "It is so⟨citation needed⟩ now."),
        ('Our prices<a href="#p">¶</a>', "Our prices"),
        ('Our prices <a href="#p">#</a>', "Our prices"),
        ('Our prices<a href="#p">&#8203;</a>', "Our prices"),
        ('Our prices<a class="headerlink" href="#p">link</a>', "Our prices"),
        ("Press the <b>#</b> key.", "Press the ● key."),
        ('Press <span class="material-icons">delete</span> now.', "Press ● now."),
        ('<i class="material-symbols-outlined">home</i> Start', "Start"),
        ('It has <i lang="fr">joie de vivre</i> too.', "It has ● too."),
        ('Read <a lang="en">English</a> or <a lang="fr">Français</a>.', "Read ● or ●."),
    ],
)
def test_only_prose_is_translated(name, text, expected):
    assert [found.strip() for found in sketches(text, name)] == [expected]
    # Swapping the case twice makes every writer run, and must restore the text.
    once = translated(text, name, _swapped)
    assert once != text
    assert translated(once, name, _swapped) == text or "<sup>th" in text


def _swapped(segment):
    return tuple(part.swapcase() if isinstance(part, str) else part for part in segment)


@both
@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("We saw 10<sup>6</sup> cells.", "@0 Zellen sahen wir.", "10<sup>6</sup> Zellen sahen wir."),
        ("Drink H<sub>2</sub>O now.", "Jetzt @0 trinken.", "Jetzt H<sub>2</sub>O trinken."),
        ("It rose<sup>2</sup> today.", "Es stieg @0heute.", "Es stieg<sup>2</sup> heute."),
        ("On the 5<sup>th</sup> day", "Am 5. Tag", "Am 5. Tag"),
        ("On the 5<sup>th</sup> day", "Le 5e jour", "Le 5<sup>e</sup> jour"),
    ],
)
def test_symbols_come_back_whole(name, text, output, expected):
    assert translated(text, name, by_hand(output)) == expected


def test_a_power_reads_as_a_number_and_a_formula_as_a_name():
    (segment,) = parse(b"Add 10<sup>6</sup> of CO<sub>2</sub>", "a.html").segments
    assert flatten(segment)[0] == f"Add {NUMBER_ATOM} of {ATOM}"


@both
def test_a_formula_alone_is_no_passage(name):
    assert sketches("H<sub>2</sub>O", name) == []


def test_a_note_mark_follows_the_translation_of_its_word():
    """The alignment is exact here, so that only the placing is on trial."""
    source, target = "Prices rose sharply last year.", "Preise sind letztes Jahr stark gestiegen."
    shares = np.eye(6)[[0, 1, 3, 4, 2, 1, 5]]
    alignment = WordAlignment(word_ranges(source), word_ranges(target), shares)
    result = SentenceResult(target, 1.0, alignment=alignment)
    first, second = Mark("point", 0), Mark("point", 1)
    placed = project(
        [(source.index(" last"), first), (source.index("."), second)],
        source,
        result.translation,
        result.copied,
        result.alignment,
    )
    assert unflatten(target, placed) == ("Preise sind letztes Jahr stark", first, " gestiegen", second, ".")
