"""A stand-in for the speech model, for tests of all that comes after it. The audio is really read."""

import io
import threading
import types
import wave

from dragoman.errors import DragomanError
from dragoman.speech.audio import open_recording
from dragoman.speech.model import SpeechModel
from dragoman.speech.recogniser import Recogniser
from dragoman.speech.transcript import Utterance, Word


def silent_wav(seconds=1.0):
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(2 * int(16_000 * seconds)))
    return content.getvalue()


def said(text, start=0.0, language="en"):
    """At 15 characters a second. A `|` is a pause of a second and a half."""
    words = []
    for word in text.split():
        end = round(start + (1.5 if word == "|" else (len(word) + 1) / 15), 2)
        words += [Word(word, start, end, 0.9)] * (word != "|")
        start = end
    spelt = " ".join(word.text for word in words)
    return Utterance(words[0].start, words[-1].end, spelt, language, tuple(words), (), (7, 8), -0.25, 0.01)


class Script:
    """Every recording is heard as `utterances`. An exception among them is raised in its turn."""

    def __init__(self, monkeypatch, *utterances):
        self.utterances, self.calls, self.loaded = list(utterances), [], []
        self.go_on, self.stopped = threading.Event(), threading.Event()
        self.go_on.set()
        self.digest = "the model's"
        monkeypatch.setattr(SpeechModel, "load", self._load)
        monkeypatch.setattr(Recogniser, "__init__", lambda *_: None)
        monkeypatch.setattr(Recogniser, "recognise", self._recognise)

    def _load(self, name, options, **_):
        def own_language(language):
            if language == "zu":
                raise DragomanError("The model does not know Zulu.")
            return language.partition("-")[0]

        self.loaded.append(name)
        return types.SimpleNamespace(own_language=own_language, digest=self.digest)

    def _recognise(self, audio, progress=None, **options):
        self.calls.append(options)
        try:
            with open_recording(audio) as recording:
                list(recording.blocks())
                for each in self.utterances:
                    if isinstance(each, BaseException):
                        raise each
                    yield each
                    while progress and not self.go_on.wait(0.01):
                        progress(0, 1)
        finally:
            self.stopped.set()
