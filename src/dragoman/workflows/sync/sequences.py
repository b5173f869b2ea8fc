"""Pairs the equal items of two versions of a sequence, in about linear time however many of them repeat."""

import bisect
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

Pair = tuple[int, int]
_DEEPEST, _WIDEST = 8, 32


class Difference(NamedTuple):
    old: range
    new: range


def common_pairs(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Pair]:
    """In order in both. As in a patience diff, what occurs once in each is paired first."""
    return list(_pairs(old, new, range(len(old)), range(len(new)), 0))


def differences(pairs: Sequence[Pair], old_length: int, new_length: int) -> Iterator[Difference]:
    """What lies between the pairs."""
    done = 0, 0
    for old, new in [*pairs, (old_length, new_length)]:
        if (old, new) != done:
            yield Difference(range(done[0], old), range(done[1], new))
        done = old + 1, new + 1


def unique_pairs(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Pair]:
    """The places of what occurs once in each, in the old order."""
    counts = Counter(old), Counter(new)
    places = {item: at for at, item in enumerate(new) if counts[0][item] == counts[1][item] == 1}
    return [(at, places[item]) for at, item in enumerate(old) if item in places]


def longest_in_order(pairs: Sequence[Pair]) -> list[Pair]:
    ends: list[int] = []
    last: list[int] = []
    before = []
    for index, (_, new) in enumerate(pairs):
        length = bisect.bisect_left(ends, new)
        ends[length : length + 1], last[length : length + 1] = [new], [index]
        before.append(last[length - 1] if length else -1)
    chain, index = [], last[-1] if last else -1
    while index >= 0:
        chain.append(pairs[index])
        index = before[index]
    return chain[::-1]


def _pairs(
    old: Sequence[Hashable], new: Sequence[Hashable], a: range, b: range, depth: int
) -> Iterator[Pair]:
    most = min(len(a), len(b))
    head = next((at for at in range(most) if old[a[at]] != new[b[at]]), most)
    tail = next((at for at in range(most - head) if old[a[-1 - at]] != new[b[-1 - at]]), most - head)
    yield from zip(a[:head], b[:head], strict=True)
    left, right = a[head : len(a) - tail], b[head : len(b) - tail]
    if left and right:
        own, other = [old[at] for at in left], [new[at] for at in right]
        anchors = _anchors(own, other) if depth < _DEEPEST else []
        if not anchors:
            yield from ((left[i], right[j]) for i, j in _in_step(own, other))
        done = 0, 0
        for i, j in [*anchors, (len(left), len(right))] if anchors else ():
            yield from _pairs(old, new, left[done[0] : i], right[done[1] : j], depth + 1)
            yield from [(left[i], right[j])] if i < len(left) else []
            done = i + 1, j + 1
    yield from zip(a[len(a) - tail :], b[len(b) - tail :], strict=True)


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Pair]:
    """Where every item repeats, a run of them may still be unique."""
    width = 1
    while not (found := unique_pairs(old, new)) and width < _WIDEST:
        old, new = ([hash(run) for run in zip(each, each[width:], strict=False)] for each in (old, new))
        width *= 2
    return longest_in_order(found)


def _in_step(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Pair]:
    """Where the two differ, it skips what the other lacks, or else an item of the longer rest."""
    in_old, in_new = set(old), set(new)
    i = j = 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            yield i, j
        surplus = (len(old) - i) - (len(new) - j)
        skips = old[i] not in in_new, new[j] not in in_old
        if old[i] == new[j] or not (surplus or any(skips)):
            skips = True, True
        elif not any(skips):
            skips = surplus > 0, surplus < 0
        i, j = i + skips[0], j + skips[1]
