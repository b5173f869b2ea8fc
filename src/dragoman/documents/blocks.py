"""Turns runs of tokens into the passages to translate, and puts their translations back."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents import non_prose
from dragoman.documents.token_groups import LONGEST_RUN, TokenGroup, has_letters, text_of, translatable_runs
from dragoman.documents.tokens import Nested, Passage, Token, Translations, new_text
from dragoman.text.segment import Mark, Segment

Writer = Callable[[Sequence[Token]], str]

_INITIAL = re.compile(r"\W*+\w")


class Block:
    """Tokens that one call of `write` turns back into the file's own syntax.

    `place` is a line number, or else a description. `raw` is what to write if no text changes, where that is
    not simply the tokens joined.
    """

    __slots__ = ("_own", "_raw", "_write", "passages", "tokens")

    def __init__(
        self,
        tokens: Sequence[Token],
        write: Writer,
        place: int | str,
        raw: str | None = None,
        *,
        is_code: bool = False,
    ) -> None:
        self.tokens = tokens
        self._write = write
        self._raw = raw
        self._own = list(_find_passages(tokens, place))
        if is_code:
            self._own = [dataclasses.replace(passage, is_code=True) for passage in self._own]
        inner = [found for token in tokens if token.inner for found in passages_in(token.inner)]
        self.passages = self._own + inner if inner else self._own

    def render(self, translations: Translations, language: str | None = None) -> str:
        """With a `language`, even an empty one, tokens are localised."""
        unchanged = all(translations[passage] == passage.segment for passage in self.passages)
        if unchanged and (language is None or not any(token.localise for token in self.tokens)):
            return "".join(token.raw for token in self.tokens) if self._raw is None else self._raw
        return self._write(self.filled(translations, language))

    def filled(self, translations: Translations, language: str | None = None) -> list[Token]:
        """Its tokens in the translation's order, with new ones for the words."""
        tokens = [
            _with_new_raw(token, translations, language) if token.inner or token.localise else token
            for token in self.tokens
        ]
        filled: list[Token] = []
        done = 0
        # The runs are found again, since keeping them would take many times the file's size.
        for passage, run in zip(self._own, _runs(self.tokens), strict=True):
            if translations[passage] != passage.segment:
                filled += tokens[done : passage.start]
                filled += _refill(run, translations[passage], tokens)
                done = passage.stop
        return filled + tokens[done:]


def _with_new_raw(token: Token, translations: Translations, language: str | None) -> Token:
    raw = render(token.inner, translations, language) if token.inner else token.raw
    if token.localise and language is not None:
        raw = token.localise(raw, language)
    return token if raw == token.raw else dataclasses.replace(token, raw=raw)


Part = str | Block


def passages_in(parts: Iterable[str | Nested]) -> list[Passage]:
    return [passage for part in parts if not isinstance(part, str) for passage in part.passages]


def render(parts: Iterable[str | Nested], translations: Translations, language: str | None = None) -> str:
    return "".join(part if isinstance(part, str) else part.render(translations, language) for part in parts)


def language_to_mark(translations: Translations, target: str | None, kept: str = "") -> str | None:
    """The `language` to render with. A file in which no word changes is not localised. See `Page.render`."""
    changes = any(passage.segment != translation for passage, translation in translations.items())
    return (target or "") if changes or kept else None


def escaping(escape: Callable[[str], str]) -> Writer:
    """The writer for a format in which only the new words need care."""
    return lambda tokens: "".join(
        escape(token.text) if token.kind == "new" else token.raw for token in tokens
    )


@dataclass(slots=True)
class _SegmentTokens:
    """A passage's segment, and what it takes to turn a translation back into tokens."""

    segment: Segment
    groups: list[TokenGroup]
    marks: dict[Mark, TokenGroup]
    bases: dict[Mark, tuple[str, str]]
    """What each formula has taken from the text before it and after it."""


def _find_passages(tokens: Sequence[Token], place: int | str) -> Iterator[Passage]:
    counted = 0
    for run in _runs(tokens):
        start, stop = run.groups[0].start, run.groups[-1].stop
        if isinstance(place, int):
            place += "".join([token.raw for token in tokens[counted:start]]).count("\n")
            counted = start
        yield Passage(run.segment, f"line {place}" if isinstance(place, int) else place, start, stop, tokens)


def _runs(tokens: Sequence[Token]) -> Iterator[_SegmentTokens]:
    for groups in translatable_runs(tokens):
        parts: list[str | Mark] = []
        marks: dict[Mark, TokenGroup] = {}
        for group in groups:
            if group.role == "text":
                parts.append(text_of([group], tokens) if group.script else tokens[group.start].text)
                continue
            if group.is_space and not _ends_with_space(parts):
                parts.append(" ")
            key = (group.partner if group.role == "close" else group.start) - groups[0].start
            spelling = tokens[group.start].text if tokens[group.start].kind == "atom" else ""
            mark = _mark(
                "atom" if group.role == "figure" else group.role, key, spelling, tokens[group.start].count
            )
            marks[mark] = group
            parts.append(mark)
        run = _SegmentTokens(merge_text(parts), groups, marks, {})
        if "formula" in [group.script for group in groups]:
            _take_bases(run)
        if has_letters("".join([part for part in run.segment if isinstance(part, str)])):
            yield run


