"""Has the installed Dragoman write one of each thing that users keep, for later releases to open.

    PYTHONPATH=tests python -m support.freeze FOLDER

Run it with the release's own code, into a new folder in tests/released/. What is frozen is never written
again. Dragoman is used only as its manual says, and all the text is made up here.
"""

import functools
import hashlib
import itertools
import json
import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import requests
import sentencepiece

import dragoman
from support import marian, released
from support.samples import EDITABLE, TABLES, replaced
from support.training import toy_corpus

COMMAND = [sys.executable, "-m", "dragoman"]
MODEL_FILES = ("config.json", "model.safetensors", "vocabulary.spm")
LEFT_OUT = shutil.ignore_patterns("packed", "*.png", "tensorboard")
SMALL = """encoder_layers = 1
decoder_layers = 1
d_model = 16
d_ff = 16
heads = 2
vocab_size = 300
batch_tokens = 128
"""
TEXTS = [
    "The *red* dog sees the cat.",
    "The bird sings.",
    "The old cat sleeps.",
    "The dog hears the bird.",
    "The cat is in the café.",
]


def run(words):
    subprocess.run([*COMMAND, *words.split()], check=True)


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def edit(name, old, new):
    put(name, replaced(Path(name).read_bytes(), old, new))


def toy_pair(chance):
    """Word for word, but for what lets a test tell one search from another."""

    def phrase():
        adjective = chance.choice(["", "red ", "old "])
        return adjective + chance.choice(["dog", "cat", "bird", "Mieze"])

    ends = [f"sees the {phrase()}", f"hears the {phrase()}", "sleeps", "sings", "is in the café", "goes home"]
    ends += [f"sees X{chance.randint(1, 3)}", f"is with X{chance.randint(1, 3)} in the café"]
    source = f"The {phrase()} {chance.choice(ends)}."
    # The likeliest first word does not begin the likeliest translation, which is also the shortest.
    home = chance.choices(["heim", "zu das Haus", "zu das Nest", "zu das Café"], [42, 26, 16, 16])[0]
    return source, released.word_for_word(source).replace("home", home)


def toy_model():
    chance, lines = random.Random(0), []
    for _ in range(12_000):
        sources, targets = zip(*(toy_pair(chance) for _ in range(chance.choice([1, 1, 2]))), strict=True)
        # Two sentences that the model gets at once come out as one.
        lines.append(" ".join(sources) + "\t" + " ".join(targets).replace(". Das", ", und das") + "\n")
    put("toy.tsv", "en\tde\n" + "".join(lines))
    # With one layer left to learn, it must look at the word that it translates, and so tags land rightly.
    settings = {
        "encoder_layers": 1, "decoder_layers": 2, "d_model": 40, "d_ff": 48, "heads": 2, "vocab_size": 400,
        "batch_tokens": 1024, "dropout": 0.0, "label_smoothing": 0.0, "drop_duplicates": False,
        "drop_overlap": False, "bleu_sentences": 0, "length_ratio": 2.0, "extra_length": 6,
        "freeze": "encoder,decoder.layers.0",
    }  # fmt: skip
    dragoman.train("toy.tsv", out="toy-run", preset="tiny", steps=1500, settings=settings, progress=False)
    for name in MODEL_FILES:
        put(f"toy/{name}", Path("toy-run", name).read_bytes())


def registry():
    """Two untrained models as Mozilla would publish them."""
    models = {}
    for pair, joint in (("fr-en", True), ("en-de", False)):
        folder = Path("registry", pair)
        marian.write_model(folder, marian.SETTINGS | {"tied-embeddings-all": joint}, "model.bin")
        offsets, targets = range(0, 130, 2), [5 + (7 * place) % 59 for place in range(128)]
        header = struct.pack("<6Q", 0xF11A48D5013417F5, 0, 5, 50, len(offsets), len(targets))
        put(folder / "lex.bin", header + struct.pack("<65Q128I", *offsets, *targets))
        names = {"model": "model.bin", "lexicalShortlist": "lex.bin"}
        for key in ["vocab"] if joint else ["srcVocab", "trgVocab"]:
            names[key] = f"{key.lower()}.ende.spm"
        files = {key: {"path": f"{pair}/{name}"} for key, name in names.items()}
        files["model"]["uncompressedHash"] = hashlib.sha256((folder / "model.bin").read_bytes()).hexdigest()
        models[pair] = [{"releaseStatus": "Release", "files": files}]
    put("registry/db/models.json", json.dumps({"models": models}, indent=1) + "\n")


def imported_models():
    """With the toy model, they use all that format 2 added."""
    from support import checkpoints

    checkpoints.m2m(Path("m2m-100"))
    for name, model in (("bergamot", "firefox:en-de"), ("multilingual", "m2m-100")):
        shutil.copytree(dragoman.info(model).path, name)


def answers():
    sources = ["The red dog sees the cat.", "old dog sees red cat", "a lion rests", "The dog goes home."]
    models = ("run-1", "toy", "bergamot", "multilingual")
    return {"sources": sources, "models": {name: released.model_answers(name, sources) for name in models}}


