"""How a text is to be translated."""

import re
from dataclasses import dataclass
from numbers import Integral, Real

from dragoman.errors import DragomanError
from dragoman.model_store.config import SearchDefaults

MOST_ALTERNATIVES = 64
LONGEST_PREFIX = 2000
_NOT_IN_A_LINE = re.compile(r"[\x00-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class Options:
    """None picks the model's default. `n_best`, `align` and `near_matches` only add to a result."""

    beam: int | None = None
    length_penalty: float | None = None
    split: bool = True
    n_best: int = 1
    """Hypotheses per sentence, the translation itself included."""
    align: bool = False
    near_matches: bool = False
    """Find, for a reviewer, what a translation memory holds that is like each sentence."""
    prefix: str = ""
    """The first sentence's translation begins with this. After a space at its end, a new word follows."""
    raw: bool = False
    """Give the model each line as it is, with nothing split, protected or checked."""
    sample_seed: int | None = None
    """Draw each token from the model's distribution, instead of searching."""
    batch_size: int | None = None
    """How many sentences are in flight at once, which changes no result."""
    steer: bool = True
    """Let a memory's similar pairs steer the search. An exact match counts with or without this."""

    @property
    def identity(self) -> dict[str, object]:
        """Those that can change what a model's work gives. Stored jobs name `steer` only where it is off."""
        left_out = {"batch_size", "near_matches", "steer"} if self.steer else {"batch_size", "near_matches"}
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def __post_init__(self) -> None:
        counts = {"The beam": self.beam, "n-best": self.n_best, "The batch size": self.batch_size}
        for name, value in counts.items():
            if value is not None and not isinstance(value, Integral):
                raise DragomanError(f"{name} must be a whole number, not {value!r}.")
        if self.sample_seed is not None and not (
            isinstance(self.sample_seed, Integral) and self.sample_seed >= 0
        ):
            raise DragomanError(f"The seed must be a whole number from 0, not {self.sample_seed!r}.")
        if self.sample_seed is not None and self.beam not in (None, 1):
            raise DragomanError("Sampling draws one translation, and has no beam. Leave out one of the two.")
        if (
            not isinstance(self.prefix, str)
            or len(self.prefix) > LONGEST_PREFIX
            or _NOT_IN_A_LINE.search(self.prefix)
        ):
            raise DragomanError(f"A prefix is one line of text, of at most {LONGEST_PREFIX} characters.")
        if not isinstance(self.length_penalty, Real | None):
            raise DragomanError(f"The length penalty must be a number, not {self.length_penalty!r}.")
        if self.raw and (self.prefix or self.align or self.n_best > 1):
            raise DragomanError(
                "Raw translation (--raw) takes no prefix, and gives no details (--json) or alternatives. "
                "Leave out one or the other."
            )
        SearchDefaults().overridden(self.beam, self.length_penalty)  # It refuses what no model could take.
        if not 1 <= self.n_best <= MOST_ALTERNATIVES:
            raise DragomanError(f"n-best must be from 1 to {MOST_ALTERNATIVES}, not {self.n_best}.")
