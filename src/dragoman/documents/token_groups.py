"""Gathers tokens into groups that move as one, and groups into the runs that a sentence may span."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents import non_prose
from dragoman.documents.tokens import Kind, Token
from dragoman.text.words import SENTENCE_ENDS

DEEPEST_TAGS = 50
"""Inline tags nested deeper than this stay where they are, and so divide their sentence."""
LONGEST_RUN = 2000
"""A run of more tokens than this is divided, if possible where a sentence ends. It bounds the memory used."""

_SENTENCE_END = re.compile(rf"[{SENTENCE_ENDS}:][\"'”’»«“)\]]*$")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mme|Sr|Sra)\.$")
_WRAPPED_LINE = 50
_LONGEST_PAGE_NUMBER = 12


@dataclass(slots=True)
class TokenGroup:
    """`tokens[start:stop]`, which move as one."""

    role: Kind
    start: int
    stop: int
    partner: int = -1
    """For either end of a pair, the `start` of the other."""
    is_space: bool = False
    script: non_prose.Script | None = None
    """For raised or lowered text. A formula is an atom that takes in the symbols on both sides of it."""


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def ends_sentence(text: str) -> bool:
    tail = text.rstrip()[-20:]
    return bool(_SENTENCE_END.search(tail)) and not _TITLE.search(tail)


def surely_runs_on(before: str, after: str) -> bool:
    """Whether case or a comma shows that a sentence goes on across a line's end."""
    before, after = before.rstrip(), after.lstrip()
    return not ends_sentence(before) and (after[:1].islower() or before.endswith((",", "，", "、")))


def translatable_runs(tokens: Sequence[Token]) -> Iterator[list[TokenGroup]]:
    """Each run of groups that has words in it. Its pairs are balanced and it holds no cut."""
    run: list[TokenGroup] = []
    for group in itertools.chain(_groups(tokens), [TokenGroup("cut", 0, 0)]):
        if group.role != "cut":
            run.append(group)
        elif run:
            if has_letters("".join([tokens[each.start].text for each in run if each.role == "text"])):
                yield _trim(run, tokens)
            run = []


def inner_bounds(tokens: Sequence[Token]) -> tuple[int, int]:
    """The bounds of what is left without the space and the tags that surround all of `tokens`."""
    groups = _trim(list(_groups(tokens)), tokens)
    return (groups[0].start, groups[-1].stop) if groups else (0, 0)


def paired_tags(tokens: Sequence[Token]) -> set[int]:
    """The indices of the tags that have a partner, with something between them."""
    return {group.start for group in _groups(tokens) if group.role in ("open", "close")}


def _groups(tokens: Sequence[Token]) -> Iterator[TokenGroup]:
    """An end tag that does not match cuts, and so does every tag that is open at a cut. What remains can
    move anywhere in its sentence without making the file's nesting worse than it was."""
    groups: list[TokenGroup] = []
    opened: list[int] = []
    for index, role in enumerate(_resolve_breaks(tokens)):
        token = tokens[index]
        if role == "text" and not (groups and groups[-1].is_space):
            groups.append(TokenGroup(role, index, index + 1))
        elif role == "close" and opened and tokens[groups[opened[-1]].start].name == token.name:
            _close(groups, opened.pop(), index, tokens)
        elif role == "open" and len(opened) < DEEPEST_TAGS:
            opened.append(len(groups))
            groups.append(TokenGroup("cut", index, index + 1))  # Until its end is found.
        elif role in ("open", "close", "cut"):
            yield from [*groups, TokenGroup("cut", index, index + 1)]
            groups, opened = [], []
        else:
            is_space = role == "point" and (token.kind == "break" or token.is_space)
            _append(groups, TokenGroup(role, index, index + 1, is_space=is_space), tokens)
        if len(groups) > LONGEST_RUN and _may_divide(groups, opened, tokens):
            yield from [*groups, TokenGroup("cut", index + 1, index + 1)]
            groups, opened = [], []
    yield from groups


def _may_divide(groups: list[TokenGroup], opened: list[int], tokens: Sequence[Token]) -> bool:
    if any(tokens[groups[first].start].sealed for first in opened):
        return False
    if len(groups) > 2 * LONGEST_RUN:
        return not opened or opened[-1] < LONGEST_RUN
    return not opened and ends_sentence(tokens[groups[-1].start].text)


def _close(groups: list[TokenGroup], first: int, index: int, tokens: Sequence[Token]) -> None:
    start = groups[first].start
    opening, inside = tokens[start], groups[first + 1 :]
    text, roles = text_of(inside, tokens).strip(), {group.role for group in inside}
    if opening.holds == "icon":
        groups[first:] = [TokenGroup("figure", start, index + 1)]
    elif _holds_page_number(opening, text, _text_after(index, tokens)):
        groups[first:] = [TokenGroup("point", start, index + 1)]
    elif opening.sealed:
        groups[first:] = [TokenGroup("atom", start, index + 1)]
    elif roles <= {"point"}:  # An anchor, or an icon from a font.
        groups[first:] = [TokenGroup("point", start, index + 1, is_space=any(u.is_space for u in inside))]
    elif roles == {"figure"} or non_prose.is_pictograph(text):
        follows_word = bool(text) and text_of(groups[max(first - 1, 0) : first], tokens)[-1:].strip()
        groups[first:] = [TokenGroup("point" if follows_word else "figure", start, index + 1)]
    elif opening.holds == "link" and non_prose.is_note_mark(text):
        groups[first:] = [TokenGroup("point", start, index + 1)]
    elif len(inside) == 1 and inside[0].script == "formula":  # Italics around an exponent.
        groups[first:] = [dataclasses.replace(inside[0], start=start, stop=index + 1)]
    elif opening.holds not in ("raised", "lowered") or not _close_script(groups, first, index, tokens):
        groups[first] = TokenGroup("open", start, start + 1, index)
        groups.append(TokenGroup("close", index, index + 1, start))


