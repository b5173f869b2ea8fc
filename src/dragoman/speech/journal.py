"""The windows that an unfinished job has heard, kept so that the same command goes on from there."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from dragoman.pipeline.lookup.journal import JournalFile, kept_on_failure, path_beside
from dragoman.speech.excerpts import Excerpt
from dragoman.speech.words import HeardWord, Hearing

FORMAT = 1


class SpeechJournal(JournalFile):
    TABLE = "windows"

    def get(self, key: bytes) -> Hearing | None:
        return self.read(key, _restored)

    def put(self, key: bytes, hearing: Hearing) -> None:
        self.write([(key, {"version": FORMAT, **dataclasses.asdict(hearing)})])


def speech_journal(output: Path) -> AbstractContextManager[SpeechJournal]:
    """Beside the output. It stays only if the block fails."""
    return kept_on_failure(SpeechJournal(path_beside(output)))


def keyed(excerpts: Iterable[Excerpt], settings: object) -> Iterator[tuple[bytes, Excerpt]]:
    """A window's key is a digest of the settings and of all the speech up to its end."""
    digest = hashlib.sha256(ascii((FORMAT, settings)).encode())
    for excerpt in excerpts:
        digest.update(excerpt.numbers.tobytes())
        digest.update(excerpt.samples.tobytes())
        yield digest.digest()[:16], excerpt


def _restored(stored: dict) -> Hearing | None:
    if stored["version"] != FORMAT:
        return None
    words = [
        HeardWord(**{**word, "ids": tuple(word["ids"]), "log_probs": tuple(word["log_probs"])})
        for word in stored["words"]
    ]
    return Hearing(words, [(start, end) for start, end in stored["missed"]], tuple(stored["languages"]))
