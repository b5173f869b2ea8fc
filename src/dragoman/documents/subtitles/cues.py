"""What all subtitle files share: only the text of cues changes, and a sentence may run through several."""

import bisect
import itertools
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents.blocks import Block, Part
from dragoman.documents.document import Document, text_document
from dragoman.documents.paragraphs import Paragraph, with_gaps
from dragoman.documents.skeleton import Section
from dragoman.documents.subtitles.layout import LINE_WIDTH
from dragoman.documents.token_groups import ends_sentence, inner_bounds, paired_tags, surely_runs_on
from dragoman.documents.tokens import Passage, Token, new_text
from dragoman.files.lines import Layout

LONGEST_PAUSE = 4.0
"""In seconds. No sentence is carried over a longer gap between two cues."""
MOST_WORDS = 60
"""Captions with no punctuation at all are divided between cues after about this many words."""

# A dash or a name before a speaker's words, or a sound's description, is no part of the sentence.
_SPEAKER = re.compile(r"\s*(?:[-–—]|>>|[♪♫])+\s*")
_NEW_TURN = re.compile(r"[-–—♪♫\[(]|>>|[A-Z][A-Z .]{1,30}:")
_VOICE = re.compile(r"<v[ .][^<>]*>")
_DOTS = ("...", "…")
_NO_WORDS = "…"


@dataclass(frozen=True)
class Dialect:
    """How a format spells the text of its cues."""

    markup: re.Pattern[str]
    """A match of its group `space` only parts two words."""
    unescape: Callable[[str], str]
    escape: Callable[[str], str]
    split: Callable[[str], list[str]]
    """Cuts a file into gaps and cues' texts, in turn. It begins with a gap and ends with a text."""
    line_break: str = "\n"
    end_tag: str = "</{}>"
    """Given a tag's name, what must close it at the end of a cue."""


@dataclass
class Cue:
    start: float
    end: float
    before: str
    """All that lies between the last cue's text and this one's."""
    line: int
    lines: list[list[Token]]
    voice: Hashable = None
    """A sentence runs on only into a cue that has the same."""


def cue_document(cues: Sequence[Cue], rest: str, layout: Layout, dialect: Dialect) -> Document:
    """`rest` is what follows the last cue's text."""
    parts = [*_parts(cues, dialect), rest]

    def cut(_: str) -> list[Paragraph]:
        return with_gaps(_paragraphs(parts, dialect))

    return text_document(parts, layout, cut, lambda: _skeleton(cut(""), dialect))


def _skeleton(cues: Sequence[Paragraph], dialect: Dialect) -> Iterator[Section]:
    """Tags go with their words, even into the next cue, where they may have to be opened again."""
    markup = set()
    for cue in cues:
        markup |= {found[0] for found in dialect.markup.finditer(cue.raw) if found.lastgroup != "space"}
        yield Section(cue.gap, (), cue.passages)
    yield Section(frozenset(tag for tag in markup if not tag.startswith("</")))


def _paragraphs(parts: Sequence[Part], dialect: Dialect) -> Iterator[str | Paragraph]:
    """One for each cue. Timings are gaps, so a film can be timed anew and keep its corrections."""
    raws: list[str] = []
    spans: list[tuple[Passage, int, int]] = []
    for part in parts:
        if isinstance(part, Block):
            spans += [(each, len(raws) + each.start, len(raws) + each.stop) for each in part.passages]
        raws += [part] if isinstance(part, str) else [token.raw for token in part.tokens]
    offsets = [0, *itertools.accumulate(map(len, raws))]
    split = dialect.split("".join(raws))
    starts = list(itertools.accumulate(map(len, split)))[::2]
    held: list[list[Passage]] = [[] for _ in starts]
    for passage, start, stop in spans:
        for cue in range(bisect.bisect(starts, offsets[start]) - 1, bisect.bisect(starts, offsets[stop] - 1)):
            held[cue].append(passage)
    for gap, raw, passages in zip(split[::2], split[1::2], held, strict=True):
        yield gap
        if raw:
            yield Paragraph(raw, passages, is_cue=True)


