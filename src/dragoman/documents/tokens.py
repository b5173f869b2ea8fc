"""The tokens into which every format cuts its files, and the passages that they make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, Literal, Protocol

from dragoman.text.segment import Segment

Holds = Literal["text", "link", "raised", "lowered", "icon", "page", "initial"]
Kind = Literal["text", "new", "open", "close", "atom", "figure", "point", "break", "cut"]


# Not frozen, which makes it four times slower to create. `Final` guards its fields instead.
@dataclass(slots=True, unsafe_hash=True)
class Token:
    """A token of a file.

    - `text` is the source's words; `new` is a translation's, which the format has yet to escape.
    - `open`, `close`, `atom` and `point` are those of `Mark`.
    - `figure` is an atom inside a sentence, and stays in place before or after one.
    - `break` is a line break: a point if the sentence runs on, or else a cut.
    - `cut` stays in place, and no sentence crosses it.
    """

    kind: Final[Kind]
    raw: Final[str]
    """As the file writes it."""
    text: Final[str] = ""
    """As it reads, with no escapes: words, or a placeholder."""
    name: Final[str] = ""
    """What the two ends of a pair share."""
    is_space: Final[bool] = False
    """On `point` and `break`: it parts two words."""
    sealed: Final[bool] = False
    """On `open`: the pair and all that it holds are one atom."""
    inner: Final[tuple["str | Nested", ...]] = ()
    """`raw` in parts, if it holds text of its own: a picture's description, a text box."""
    count: Final[int | None] = None
    """On an atom that a number fills: one for the model to read there, so that it writes that plural form."""
    holds: Final[Holds] = "text"
    """On `open`. It decides, with the words around, whether the pair holds prose at all."""
    localise: Final[Callable[[str, str], str] | None] = None
    """Rewrites `raw` for a translated file, given its language (or ""): a `lang` attribute, an anchor."""


def new_text(text: str) -> Token:
    return Token("new", "", text)


@dataclass(frozen=True, eq=False, slots=True)
class Passage:
    """The segment that a block's `tokens[start:stop]` make."""

    segment: Segment
    place: str
    start: int
    stop: int
    tokens: Sequence[Token]
    """The block's. A mark, or the pair that it ends, begins at `tokens[start + mark.key]`."""
    is_code: bool = False
    """Its place shows that it only looks like a word. No model gets it, though a person may change it."""

    @property
    def prose(self) -> Segment:
        """What the model is to translate. An empty translation leaves a passage as it is."""
        return () if self.is_code else self.segment


Translations = Mapping[Passage, Segment]


class Nested(Protocol):
    """A block inside a token."""

    passages: list[Passage]

    def render(self, translations: Translations, language: str | None = None) -> str: ...
