"""What a recording comes back as. Times are in seconds, by the clock of the recording's container."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dragoman.documents.subtitles.layout import Spoken, Subtitle, lay_out
from dragoman.documents.subtitles.writing import write_ass, write_srt, write_vtt
from dragoman.errors import DragomanError, NoticeKind
from dragoman.languages.table import language_row
from dragoman.pipeline.results import Notice
from dragoman.progress import clock
from dragoman.schema import suggest
from dragoman.text.words import Range

JSON_VERSION = 1
SUBTITLE_WRITERS = {"srt": write_srt, "vtt": write_vtt, "ass": write_ass}
"""Each is named for its suffix."""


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
    notices: tuple[Notice, ...] = ()
    tokens: tuple[int, ...] = ()
    """The speech model's ids for the text."""
    log_probability: float = 0.0
    """The mean over those tokens."""
    no_speech: float = 0.0
    """The probability that the model gave to there being no speech."""
    source: "Utterance | None" = None
    """What was said, if this is a translation."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons for a reviewer to look at it. They never quote the text, nor name its time."""
        return tuple(notice.message for notice in self.notices)


@dataclass(frozen=True)
class Transcript:
    """What is said in a recording, or its translation."""

    language: str | None
    """That of most of the text. None if nothing was said."""
    text: str
    segments: tuple[Utterance, ...]
    duration: float

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each of the segments' warnings once, with the time at which it first applies."""
        return tuple(message for message, _, _ in placed_warnings(self.segments))

    def subtitles(self) -> list[Subtitle]:
        """The cues that a subtitle file of it holds."""
        return list(self._subtitles)

    @cached_property
    def _subtitles(self) -> list[Subtitle]:
        return lay_out((word for segment in self.segments for word in _spoken(segment)), self.duration)

    def render(self, format: str) -> str:
        """The content of a file: `srt`, `vtt`, `ass`, `txt` with a line for each segment, or `json`."""
        format = format_named(format)
        if format in SUBTITLE_WRITERS:
            return SUBTITLE_WRITERS[format](self.subtitles())
        return _WRITERS[format](self)


def placed_warnings(segments: Sequence[Utterance]) -> Iterator[tuple[str, NoticeKind, int]]:
    """Each once: its message, its kind, and the index of the first segment that has it."""
    places: dict[Notice, list[int]] = {}
    for index, segment in enumerate(segments):
        for notice in segment.notices:
            places.setdefault(notice, []).append(index)
    for notice, (first, *others) in places.items():
        more = f" (and {len(others)} more)" if others else ""
        yield f"at {clock(segments[first].start)}{more}: {notice.message}", notice.kind, first


def _write_text(transcript: Transcript) -> str:
    return "".join(" ".join(segment.text.split()) + "\n" for segment in transcript.segments)


def _write_json(transcript: Transcript) -> str:
    content = {
        "version": JSON_VERSION,
        "language": transcript.language,
        "duration": round(transcript.duration, 3),
        "text": transcript.text,
        "segments": list(map(_as_json, transcript.segments)),
    }
    return json.dumps(content, ensure_ascii=False) + "\n"


_WRITERS = {"txt": _write_text, "json": _write_json}
FORMATS = (*SUBTITLE_WRITERS, *_WRITERS)


def format_named(name: str) -> str:
    label = name.lower().removeprefix(".").replace("text", "txt")
    if label not in FORMATS:
        raise DragomanError(f"A transcript cannot be written as '{name}'. {suggest(label, FORMATS)}")
    return label


def transcript_of(utterances: Iterable[Utterance], duration: float | None) -> Transcript:
    segments = tuple(utterances)
    seconds: Counter[str] = Counter()
    for segment in segments:
        seconds[segment.language] += round(1000 * (segment.end - segment.start))
    language = max(seconds, key=seconds.__getitem__, default=None)
    return Transcript(language, joined_text(segments), segments, duration or 0.0)


def joined_text(utterances: Sequence[Utterance]) -> str:
    return "".join(f"{space_before(each) if n else ''}{each.text}" for n, each in enumerate(utterances))


def space_before(utterance: Utterance) -> str:
    """What parts it from the one before."""
    return " " * language_row(utterance.language.partition("-")[0]).spaced_sentences


def word_places(utterance: Utterance) -> Iterator[Range]:
    end = 0
    for word in utterance.words:
        start = utterance.text.index(word.text, end)
        end = start + len(word.text)
        yield start, end


def _spoken(utterance: Utterance) -> Iterator[Spoken]:
    for word, (start, _) in zip(utterance.words, word_places(utterance), strict=True):
        is_spaced = not start or utterance.text[start - 1].isspace()
        yield Spoken(word.text, word.start, word.end, utterance.language, is_spaced)


def _as_json(utterance: Utterance) -> dict[str, Any]:
    def timed(each: Utterance | Word) -> dict[str, Any]:
        return {"start": round(each.start, 3), "end": round(each.end, 3), "text": each.text}

    words = [timed(word) | {"confidence": round(word.confidence, 3)} for word in utterance.words]
    own = timed(utterance) | {"language": utterance.language, "words": words, "warnings": utterance.warnings}
    return own | {"source": _as_json(utterance.source)} if utterance.source else own
