"""The paper's appendix, tested: do the heads that link "it" to a noun decide its gender in German?"""

import itertools
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError
from dragoman.paths import PathLike
from dragoman.studies.experiment import announced, require_training_extra
from dragoman.studies.head_edits import redirect_heads, silence_heads
from dragoman.studies.heads import find_links
from dragoman.studies.reports import markdown_table, new_figure, results_folder, save_report
from dragoman.studies.uncertainty import percentage
from dragoman.translator import Translator

if TYPE_CHECKING:
    from dragoman.model.transformer import Transformer

NOUNS = {
    "table": ("Tisch", "er"), "mirror": ("Spiegel", "er"), "carpet": ("Teppich", "er"),
    "computer": ("Computer", "er"), "lamp": ("Lampe", "sie"), "door": ("Tür", "sie"),
    "bottle": ("Flasche", "sie"), "camera": ("Kamera", "sie"),
    "bed": ("Bett", "es"), "window": ("Fenster", "es"), "book": ("Buch", "es"), "piano": ("Klavier", "es"),
}  # fmt: skip
"""With each one's German word and pronoun."""
_TESTED = (
    "The {} next to the {} was sold because it was too old.",
    "The {} behind the {} was replaced because it was broken.",
    "The {} near the {} was cleaned because it was dirty.",
)
_FOR_CHOOSING = (
    "The car in front of the house was moved because it was in the way.",
    "The bridge over the river was closed because it was unsafe.",
    "The letter in the box was lost because it was so small.",
    "The tree beside the road fell because it was rotten.",
)
"""Other sentences and other nouns than those tested. "It" is each one's second word."""
_CHOSEN = 2
_PRONOUN = re.compile(r"\b(?:weil|da|denn) (er|sie|es)\b")
_OUTCOMES = ("subject", "other", "neither")


@dataclass(frozen=True)
class PronounCounts:
    """How often the German pronoun had the gender of the subject, of the other noun, or of neither."""

    edit: str
    subject: int
    other: int
    neither: int
    unreadable: int
    """Translations without both of the expected nouns, or without a pronoun."""


@dataclass(frozen=True)
class PronounReport:
    """`str` gives the table in Markdown."""

    heads: tuple[str, ...]
    counts: tuple[PronounCounts, ...]

    def __str__(self) -> str:
        def cells(counts: PronounCounts) -> list[object]:
            values = [getattr(counts, name) for name in _OUTCOMES]
            shares = [f"{each} ({percentage(each / (sum(values) or 1), sum(values))})" for each in values]
            return [counts.edit, *shares, counts.unreadable]

        headings = ["the pronoun's gender", "the subject's", "the other noun's", "neither", "unreadable"]
        return (
            f"{markdown_table(headings, map(cells, self.counts))}\n\nThe chosen heads are "
            f'{" and ".join(self.heads)}. Redirected heads attend from "it" to the other noun. '
            "Shares are of the readable translations, ± a 95% confidence interval."
        )

    def save(self, folder: Path) -> None:
        """Write `pronouns.md`, `pronouns.json` and `pronouns.png`."""
        figure = new_figure(8, 2.8)
        axes, edits, left = figure.subplots(), [each.edit for each in self.counts], [0] * len(self.counts)
        for name, colour in zip(
            (*_OUTCOMES, "unreadable"), ("tab:blue", "tab:red", "0.5", "0.85"), strict=True
        ):
            values = [getattr(each, name) for each in self.counts]
            axes.barh(edits, values, left=left, color=colour, label=name)
            left = [before + value for before, value in zip(left, values, strict=True)]
        axes.set(xlabel="sentences, by the noun whose gender the pronoun has", ylim=(len(edits) - 0.5, -0.5))
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
        save_report(self, figure, folder, "pronouns")


def study_pronouns(
    model: PathLike, *, out: PathLike | None = None, threads: int | None = None, progress: bool = True
) -> PronounReport:
    """Translate 96 English sentences into German, with the heads that link "it" left, silenced or redirected.

    As a control, the same is done to other heads, drawn afresh for every eight sentences.
    """
    require_training_extra("Editing heads")
    folder = results_folder(out)
    from dragoman.model.transformer import Transformer

    ranked = _linking_heads(Translator(model, source="en", target="de", threads=threads))
    chosen, others, module = ranked[:_CHOSEN], sorted(ranked[_CHOSEN:]), Transformer.load(model)
    if len(others) < _CHOSEN:
        raise DragomanError(f"This study needs an encoder with {2 * _CHOSEN} heads or more.")

    def drawn(noun: str) -> list[str]:
        return random.Random(noun).sample(others, _CHOSEN)

    edits: dict[str, Callable[[str], AbstractContextManager[None]]] = {
        "no edit": lambda noun: nullcontext(),
        "chosen heads silenced": lambda noun: silence_heads(module, chosen),
        "other heads silenced": lambda noun: silence_heads(module, drawn(noun)),
        "chosen heads redirected": lambda noun: redirect_heads(module, chosen, "it", noun),
        "other heads redirected": lambda noun: redirect_heads(module, drawn(noun), "it", noun),
    }
    counts = []
    for name, edit in announced(list(edits.items()), "{}", progress):
        found = Counter(_outcomes(module, edit, threads))
        counts.append(PronounCounts(name, *(found[each] for each in (*_OUTCOMES, "unreadable"))))
    report = PronounReport(tuple(chosen), tuple(counts))
    if folder:
        report.save(folder)
    return report


def _linking_heads(translator: Translator) -> list[str]:
    """All encoder heads, by their attention from "it" to its noun."""
    shares: dict[str, float] = {}
    for text in _FOR_CHOOSING:
        for link in find_links(translator, text, "it", text.split()[1]):
            head = f"{link.layer}.{link.head}"
            shares[head] = shares.get(head, 0) + link.share
    return sorted(shares, key=lambda head: -shares[head])


def _outcomes(
    module: "Transformer", edit: Callable[[str], AbstractContextManager[None]], threads: int | None
) -> Iterator[str]:
    templates = itertools.cycle(_TESTED)
    for other in NOUNS:
        subjects = [noun for noun in NOUNS if NOUNS[noun][1] != NOUNS[other][1]]
        texts = [next(templates).format(subject, other) for subject in subjects]
        with edit(other):
            translator = Translator(module, source="en", target="de", threads=threads)
            translations = translator.translate(texts, beam=1, raw=True)
        yield from (
            outcome(text, subject, other) for text, subject in zip(translations, subjects, strict=True)
        )


def outcome(translation: str, subject: str, other: str) -> str:
    pronoun = _PRONOUN.search(translation)
    if not pronoun or not all(NOUNS[noun][0] in translation for noun in (subject, other)):
        return "unreadable"
    return {NOUNS[subject][1]: "subject", NOUNS[other][1]: "other"}.get(pronoun[1], "neither")
