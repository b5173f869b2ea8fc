"""Notices a text that is surely in another language than its session reads."""

from collections.abc import Callable, Iterable, Iterator

from dragoman.errors import DragomanError, WarningKind
from dragoman.languages.codes import language_name
from dragoman.languages.detection import has_parts_in
from dragoman.pipeline.detection.detecting_session import RowSession

SAMPLE = 4000
"""Characters, to tell a text's language by."""
_ENDING = 1000
_LATIN = "la"  # Nearly always a template's lorem ipsum.


def wrong_language(sample: str, name: str, session: RowSession, option: str = "--from {}") -> Iterator[str]:
    """Warnings. Where nobody has vouched for the source language, a text wholly in another is refused."""
    found = session.wrong_language(sample)
    if not found:
        return
    fault, source = f"{name} seems to be {language_name(found)}", language_name(session.source or "")
    advice = f"Add {option.format(found)}, or {option.format('auto')}."
    if not session.is_source_assumed or session.options.raw:
        yield f"{fault}, but is translated from {source}. {advice}"
    elif found == _LATIN:
        return
    # The identifier reads only a beginning, which may be a quotation.
    elif has_parts_in(sample, session.source or "") or not session.wrong_language(sample[-_ENDING:]):
        yield f"{fault} in part. To have that part translated too, add {option.format('auto')}."
    else:
        raise DragomanError(
            f"{fault}, not {source}. {advice} If it is {source}, add {option.format(session.source)}."
        )


def with_language_checked(
    texts: Iterable[str],
    warnings_of: Callable[[str], Iterable[str]],
    warn: Callable[[str, WarningKind], None],
    streaming: bool,
) -> Iterator[str]:
    """The texts, whose beginning is shown to `warnings_of`, such as `wrong_language`.

    A stream's texts cannot be held back, and its first may be a quotation, so they pass before it is judged.
    """
    texts, head, size = iter(texts), list[str](), 0
    for text in texts:
        head.append(text)
        size += len(text) + 1
        if streaming:
            yield text
        if size >= SAMPLE:
            break
    for message in warnings_of(sample_of(head)):
        warn(message, "language")
    if not streaming:
        yield from head
    yield from texts


def sample_of(texts: Iterable[str]) -> str:
    """Their beginning, one a line."""
    sample = ""
    for text in texts:
        sample += f"{text[:SAMPLE]}\n"
        if len(sample) > SAMPLE:
            break
    return sample[:-1][:SAMPLE]
