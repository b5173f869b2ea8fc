"""Notices a text that is surely in another language than its session reads."""

from collections.abc import Callable, Iterable, Iterator

from dragoman.errors import DragomanError
from dragoman.languages.codes import language_name
from dragoman.pipeline.detecting import RowSession

SAMPLE = 4000
"""Characters, to tell a text's language by."""
_ENDING = 1000


def wrong_language(sample: str, name: str, session: RowSession, option: str = "--from {}") -> Iterator[str]:
    """Warnings. Where nobody has vouched for the source language, a text in another is refused."""
    found = session.wrong_language(sample)
    if not found:
        return
    fault, source = f"{name} seems to be {language_name(found)}", language_name(session.source or "")
    advice = f"Add {option.format(found)}, or {option.format('auto')}."
    # The identifier reads only a beginning, which may be a quotation.
    if session.is_source_assumed and not session.options.raw and session.wrong_language(sample[-_ENDING:]):
        raise DragomanError(
            f"{fault}, not {source}. {advice} If it is {source}, add {option.format(session.source)}."
        )
    yield f"{fault}, but is translated from {source}. {advice}"


def with_language_checked(
    texts: Iterable[str],
    warnings_of: Callable[[str], Iterable[str]],
    warn: Callable[[str], None],
    streaming: bool,
) -> Iterator[str]:
    """The texts, whose beginning is shown to `warnings_of`, such as `wrong_language`.

    A stream's texts cannot be held back, so it is judged each time that it has doubled, and at its end.
    """

    def judge(sample: str) -> bool:
        message = next(iter(warnings_of(sample)), None)
        if message:
            warn(message)
        return bool(message)

    texts, head, size, judged = iter(texts), list[str](), 0, 0
    for text in texts:
        head.append(text)
        size += len(text) + 1
        is_settled = size >= SAMPLE
        if streaming and (is_settled or size >= 2 * judged):
            is_settled, judged = judge(_sample(head)) or is_settled, size
        if streaming:
            yield text
        if is_settled:
            break
    if size > judged:
        judge(_sample(head))
    if not streaming:
        yield from head
    yield from texts


def _sample(texts: list[str]) -> str:
    return "\n".join(text[:SAMPLE] for text in texts)[:SAMPLE]