def seconds_of(time: str) -> float:
    clock, _, fraction = time.replace(",", ".").partition(".")
    seconds = 0
    for part in clock.split(":")[:3]:
        seconds = 60 * seconds + int(part)
    return seconds + float(f"0.{fraction}0")


def add_text(tokens: list[Token], raw: str, dialect: Dialect) -> None:
    """Adds a stretch that has no markup to the tokens of a line."""
    speaker = _SPEAKER.match(raw)
    begins_line = speaker and all(token.kind != "text" for token in tokens[-8:])
    if speaker and begins_line and not raw[speaker.end() :][:1].isdigit():
        tokens.append(Token("cut", speaker[0], speaker[0]))
        raw = raw[speaker.end() :]
    if raw:
        tokens.append(Token("text", raw, dialect.unescape(raw).replace("\n", " ").replace("\r", " ")))


def _joins(cues: Sequence[Cue]) -> list[bool]:
    """For each line of each cue, whether its sentence goes on in the next line."""
    lines = [(cue, tokens) for cue in cues for tokens in cue.lines]
    words = ["".join(t.text for t in tokens if t.kind in ("text", "cut")).strip() for _, tokens in lines]
    possible = [*_possible_joins(lines, words), False]
    joins: list[bool] = []
    while len(joins) < len(lines):
        first = len(joins)
        last = possible.index(False, first)
        size = sum(len(line.split()) for line in words[first : last + 1])
        if ends_sentence(words[last]) and size <= MOST_WORDS:
            joins += [True] * (last - first)
        else:  # With no full stop in sight, these may as well be titles, captions or song lines.
            size = 0
            for index in range(first, last):
                size += len(words[index].split())
                full = size >= MOST_WORDS // 2 and lines[index][0] is not lines[index + 1][0]
                joins.append(not full and surely_runs_on(*(w.strip(".…") for w in words[index : index + 2])))
                if not joins[-1]:
                    size = 0
        joins.append(False)
    return joins


def _possible_joins(lines: Sequence[tuple[Cue, list[Token]]], words: Sequence[str]) -> Iterator[bool]:
    voice = None
    for index, (cue, tokens) in enumerate(lines):
        last_voice, voice = voice, next((t.raw for t in tokens if _VOICE.match(t.raw)), voice)
        if index:
            last_cue, before, after = lines[index - 1][0], words[index - 1], words[index]
            adjacent = cue is last_cue or -0.5 <= cue.start - last_cue.end <= LONGEST_PAUSE
            trails_off = before.endswith(_DOTS) and (after.startswith(_DOTS) or after[:1].islower())
            unfinished = trails_off or not (ends_sentence(before) or before.endswith(("]", ")", "♪", "♫")))
            same_turn = voice == last_voice and cue.voice == last_cue.voice and not _NEW_TURN.match(after)
            have_words = all(any(map(str.isalnum, line)) for line in (before, after))
            yield have_words and adjacent and unfinished and same_turn


def _parts(cues: Sequence[Cue], dialect: Dialect) -> Iterator[Part]:
    """A block for each run of cues that share a sentence."""
    joins = iter(_joins(cues))
    chain: list[Token] = []
    line = 0
    runs_on, cut = Token("point", dialect.line_break, is_space=True), Token("cut", dialect.line_break)
    for cue in cues:
        tokens: list[Token] = []
        for own in cue.lines:
            goes_on = next(joins)
            tokens += [*own, runs_on if goes_on else cut]
        lead, middle, trail = _strip_cue_markup(tokens[:-1], continued=bool(chain), goes_on=goes_on)
        if chain:
            chain[-1] = Token("point", chain[-1].raw + cue.before + lead, is_space=True)
        else:
            line = cue.line
            yield cue.before + lead
        chain += [*middle, Token("cut", trail)]
        if not goes_on:
            yield Block(chain, lambda filled: _write(filled, dialect), line)
            chain = []


