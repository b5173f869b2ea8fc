"""The public face of a translation memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError
from dragoman.languages.codes import (
    OTHER_SCRIPT,
    language_fit,
    language_name,
    language_tag,
    normalise_language,
)
from dragoman.paths import PathLike

if TYPE_CHECKING:
    from dragoman.pipeline.lookup.memory import TranslationMemory


class Memory:
    """Approved translations, which can be added to at any time and from any thread.

    `pairs` are (source, translation), or a mapping from one to the other.
    """

    def __init__(self, pairs: Mapping[str, str] | Iterable[tuple[str, str]] = ()) -> None:
        from dragoman.pipeline.lookup.memory import TranslationMemory  # Most runs have no memory.

        if isinstance(pairs, str) or not isinstance(pairs, Iterable):
            raise DragomanError("Memory() takes pairs of strings. To read a file, call Memory.read().")
        given = pairs.items() if isinstance(pairs, Mapping) else pairs
        self._whole = TranslationMemory((), None, None).with_pairs(given)
        self._by_languages: dict[tuple[str | None, str | None], TranslationMemory] = {}

    @classmethod
    def read(
        cls, paths: PathLike | Sequence[PathLike], *, source: str | None = None, target: str | None = None
    ) -> "Memory":
        """Read a TMX file or a table, or several. `source` and `target` pick two of their languages."""
        from dragoman.pipeline.lookup.memory import TranslationMemory

        memory = cls()
        memory._whole = TranslationMemory(paths, *(code and language_tag(code) for code in (source, target)))
        return memory

    def add(self, source: str, translation: str) -> None:
        """The pair counts from the next sentence on, in place of any with this source. No file is changed."""
        self._whole.add(source, translation)

    def __len__(self) -> int:
        return len(self._whole)

    def __bool__(self) -> bool:
        """True even while it is empty, so that a server or a stream that has it sees what is added."""
        return True

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_by_languages": {}}

    @property
    def digest(self) -> str:
        """It changes whenever the pairs do, and is the same on any machine."""
        return self._whole.digest


def refuse_several_languages(memory: object, targets: Iterable[str]) -> None:
    """A `Memory` that does not name its target language is right for one, and wrong for any other."""
    if isinstance(memory, Memory) and not memory._whole.target:
        count = len(set(map(normalise_language, targets)))
        if count > 1:
            raise DragomanError(
                f"The memory does not name its languages, so it would be applied to all {count} targets. "
                "Name them in Memory.read(), or choose one target language."
            )


def suits(memory: Memory, target: str | None) -> bool:
    """Whether it may hold translations into `target`."""
    own = memory._whole.target
    return not (own and target) or language_fit(target, own) > OTHER_SCRIPT


def memory_for(memory: Memory, source: str | None, target: str | None) -> "TranslationMemory":
    """Pairs that came without languages take those of the session, whose rules for numbers they follow."""
    whole = memory._whole
    if not suits(memory, target):
        held, wanted = (language_name(code or "") for code in (whole.target, target))
        raise DragomanError(f"The memory was read for {held}, not {wanted}. Read it with target='{target}'.")
    if whole.paths:
        return whole
    if (source, target) not in memory._by_languages:
        bound = whole.with_pairs(())
        bound.source, bound.target = source, target
        memory._by_languages[source, target] = bound
    return memory._by_languages[source, target]