# A large file repeats these many times over, so one copy serves for all.
_mark = functools.lru_cache(maxsize=4 * LONGEST_RUN)(Mark)
_short_text = functools.lru_cache(maxsize=1024)(str)


def _shared(text: str) -> str:
    return _short_text(text) if len(text) < 4 else text


def _take_bases(run: _SegmentTokens) -> None:
    """The 10 of 10⁶ leaves the text, and the atom is spelled with it, so that it reads as a number."""
    parts = ["", *run.segment, ""]
    for index, mark in enumerate(parts):
        if isinstance(mark, Mark) and run.marks[mark].script == "formula":
            before, after = parts[index - 1], parts[index + 1]
            lead = trail = ""
            if isinstance(before, str):
                lead = non_prose.base_before(before)
                parts[index - 1] = before.removesuffix(lead)
            if isinstance(after, str):
                trail = non_prose.base_after(after)
                parts[index + 1] = after.removeprefix(trail)
            parts[index] = Mark("atom", mark.key, "" if lead[-1:].isalpha() else lead)
            run.bases[mark] = lead, trail
    run.segment = merge_text(parts)


def _ends_with_space(parts: Sequence[str | Mark]) -> bool:
    return bool(parts) and isinstance(parts[-1], str) and parts[-1][-1:].isspace()


def merge_text(parts: Iterable[str | Mark]) -> Segment:
    """With neighbouring strings joined, and no empty ones."""
    merged: list[str | Mark] = []
    text = ""
    for part in parts:
        if isinstance(part, str):
            text += part
        else:
            merged += (_shared(text), part) if text else (part,)
            text = ""
    return (*merged, _shared(text)) if text else tuple(merged)


def _refill(run: _SegmentTokens, translation: Segment, tokens: Sequence[Token]) -> list[Token]:
    glued = _glued_points(run.segment)
    ordinal = next((group for group in run.groups if group.script == "ordinal"), None)
    filled: list[Token] = []
    words = ""
    after_break = False
    for part in _with_initial(run, translation, tokens):
        if isinstance(part, str):
            words += part.lstrip() if after_break or words[-1:].isspace() else part
            continue
        group = run.marks[part]
        lead, trail = run.bases.get(part, ("", ""))
        after_break = group.is_space
        written = words.rstrip() if after_break or part in glued else words
        words = "" if after_break else trail + words[len(written) :]
        filled += _new_tokens(written + lead, ordinal, tokens)
        filled += tokens[group.start : group.stop]
    return [*filled, *_new_tokens(words, ordinal, tokens)]


def _with_initial(run: _SegmentTokens, translation: Segment, tokens: Sequence[Token]) -> Segment:
    """Markup around the first letter, such as a drop cap, belongs to that place and not to the word."""
    source = run.segment
    if isinstance(source[0], str):
        return translation
    at = next(index for index, part in enumerate(source) if isinstance(part, str))
    letter, openings, closings = str(source[at]), source[:at], source[at + 1 : 2 * at + 1]
    pairs = [mark.key for mark in openings if isinstance(mark, Mark) and mark.kind == "open"]
    ends = tuple(Mark("close", key) for key in reversed(pairs))
    if not (len(pairs) == at and closings == ends and _INITIAL.fullmatch(letter) and letter.isupper()):
        return translation
    rest = next((part for part in source[at + 1 :] if isinstance(part, str)), "")
    is_named = any(tokens[group.start].holds == "initial" for group in run.groups[:at])
    parts = merge_text(part for part in translation if part not in openings + closings)
    for index, part in enumerate(parts if is_named or rest[:1].isalpha() else ()):
        if isinstance(part, str) and (found := _INITIAL.match(part)):
            marked = (*openings, found[0], *closings, part[found.end() :])
            return merge_text([*parts[:index], *marked, *parts[index + 1 :]])
    return translation


def _new_tokens(words: str, ordinal: TokenGroup | None, tokens: Sequence[Token]) -> Iterator[Token]:
    """If the source raises the ending of an ordinal, so does the translation, where its language has one."""
    done = 0
    if ordinal:
        for ending in non_prose.ORDINAL_ENDING.finditer(words):
            yield from (new_text(words[done : ending.start()]), tokens[ordinal.start])
            yield from (new_text(ending[0]), tokens[ordinal.stop - 1])
            done = ending.end()
    if done < len(words):
        yield new_text(words[done:])


def _glued_points(segment: Segment) -> set[Mark]:
    """Points that follow a word with no space, as a footnote's mark does."""
    glued = set()
    after_word = False
    for part in segment:
        if isinstance(part, str):
            after_word = not part[-1].isspace()
        elif part.kind == "point" and after_word:
            glued.add(part)
        elif part.kind == "atom":
            after_word = True
    return glued