def _strip_cue_markup(tokens: list[Token], continued: bool, goes_on: bool) -> tuple[str, list[Token], str]:
    """Tags around a whole cue, and the dots that carry a sentence over, stay with their cue."""
    start, stop = inner_bounds(tokens)
    lead, trail = ("".join(token.raw for token in side) for side in (tokens[:start], tokens[stop:]))
    middle = tokens[start:stop]
    if middle and continued and middle[0].kind == "text":
        raw = middle[0].raw
        size = len(raw) - len(raw.lstrip(".… ")) if raw.lstrip().startswith(_DOTS) else 0
        lead, middle[0] = lead + raw[:size], Token("text", raw[size:], middle[0].text[size:])
    if middle and goes_on and middle[-1].kind == "text" and middle[-1].raw.rstrip().endswith(_DOTS):
        raw = middle[-1].raw
        size = len(raw) - len(raw.rstrip(".… "))
        trail, middle[-1] = raw[-size:] + trail, Token("text", raw[:-size], middle[-1].text[:-size])
    return lead, middle, trail


def _write(tokens: Sequence[Token], dialect: Dialect) -> str:
    """Tags end with their cue, so a pair that now reaches over a cue's end is closed and opened again."""
    paired = paired_tags(tokens) if any(token.kind == "point" for token in tokens) else set()
    written: list[str] = []
    opened: list[Token] = []
    share: list[Token] = []
    for index, token in enumerate(tokens[:-1]):
        if token.kind == "point" and token.raw != dialect.line_break and "\n" in token.raw:
            closing = [dialect.end_tag.format(tag.name) for tag in reversed(opened)]
            written += [*_cue_text(share, dialect), *closing, token.raw]
            share = list(opened)
            continue
        share.append(token)
        if index in paired:
            opened = [*opened, token] if token.kind == "open" else opened[:-1]
    return "".join([*written, *_cue_text(share, dialect), tokens[-1].raw])


def _balanced(tokens: Sequence[Token], line_break: str) -> Sequence[Token]:
    """A two-line cue's break is there for the eye. If alignment left it lopsided, it moves to the middle."""
    breaks = [index for index, token in enumerate(tokens) if token.raw == line_break]
    if len(breaks) != 1 or tokens[breaks[0]].kind != "point" or any(token.kind == "cut" for token in tokens):
        return tokens
    sides = tokens[: breaks[0]], tokens[breaks[0] + 1 :]
    short, long = sorted(sum(len(t.text) for t in side if t.kind == "new") for side in sides)
    if not short or (long <= LINE_WIDTH and long <= 4 * short):
        return tokens
    joined = [*sides[0], new_text(" "), *sides[1]]
    spaces, size = [], 0
    for index, token in enumerate(joined):
        if token.kind == "new":
            spaces += [(size + space.start(), index, space) for space in re.finditer(" +", token.text)]
            size += len(token.text)
    _, index, space = min(spaces, key=lambda each: abs(2 * each[0] - size))
    before, after = new_text(space.string[: space.start()]), new_text(space.string[space.end() :])
    return [*joined[:index], before, tokens[breaks[0]], after, *joined[index + 1 :]]


def _cue_text(tokens: Sequence[Token], dialect: Dialect) -> list[str]:
    """A blank line would end the cue, so a line break is written only once words follow it."""
    written: list[str] = []
    has_words = False
    breaks: list[int] = []
    previous = None
    for token in _balanced(tokens, dialect.line_break):
        if token.raw == dialect.line_break:
            # Two cuts in a row are a blank line that the source had.
            if has_words and (not breaks or (previous and previous.kind == token.kind == "cut")):
                breaks.append(len(written))
            written.append("")
        else:
            if token.kind == "atom" or (token.kind in ("new", "text", "cut") and token.text.strip()):
                for place in breaks:
                    written[place] = dialect.line_break
                has_words, breaks = True, []
            written.append(dialect.escape(token.text) if token.kind == "new" else token.raw)
        previous = token
    return written if has_words else [*written, _NO_WORDS]
