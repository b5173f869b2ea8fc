"""How a text is to be translated."""

from dataclasses import dataclass
from numbers import Integral

from dragoman.errors import DragomanError
from dragoman.model_store.config import SearchDefaults
from dragoman.pipeline.glossary import Glossary

MOST_ALTERNATIVES = 64


@dataclass(frozen=True, eq=False)
class Options:
    """None picks the model's default. `n_best` and `align` add to a result and never change its text.

    Two are never equal, because each has its own memory of repeated sentences.
    """

    beam: int | None = None
    length_penalty: float | None = None
    split: bool = True
    glossary: Glossary | None = None
    n_best: int = 1
    """Wordings per sentence, the translation itself included."""
    align: bool = False

    def __post_init__(self) -> None:
        for name, value in (("The beam", 1 if self.beam is None else self.beam), ("n-best", self.n_best)):
            if not isinstance(value, Integral):
                raise DragomanError(f"{name} must be a whole number, not {value!r}.")
        given = {"beam": self.beam, "length_penalty": self.length_penalty}
        SearchDefaults(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
        if not 1 <= self.n_best <= MOST_ALTERNATIVES:
            raise DragomanError(f"n-best must be from 1 to {MOST_ALTERNATIVES}, not {self.n_best}.")
