"""Plain text whose lines were broken at a margin, as in e-mail and in text copied from a PDF."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath

from dragoman.errors import warn
from dragoman.languages.codes import is_language
from dragoman.text.margins import as_one_line, may_join, without_quote
from dragoman.text.words import is_unspaced

_FULL_LINE = 50  # Characters. A shorter line was ended by its writer, unless its sentence plainly goes on.
_LINES_JUDGED = 200
_WRAPPED_SHARE = 0.15


def unwrap(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each paragraph as one line, with the number of its first line. A quotation keeps its first `>`."""
    first, held = 0, list[str]()
    for number, line in enumerate(lines, 1):
        if held and _continues(held[-1], line):
            held.append(line)
            continue
        if held:
            yield first, as_one_line(held)
        first, held = number, [line]
    if held:
        yield first, as_one_line(held)


def may_be_wrapped(name: str) -> bool:
    """A language's suffix, as in news.en, marks one side of a corpus, whose lines must stay aligned."""
    suffix = PurePath(name).suffix[1:].lower()
    return suffix == "txt" or not is_language(suffix)


def with_wrapping_hint(lines: Iterable[str], place: str) -> Iterator[tuple[int, str]]:
    """The lines as they are, numbered. `place` names a line in the hint, before its number."""
    broken: list[int] = []
    last, has_capitals, number = "", False, 0
    for number, line in enumerate(lines, 1):
        if number <= _LINES_JUDGED:
            # A lower-cased corpus has no capitals, and a list of words no sentences.
            if has_capitals and " " in without_quote(last) and _runs_on(last, line):
                broken.append(number - 1)
            last, has_capitals = line, has_capitals or without_quote(line)[:1].isupper()
        if number == _LINES_JUDGED:
            _hint(broken, number, place)
        yield number, line
    if number < _LINES_JUDGED:
        _hint(broken, number, place)


def _hint(broken: list[int], lines: int, place: str) -> None:
    if broken and len(broken) >= _WRAPPED_SHARE * lines:
        warn(
            f"{place} {broken[0]}: the sentence seems to go on in the next line, and each line is translated "
            "by itself. To join wrapped lines, add --unwrap."
        )


def _runs_on(before: str, after: str) -> bool:
    if not (without_quote(after)[:1].islower() and may_join(before, after)):
        return False
    from dragoman.documents.token_groups import ends_sentence  # Most plain text never needs that module.

    return not ends_sentence(before)


def _continues(before: str, after: str) -> bool:
    width = sum(1 + is_unspaced(character) for character in before.rstrip()[:_FULL_LINE])
    return _runs_on(before, after) or (width >= _FULL_LINE and may_join(before, after))
