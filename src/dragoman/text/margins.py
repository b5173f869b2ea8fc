"""Finds the paragraphs of a text that is wrapped at a margin, and lays translations over their lines.

Lists, logs, poems and files with a sentence on each line must stay line for line. What gives wrapping away is
that lines break in mid-sentence, and do so just where the next word would not have fitted.
"""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.words import SENTENCE_ENDS, is_unspaced

_LINES_JUDGED = 1000
_LONGEST_PARAGRAPH = 200
_NARROWEST, _NARROW, _WIDEST = 28, 55, 170
_SHORTEST_RUN_ON = 18
_RAGGED = 0.18  # Of a margin: people, `fmt` and proportional type all break lines earlier than they must.
_STEADY_SHARE, _MID_SENTENCE_SHARE = 0.8, 1 / 3
_SENTENCE_END = re.compile(rf"[{SENTENCE_ENDS}:][\"'”’»«“)\]」』]*\s*$")
_QUOTE = re.compile(r"[ \t]*(?:>[ \t]*)*")
_ITEM = re.compile(r"(?:[-–—*+•·#|]+|\(?\d{1,3}[.)]|\(?[a-z]\))\s")
_LINE_BREAK = re.compile(r"(?<![ \t])[ \t]*\r?\n[ \t>]*")
_RECORD = re.compile(r"\[|\d+[-/:.]\d|[A-Z][a-z]{2} +\d+ \d\d:|[\w.-]+(?:\[\d+\])?: |[A-Z]{4,} ")
_COLUMNS = re.compile(r"\S {3,}\S")


