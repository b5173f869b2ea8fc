"""A model that states no target language cannot be asked for one. It writes the one that it learnt."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from dragoman.errors import DragomanError
from dragoman.languages.codes import language_name, normalise_language
from dragoman.languages.detection import other_language
from dragoman.pipeline.results import TranslatedSegment, Translation
from dragoman.text.segment import plain_text

Result = TypeVar("Result", Translation, TranslatedSegment)

_FEWEST_BYTES, _ENOUGH_BYTES = 30, 300
_LEAST_CONFIDENCE = 0.3  # Below it a model may write nonsense, which the identifier names all the same.
_NEAREST_OTHER = 20  # In CLDR's distances. The identifier confuses Bosnian with Croatian, and their like.


def refuse_several_targets(model: object, targets: Iterable[str]) -> None:
    """`targets` are all that one such model was given."""
    if len(languages := dict.fromkeys(map(normalise_language, targets))) > 1:
        raise DragomanError(
            f"{model} states no target language, so it would write the same for "
            f"{' and '.join(map(language_name, languages))}. Give each language a --model of its own."
        )


@dataclass
class TargetCheck:
    """Holds the beginning of such a model's output to the language that was asked for."""

    model: str
    target: str
    has_passed: bool = False

    def checked(self, results: Generator[Result, None, None]) -> Generator[Result, None, None]:
        sample = ""
        with closing(results):
            for result in results:
                if not self.has_passed:
                    sample = self.extended(sample, result)
                yield result

    def extended(self, sample: str, result: Translation | TranslatedSegment) -> str:
        """What a call has written so far, with one more result. It is refused once it is surely wrong."""
        if text := _sure_text(result):
            sample += f"{text}\n"
            self._check(sample)
        return sample

    def _check(self, sample: str) -> None:
        size = len(sample.encode(errors="ignore"))
        if size < _FEWEST_BYTES:
            return
        found = other_language(sample, self.target)
        if found and not _are_close(found, self.target):
            raise DragomanError(
                f"{self.model} states no target language, and writes {language_name(found)}, "
                f"not {language_name(self.target)}. Choose another --model, or change --to."
            )
        self.has_passed = size >= _ENOUGH_BYTES


def _sure_text(result: Translation | TranslatedSegment) -> str:
    """What the model itself wrote and was sure of. A copy, such as a name, tells nothing."""
    if isinstance(result, Translation):
        written = (each for each in result.sentences if each.translation != each.source)
        return " ".join(each.translation for each in written if each.confidence >= _LEAST_CONFIDENCE)
    return plain_text(result.segment) if result.confidence >= _LEAST_CONFIDENCE else ""


def _are_close(first: str, second: str) -> bool:
    from langcodes import tag_distance

    first, second = (f"{normalise_language(each)}-Latn" for each in (first, second))  # Scripts aside.
    return min(tag_distance(first, second), tag_distance(second, first)) <= _NEAREST_OTHER
