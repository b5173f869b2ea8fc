"""What a recording comes back as. Times are in seconds, by the clock of the recording's container."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    text: str
    """With its punctuation, and without the spaces around it."""
    start: float
    end: float
    confidence: float
    """From 0 to 1."""


@dataclass(frozen=True)
class Utterance:
    """A stretch of speech in one language. Its words stand in its text in order, with only spaces between."""

    start: float
    end: float
    text: str
    language: str
    words: tuple[Word, ...]
    warnings: tuple[str, ...] = ()
    """Reasons for a reviewer to look at it. They never quote the text, nor name its time."""
    tokens: tuple[int, ...] = ()
    """The speech model's ids for the text."""
    log_probability: float = 0.0
    """The mean over those tokens."""
    no_speech: float = 0.0
    """The probability that the model gave to there being no speech."""
    source: "Utterance | None" = None
    """What was said, if this is a translation."""


@dataclass(frozen=True)
class Transcript:
    language: str | None
    """That of most of the text. None if nothing was said."""
    text: str
    segments: tuple[Utterance, ...]
    duration: float