def find_margin(lines: Iterable[str]) -> int | None:
    """The width at which a file's first lines are wrapped, if they are."""
    head = list(itertools.islice(lines, _LINES_JUDGED))
    running_on = (pair for pair in itertools.pairwise(head) if _runs_on(*pair) and _may_be_wrap(*pair))
    widths = sorted(
        _width(before) for before, _ in running_on if before.count(" ") > 1 or not before.isascii()
    )
    margin = widths[len(widths) * 9 // 10] if widths else 0
    if not _NARROWEST <= margin <= _WIDEST:
        return None
    full = [pair for pair in itertools.pairwise(head) if _may_be_wrap(*pair) and _is_full(*pair, margin)]
    wraps = [after for before, after in full if _runs_on(before, after)]
    # Beside a wide margin, short lines are a list. Beside a narrow one, they give verse away.
    expected = sum(width >= margin / 2 or margin < _NARROW for width in widths)
    is_steady = len(wraps) >= max(_STEADY_SHARE * expected, _MID_SENTENCE_SHARE * len(full))
    overlong = sum(
        _is_overlong(*each, margin) for each in zip(["", *head], head, [*head[1:], ""], strict=False)
    )
    # In a script without capitals, one heading looks like a sentence that runs on.
    one_is_enough = margin >= _NARROW and any(without_quote(after)[0].islower() for after in wraps)
    if not is_steady or len(wraps) <= overlong + (not one_is_enough):
        return None
    # Chat and lower-cased corpora break in mid-sentence too, as far as one can see, but never end one.
    ends = [bool(_SENTENCE_END.search(each[-1])) for _, each in paragraphs(head, margin) if len(each) > 1]
    return margin if 2 * sum(ends) >= len(ends) else None


def paragraphs(lines: Iterable[str], margin: int) -> Iterator[tuple[int, list[str]]]:
    """The lines that are to be translated together, with the number of the first. Others come one by one."""
    first, held = 1, list[str]()
    for line in itertools.chain(lines, [None]):
        if held and line is not None and len(held) < _LONGEST_PARAGRAPH and _goes_on(held[-1], line, margin):
            held.append(line)
            continue
        if all(map(_SENTENCE_END.search, held[:-1])) and not any(map(_begins_small, held[1:])):
            yield from enumerate(([each] for each in held), first)
        else:
            yield first, held
        first, held = first + len(held), [line or ""]


def laid_over(translation: str, lines: Sequence[str]) -> list[str]:
    """In as many lines as its source, each with the same indent and about the same share of the text."""
    if len(lines) == 1:
        return [translation]
    text, sizes = without_quote(translation), [len(without_quote(line).rstrip()) for line in lines]
    cuts = [0, *line_starts(text, sizes)]
    shares = (text[start:end].strip(" ") for start, end in itertools.pairwise([*cuts, len(text)]))
    indents = (line.removesuffix(without_quote(line)) for line in lines)
    return [(indent + share).rstrip(" ") for indent, share in zip(indents, shares, strict=True)]


def line_starts(text: str, sizes: Sequence[int]) -> list[int]:
    """Where each line but the first begins, if their lengths are to be in these proportions."""
    gaps = [place for place in range(1, len(text)) if _is_gap(text[place - 1], text[place])]
    starts, taken = [], 0
    for number, size in enumerate(itertools.accumulate(sizes[:-1]), 1):
        wanted, last = len(text) * size / sum(sizes), len(gaps) - (len(sizes) - number)
        after = bisect.bisect(gaps, wanted)
        if 0 < after < len(gaps) and wanted - gaps[after - 1] < gaps[after] - wanted:
            after -= 1
        taken = max(taken, min(after, last))  # Each line gets a word, as long as there are any.
        starts.append(gaps[taken] if taken < len(gaps) else len(text))
        taken += 1
    return starts


def with_wraps_joined(text: str) -> OffsetMap:
    """For a text that someone has pasted, which may be too short or too ragged to show a margin."""
    lines = [line.removesuffix("\r") for line in text.split("\n")]
    wraps = set(_plain_wraps(lines))  # The indexes of the lines that go on in the next.
    if margin := find_margin(lines):
        for number, each in paragraphs(lines, margin):
            wraps.update(range(number - 1, number + len(each) - 2))
    # A full stop between two wraps may be that of "Mr.". If it ends a sentence, the splitter will see that.
    stops = [index + 1 for index in wraps if index + 2 in wraps and lines[index + 1].rstrip().endswith(".")]
    wraps.update(index for index in stops if _may_be_wrap(*lines[index : index + 2]))
    found = enumerate(_LINE_BREAK.finditer(text) if wraps else ())
    return OffsetMap(text, [_joint(each) for index, each in found if index in wraps])


def with_lines_joined(sentence: str) -> OffsetMap:
    return OffsetMap(sentence, map(_joint, _LINE_BREAK.finditer(sentence)))


def _joint(line_break: re.Match[str]) -> Edit:
    text, (start, end) = line_break.string, line_break.span()
    return Edit(start, end, _space_between(text[max(start - 2, 0) : start], text[end : end + 1]))


def _space_between(before: str, after: str) -> str:
    is_hyphenated = before.endswith("-") and before[-2:-1].isalpha()
    return "" if is_hyphenated or (is_unspaced(before[-1:]) and is_unspaced(after[:1])) else " "


def _plain_wraps(lines: Sequence[str]) -> Iterator[int]:
    """The lines of a sentence that begins with a capital, runs on in lower case, and comes to its end."""

    def is_open(index: int) -> bool:
        before, after = lines[index : index + 2]
        is_long = _SHORTEST_RUN_ON <= _width(before) <= _WIDEST
        return is_long and not _SENTENCE_END.search(before) and _may_be_wrap(before, after)

    for are_open, group in itertools.groupby(range(len(lines) - 1), is_open):
        run = list(group) if are_open else []
        while run and not any(mark in lines[run[-1] + 1] for mark in SENTENCE_ENDS):
            run.pop()
        if not run:
            continue
        margin = max(_width(lines[index]) for index in run)
        # A much shorter line is a heading or a greeting.
        full = [index for index in run if _width(lines[index]) >= margin / 2]
        has_start = any(map(str.isupper, lines[run[0]]))
        runs_on = sum(_runs_on(*lines[index : index + 2]) for index in full)
        if has_start and runs_on >= _MID_SENTENCE_SHARE * len(full):
            yield from full


def as_one_line(lines: Sequence[str]) -> str:
    parts = [lines[0]]
    for words in map(without_quote, lines[1:]):
        parts[-1] = parts[-1].rstrip()
        parts.append(_space_between(parts[-1], words) + words)
    return "".join(parts)


def without_quote(line: str) -> str:
    """Without its indent and the `>` of a quotation."""
    return _QUOTE.sub("", line, count=1)


def may_join(before: str, after: str) -> bool:
    """Both have words, are quoted equally deep, and are no rows of a list or a table."""
    first, second = without_quote(before), without_quote(after)
    same_depth = before.removesuffix(first).count(">") == after.removesuffix(second).count(">")
    is_rule = not any(map(str.isalnum, first)) or not any(map(str.isalnum, second))
    return same_depth and not (is_rule or "\t" in first + second or _ITEM.match(second))


def _is_gap(before: str, after: str) -> bool:
    if after == " ":
        return before != " "
    return is_unspaced(before) and is_unspaced(after) and after.isalpha() and before not in "（「『“《"


def _goes_on(before: str, after: str, margin: int) -> bool:
    if not _may_be_wrap(before, after):
        return False
    if not _is_full(before, after, margin):
        return _runs_on(before, after) and margin >= _NARROW and 0.7 * margin <= _width(before) <= margin
    is_indented = len(after) - len(after.lstrip()) > len(before) - len(before.lstrip())
    return not (is_indented and _SENTENCE_END.search(before))


def _may_be_wrap(before: str, after: str) -> bool:
    if not may_join(before, after) or _COLUMNS.search(before) or _COLUMNS.search(after):
        return False
    return not (_RECORD.match(without_quote(before)) and _RECORD.match(without_quote(after)))


def _runs_on(before: str, after: str) -> bool:
    """With no punctuation at all, at which verse and lists often break."""
    last = before.rstrip()[-1:]
    return (last.isalnum() or last == "-") and _begins_small(after)


def _begins_small(line: str) -> bool:
    first = without_quote(line)[:1]
    return first.isalpha() and not first.isupper()


def _is_overlong(before: str, line: str, after: str, margin: int) -> bool:
    """Whether a line speaks against a margin. A long address does not, nor a notice that stands apart."""
    if line.count(" ") <= 3 or _width(line) <= margin * (1 + _RAGGED):
        return False
    stands_apart = not any(map(str.isalnum, before + after))
    return not stands_apart and max(map(len, line.split())) < _NARROWEST


def _is_full(before: str, after: str, margin: int) -> bool:
    """Whether the next word would not have fitted. Short lines of verse are alike, so they get no leeway."""
    words, width = without_quote(after), _width(before)
    word = words[:1] if is_unspaced(words[0]) else words.split()[0]
    leeway = margin * _RAGGED if margin >= _NARROW else 0
    return margin - leeway < width + 1 + _width(word) and margin / 2 <= width <= margin * (1 + _RAGGED)


def _width(line: str) -> int:
    line = line.rstrip()
    return len(line) if line.isascii() else len(line) + sum(each >= "\u3000" for each in line)