def _text_after(index: int, tokens: Sequence[Token]) -> str:
    return tokens[index + 1].text if index + 1 < len(tokens) else ""


def _holds_page_number(opening: Token, text: str, after: str) -> bool:
    if opening.holds == "page":
        return 0 < len(text) <= _LONGEST_PAGE_NUMBER
    return opening.holds == "text" and non_prose.is_page_number(text, after)


def _close_script(groups: list[TokenGroup], first: int, index: int, tokens: Sequence[Token]) -> bool:
    """Makes one group of raised or lowered text, unless it is prose."""
    start, outer = groups[first].start, first
    while outer and groups[outer - 1].role == "cut":  # The tags that are still open around it.
        outer -= 1
    script = non_prose.classify_script(
        text_of(groups[max(outer - 6, 0) : outer], tokens),
        text_of(groups[first + 1 :], tokens),
        _text_after(index, tokens),
        lowered=tokens[start].holds == "lowered",
        linked=any(token.holds == "link" for token in tokens[max(start - 1, groups[outer].start) : index]),
    )
    if script == "note":
        groups[first:] = [TokenGroup("point", start, index + 1)]
    elif script == "ordinal":
        groups[first:] = [TokenGroup("text", start, index + 1, script=script)]
    elif script == "formula":
        first = _formula_start(groups, first, tokens)
        groups[first:] = [TokenGroup("atom", groups[first].start, index + 1, script=script)]
    return script != "prose"


def _formula_start(groups: list[TokenGroup], first: int, tokens: Sequence[Token]) -> int:
    """A formula reaches back over a symbol in italics, and to an earlier part of itself, as in H₂SO₄."""
    for earlier in range(first - 1, max(first - 7, -1), -1):
        group = groups[earlier]
        if group.role == "cut" or not re.fullmatch(r"\w{0,12}", text_of(groups[earlier:first], tokens)):
            break
        is_whole_pair = group.role == "open" and group.partner == groups[first - 1].start
        only_text = all(each.role == "text" for each in groups[earlier + 1 : first])
        if is_whole_pair or (group.script == "formula" and only_text):
            return earlier
    return first


def text_of(groups: Sequence[TokenGroup], tokens: Sequence[Token]) -> str:
    """As it reads, with a letter for each atom."""
    texts = []
    for group in groups:
        if group.role == "text":
            texts += [token.text for token in tokens[group.start : group.stop]]
        else:
            texts.append(" " * group.is_space + "x" * (group.role in ("atom", "figure")))
    return "".join(texts)


def _append(groups: list[TokenGroup], group: TokenGroup, tokens: Sequence[Token]) -> None:
    """A line break takes in the white space around it, which is the file's layout."""
    both = [*groups[-1:], group]
    has_space = len(both) == 2 and (both[0].is_space or group.is_space)
    if has_space and all(each.is_space or _is_blank(each, tokens) for each in both):
        groups[-1] = TokenGroup("point", groups[-1].start, group.stop, is_space=True)
    else:
        groups.append(group)


def _is_blank(group: TokenGroup, tokens: Sequence[Token]) -> bool:
    return group.role == "text" and not group.script and not tokens[group.start].text.strip()


def _is_edge(group: TokenGroup, tokens: Sequence[Token]) -> bool:
    return group.role in ("point", "figure", "cut") or _is_blank(group, tokens)


def _trim(groups: list[TokenGroup], tokens: Sequence[Token]) -> list[TokenGroup]:
    first, last = 0, len(groups) - 1
    while first <= last:
        if _is_edge(groups[first], tokens):
            first += 1
        elif _is_edge(groups[last], tokens):
            last -= 1
        elif groups[first].role == "open" and groups[first].partner == groups[last].start:
            first, last = first + 1, last - 1
        else:
            break
    return groups[first : last + 1]


def _resolve_breaks(tokens: Sequence[Token]) -> list[Kind]:
    """Each token's kind, with every `break` turned into a point or a cut."""
    kinds = [token.kind for token in tokens]
    if "break" not in kinds:
        return kinds
    edges = [-1, *(index for index, kind in enumerate(kinds) if kind in ("break", "cut")), len(kinds)]
    for previous, index, following in zip(edges, edges[1:], edges[2:], strict=False):
        if kinds[index] == "break":
            before, after = _words(tokens[previous + 1 : index]), _words(tokens[index + 1 : following])
            is_full = tokens[index].raw.isspace() and len(before) >= _WRAPPED_LINE
            runs_on = surely_runs_on(before, after) or (
                is_full and before[-1].islower() and after[:1].isalpha()
            )
            kinds[index] = "point" if before and after and runs_on else "cut"
    return kinds


def _words(tokens: Sequence[Token]) -> str:
    return "".join("#" if t.kind == "atom" else t.text for t in tokens if t.kind in ("text", "atom")).strip()
