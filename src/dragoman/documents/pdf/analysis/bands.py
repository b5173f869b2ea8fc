"""An index of a page by height, which bounds the work that any page can cause."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Generic, TypeVar

_T = TypeVar("_T")

_BAND, _MOST_BANDS, _MOST_IN_BAND = 12.0, 400, 600
_MOST_WORK = 12_000_000


class CrowdedError(Exception):
    """A page has so much in one place that sorting it out would take very long."""


class Bands(Generic[_T]):
    """Finds things by their height on the page. A crowded band forgets some, to keep searches short."""

    def __init__(self) -> None:
        self._bands: defaultdict[int, list[_T]] = defaultdict(list)
        self._work = 0

    def add(self, thing: _T, bottom: float, top: float) -> None:
        bands = _bands(bottom, top)
        self._count(len(bands))
        for band in bands:
            if len(self._bands[band]) < _MOST_IN_BAND:
                self._bands[band].append(thing)

    def at(self, height: float) -> Sequence[_T]:
        """Those that reach this height, and some more."""
        found = self._bands.get(int(height // _BAND), ())
        self._count(len(found))
        return found

    def between(self, bottom: float, top: float) -> list[_T]:
        """Those that reach between these heights, and some more. One may come several times."""
        bands = _bands(bottom, top)
        found = [thing for band in bands for thing in self._bands.get(band, ())]
        self._count(len(bands) + len(found))
        return found

    def _count(self, steps: int) -> None:
        self._work += steps
        if self._work > _MOST_WORK:
            raise CrowdedError


def _bands(bottom: float, top: float) -> range:
    return range(int(bottom // _BAND), int(top // _BAND) + 1)[:_MOST_BANDS]
