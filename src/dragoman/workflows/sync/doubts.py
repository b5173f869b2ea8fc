"""Why a translation needs a look, and what is plainly wrong with one that a person wrote."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.languages.table import Languages
from dragoman.pipeline.results import TranslatedSegment
from dragoman.text.arguments import broken_forms
from dragoman.text.forms import Form
from dragoman.workflows.sync.records import FUZZY, MEMORY, MODEL, PassageRecord

# The lock file stores these names, beside the kinds of the model's warnings.
BOTH_CHANGED, BORROWED, COPY = "both_changed", "borrowed", "copy"
PUT_BACK, UNFORMATTED = "put_back", "unformatted"
REASONS = {
    PUT_BACK: "This translation was written for an earlier text of its source.",
    BOTH_CHANGED: "The source has changed too, so this translation may be for its old text.",
    BORROWED: "This is a person's translation of the same text in another place. It may not fit here.",
    COPY: "This is the same as its source.",
    FUZZY: "The file marks this as fuzzy, or as in need of review.",
    UNFORMATTED: "This is a person's earlier translation, without its formatting.",
}

_WARNINGS = {
    "cut_off": "The translation was cut off.",
    "looping": "The translation or its source repeats itself.",
    "numbers_differ": "The translation's numbers differ from the source's.",
    "reworded": "The model could not spell its best translation.",
    "span_placed": "The model left out a placeholder or a term. Check where it was put.",
    "text_added": "The translation holds text that its source does not seem to have.",
    "text_dropped": "The translation may leave part of its source out.",
    "units_differ": "The translation and its source differ in a unit.",
    "untranslated": "The model left this text in the source language.",
}
_SENTENCE_WORDS = 4
_LOWER_CASE_WORD = re.compile(r"(?<!\S)[^\W\d_A-Z]+[,.!?]?(?!\S)")


class Problem(NamedTuple):
    """It fails a check. One that `is_stale` fails a sync too."""

    place: str
    message: str
    is_stale: bool = False


def reason(doubt: str) -> str:
    return REASONS.get(doubt) or _WARNINGS.get(doubt, f"The model gave the warning {doubt}.")


def is_sentence(text: str) -> bool:
    """A label or a name may well be the same in two languages."""
    words = text.split()
    is_long = len(words) >= _SENTENCE_WORDS or (len(words) > 1 and text.rstrip().endswith((".", "!", "?")))
    return is_long and bool(_LOWER_CASE_WORD.search(text))


def made_by_machine(record: PassageRecord, results: Sequence[TranslatedSegment]) -> PassageRecord:
    confidences = [each.confidence for each in results if each.origin == MODEL]
    return record._replace(
        origin=MEMORY if results and not confidences else MODEL,
        doubts=tuple(dict.fromkeys(notice.kind for each in results for notice in each.warnings)),
        confidence=round(min(confidences), 2) if confidences else None,
    )


def misfit(forms: Sequence[Form], languages: Languages) -> str | None:
    """What shows that a translation is not of this source."""
    from dragoman.pipeline.checks.numbers import changed_numbers  # Its patterns take a while to compile.

    if any(any(changed_numbers(each.source, each.existing, languages)) for each in forms if each.existing):
        return "has other numbers than its source"
    return broken_forms(forms)


def put_back_problem(place: str) -> Problem:
    """A person may have meant it, or have taken the wrong side of a conflict."""
    return Problem(place, "the translation was written for an earlier text of its source")


def stale_problem(place: str, fault: str) -> Problem:
    return Problem(place, f"the source has changed, and the translation {fault}", is_stale=True)