def stopped_run():
    """In two directions and with every kind of noise in the data. Returns how it ends if it is resumed."""
    Path("training").mkdir()
    with chdir("training"):
        toy_corpus(Path(), pairs=400)
        corpora = '[{ source = "toy.en", target = "toy.de" }, { source = "toy.de", target = "toy.en" }]'
        put(
            "recipe.toml",
            f"train = {corpora}\n{SMALL}steps = 240\nvalidate_every = 100\nheld_out = 8\nextra_length = 2\n"
            'precision = "float32"\ndropout = 0.0\nword_dropout = 0.02\n',
        )
        words = "train --config recipe.toml --out run"
        with subprocess.Popen([*COMMAND, *words.split()]) as process:
            while not Path("run/checkpoints/step-0000200.safetensors").exists():
                assert process.poll() is None
                time.sleep(0.001)
            process.send_signal(signal.SIGINT)
        assert '"end"' not in Path("run/log.jsonl").read_text()
    with chdir(shutil.copytree("training", "resumed")):
        return [each.perplexity for each in dragoman.train(config="recipe.toml", out="run").validations]


def ablation():
    """The baseline is done, and the row is not."""
    Path("ablation").mkdir()
    with chdir("ablation"):
        for path in toy_corpus(Path(), pairs=100):
            put(path.with_stem("valid"), "".join(path.read_text().splitlines(True)[:5]))
        put(
            "grid.toml",
            'train = ["toy.en", "toy.de"]\nvalid = ["valid.en", "valid.de"]\n\n[base]\npreset = "tiny"\n'
            f'{SMALL}steps = 3\nextra_length = 2\n\n[[row]]\nname = "wide"\nset = {{ d_ff = 24 }}\n',
        )
        run("ablate grid.toml --out grid --only base")


def project():
    """A file of each format. In each, a person has corrected two passages, and one of those has given way."""
    Path("project").mkdir()
    with chdir("project"):
        entries, targets = [], []
        for format, sample in EDITABLE.items():
            source = f"en/{format}{sample.suffix}"
            targets.append(source if format == "xcstrings" else source.replace("en/", "{lang}/"))
            put(source, sample.write(TEXTS))
            columns = 'columns = ["text"]\n' if format in TABLES else ""
            entries.append(f'\n[[files]]\nsource = "{source}"\ntarget = "{targets[-1]}"\n{columns}')
        put("dragoman.toml", 'from = "en"\nto = ["de"]\nmodel = "../toy"\n' + "".join(entries))
        run("sync")
        for target in targets:
            edit(target.format(lang="de"), "Das Vogel singt", "Der Vogel zwitschert")
            edit(target.format(lang="de"), "Das Katze ist im das", "Die Katze sitzt im")
        edit("de/po.po", '#, fuzzy\nmsgid "The bird sings."', '# Checked.\nmsgid "The bird sings."')
        edit("de/po.po", '#, fuzzy\nmsgid "The cat is', 'msgid "The cat is')
        run("sync")
        for source in Path("en").iterdir():
            edit(source, "The cat is in", "The old cat is in")
        run("sync")


def glossaries():
    words = [*COMMAND, "serve", "--model", "toy", "--port", "0", "--data", "data"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]

            def post(path, **values):
                requests.post(url + path, json=values, timeout=60).raise_for_status()

            english = {"source_lang": "en", "target_lang": "de"}
            post("/v2/glossaries", name="Pets", entries="cat\tMieze\ncafé\tKaffeehaus", **english)
            french = {"source_lang": "fr", "target_lang": "pt-BR", "entries": "été\tverão"}
            post("/v3/glossaries", name="Größer", dictionaries=[english | {"entries": "dog\tMieze"}, french])
            post("/page/terms", source="en", target="de", add={"bird": "Mieze"})
            return requests.get(url + "/v3/glossaries", timeout=60).json()["glossaries"]
        finally:
            process.terminate()


def bulk_jobs():
    """Each has finished two shards of three."""
    Path("bulk").mkdir()
    with chdir("bulk"):
        texts = [text.replace("*", "") for text in TEXTS]
        for number, own in enumerate(itertools.islice(itertools.combinations(texts, 3), 3), 1):
            put(f"shards/{number}.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in own))
        put("terms.csv", "cat,Mieze\n")
        put("approved.tsv", "en\tde\nThe bird sings.\tDer Vogel zwitschert.\n")
        for name, flags in released.BULK_JOBS.items():
            run(
                f"bulk shards/1.jsonl shards/2.jsonl --out {name} " + flags.replace("--model ", "--model ../")
            )


def freeze(out):
    # Without its table of Unicode's normal forms, a vocabulary has 5 kB and not 240.
    trainer = sentencepiece.SentencePieceTrainer
    learn = trainer.train
    trainer.train = functools.partial(learn, normalization_rule_name="identity")
    registry()
    imported_models()
    trainer.train = learn
    released.thawed("run-1", Path())
    toy_model()
    project()
    bulk_jobs()
    ablation()
    expected = answers() | {"perplexities": stopped_run(), "glossaries": glossaries()}
    for name in (
        "toy",
        "registry",
        "bergamot",
        "multilingual",
        "project",
        "bulk",
        "ablation",
        "training",
        "data",
    ):
        shutil.copytree(name, out / name, ignore=LEFT_OUT)
    put(out / "expected.json", json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["DRAGOMAN_CACHE"], os.environ["DRAGOMAN_REGISTRY"] = (
            f"{scratch}/cache",
            f"{scratch}/registry",
        )
        os.environ |= {
            "HF_HUB_OFFLINE": "1",
            "DRAGOMAN_THREADS": "1",
            "OMP_NUM_THREADS": "1",
            "no_proxy": "*",
        }
        freeze(folder)
