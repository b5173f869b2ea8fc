"""What `support/freeze.py` and the tests of the frozen files must agree on."""

import hashlib
import re
import shutil
from pathlib import Path

import numpy as np

import dragoman
from dragoman.decoding.engine import EngineOptions

PINS = Path(__file__).parents[1] / "released"
FROZEN = PINS / "e81e6f8"
ADDITIONS = PINS / "1.0.0"
COSTS = {"lengths": [4, 8], "d_model": 16}

RUN_SETTINGS = {
    "preset": "tiny", "encoder_layers": 1, "decoder_layers": 1, "d_model": 24, "d_ff": 24, "heads": 2,
    "vocab_size": 320, "batch_tokens": 256, "held_out": 8, "extra_length": 2, "precision": "float32",
    "dropout": 0.0, "steps": 400, "validate_every": 150,
}  # fmt: skip
"""Those of `run-1`, which an earlier release wrote."""

# Lines of newstest2013, and how they are translated.
SAMPLES = {
    "de, beam 4": ("de", slice(0, 1500, 10), {}),
    "fr, greedy": ("fr", slice(1503, 2503, 10), {"beam": 1}),
    "ro, with a glossary": ("ro", slice(2507, 3000, 10), {"glossary": {"people": "persoane", "year": "an"}}),
}

BULK_JOBS = {
    "plain": "--model toy",
    "format-1": "--model run-1 --precision float32 --beam 1",
    "options": "--model toy --beam 2 --length-penalty 1.5 --no-split --exact --encoding utf-8 "
    "--glossary terms.csv --memory approved.tsv --column text --output-column de",
    "sampled": "--model toy --raw --sample --seed 3 --backend native --device cpu",
    "through-english": "--from fr --to de",
}
"""By the name of the output folder."""

WORDS = {
    "The": "Das", "the": "das", "red": "rote", "old": "alte", "dog": "Hund", "cat": "Katze", "bird": "Vogel",
    "sees": "sieht", "hears": "hört", "sleeps": "schläft", "sings": "singt", "is": "ist", "in": "im",
    "café": "Café", "with": "mit", "goes": "geht", "Mieze": "Mieze",
}  # fmt: skip
"""The toy model translates these one by one."""


def word_for_word(sentence):
    return re.sub(r"\w+", lambda word: WORDS.get(word[0], word[0]), sentence)


def thawed(name, folder):
    """A copy of something frozen, since even translating writes into a model's folder."""
    return shutil.copytree(PINS / name if name == "run-1" else FROZEN / name, folder / name)


def translation_digests(lines, sample):
    """Digests, because the sentences are not ours to publish."""
    target, chosen, settings = SAMPLES[sample]
    translator = dragoman.Translator("google-t5/t5-small", target=target)
    found = translator.details(lines[chosen], **settings)
    return [hashlib.sha256(each.translation.encode()).hexdigest()[:6] for each in found]


def model_answers(folder, sources):
    """What a model makes of some sentences, by its weights, vocabulary, search settings and shortlist."""
    exact = dragoman.Translator(folder, precision="float32")
    return {
        "languages": [exact.source, exact.target],
        "scores": exact.score(sources, sources[::-1]),
        "int8": dragoman.Translator(folder).translate(sources, raw=True),
    }


def squared_class():
    """A user's own code, as the manual shows it. It is made on demand, since it needs PyTorch."""
    from torch import nn

    class SquaredReLU(nn.Module):
        def forward(self, x):
            return x.relu().square()

    class Squared(dragoman.Transformer):
        def __init__(self, *arguments, **settings):
            super().__init__(*arguments, **settings)
            for layer in (*self.encoder.layers, *self.decoder.layers):
                layer.feed_forward.activation = SquaredReLU()

    return Squared


def squared_answers(folder):
    sources = ["old dog sees", "red cat"]
    return dragoman.Translator(squared_class().load(folder)).score(sources, sources[::-1])


def speech_answers(folder):
    """The languages and the tokens that a model of speech finds in some noise."""
    from dragoman.speech.model import SpeechModel

    model = SpeechModel.load(folder, EngineOptions(precision="float32"))
    window = model.window(np.random.RandomState(0).standard_normal((80, 100)).astype(np.float32))
    [[identity], [heard]] = model.engine.run(
        [model.identify(window), model.search(window, "de", beam=2, max_length=6)]
    )
    return identity.languages, list(heard.ids)


def transcript():
    def utterance(language, words, **more):
        timed = tuple(dragoman.Word(text, at, at + 0.5, 0.75) for at, text in enumerate(words))
        return dragoman.Utterance(0.0, 1.5, " ".join(words), language, timed, **more)

    heard = utterance("en", ["Good", "morning."])
    return dragoman.Transcript(
        "de", "Guten Morgen.", (utterance("de", ["Guten", "Morgen."], source=heard),), 2.0
    )


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
