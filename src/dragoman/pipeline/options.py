"""How a text is to be translated."""

from dataclasses import dataclass, field
from numbers import Integral

from dragoman.errors import DragomanError
from dragoman.model_store.config import SearchDefaults
from dragoman.pipeline.glossary import Glossary

MOST_ALTERNATIVES = 64


@dataclass(frozen=True)
class Options:
    """None picks the model's default. `n_best` and `align` add to a result and never change its text."""

    beam: int | None = None
    length_penalty: float | None = None
    split: bool = True
    glossary: Glossary | None = None
    n_best: int = 1
    """Wordings per sentence, the translation itself included."""
    align: bool = False
    batch_size: int | None = field(default=None, compare=False)
    """How many sentences are in work at once, which changes no result."""

    def __post_init__(self) -> None:
        counts = {"The beam": self.beam, "n-best": self.n_best, "The batch size": self.batch_size}
        for name, value in counts.items():
            if value is not None and not isinstance(value, Integral):
                raise DragomanError(f"{name} must be a whole number, not {value!r}.")
        SearchDefaults().overridden(self.beam, self.length_penalty)  # It refuses what no model could take.
        if not 1 <= self.n_best <= MOST_ALTERNATIVES:
            raise DragomanError(f"n-best must be from 1 to {MOST_ALTERNATIVES}, not {self.n_best}.")
