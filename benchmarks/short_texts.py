"""What becomes of labels and names, against the bare model (`raw=True`).

    python benchmarks/short_texts.py labels data/apps --model firefox:en-pt
    python benchmarks/short_texts.py names data/wmt14/newstest2014.en-de.{en,de} --model firefox:en-pt

Labels are the apps' messages of up to four words, scored against their translators' Brazilian Portuguese.
Names are the capitalised words that stand on both sides of a corpus, and never in lower case. Only a reader
can tell a name's translation from an invention, so each that changes is listed.
"""

import gettext
import json
import random
import re
import time
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import harness
import sacrebleu
from chosen_model import ChosenModel

from dragoman import Translator

LABEL = re.compile(r"[A-Za-z][A-Za-z ,'()/-]+[.:?!]?")
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})?(?! [A-Z])\b")


def messages(path: Path) -> dict[object, str]:
    def flattened(tree: dict, keys: tuple[str, ...] = ()) -> Iterator[tuple[object, str]]:
        for key, value in tree.items():
            yield from flattened(value, (*keys, key)) if isinstance(value, dict) else [((*keys, key), value)]

    if path.suffix == ".json":
        return dict(flattened(json.loads(path.read_bytes())))
    strings = ElementTree.parse(path).iter("string")
    return {each.get("name"): (each.text or "").replace("\\", "") for each in strings}


def translated_messages(apps: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(apps.glob("*/pt_BR.mo")):
        with path.open("rb") as file:
            for source, translation in gettext.GNUTranslations(file)._catalog.items():
                if isinstance(source, str):  # Without its context and access key.
                    yield source.split("\x04")[-1].replace("_", ""), translation.replace("_", "")
    for pattern, english in (
        ("*/pt-br.json", "en*.json"),
        ("*/values-pt-rBR/*.xml", "../values/strings.xml"),
    ):
        for path in sorted(apps.glob(pattern)):
            sources, translations = messages(next(path.parent.glob(english))), messages(path)
            yield from ((sources[key], text) for key, text in translations.items() if key in sources)


def sample(texts: list[str], count: int) -> list[str]:
    return random.Random(0).sample(sorted(texts), min(count, len(texts)))


def labels(translator: Translator, apps: Path, count: int, show: bool) -> None:
    pairs = {a: b for a, b in translated_messages(apps) if LABEL.fullmatch(a) and len(a.split()) <= 4}
    sources, outputs = sample(list(pairs), count), {}
    references = [pairs[source] for source in sources]
    for name in ("bare", "handled"):
        began = time.process_time()
        outputs[name] = lines = translator.translate(sources, raw=name == "bare")
        seconds = time.process_time() - began
        lost = sum(a[0].isupper() and b[:1].islower() for a, b in zip(sources, lines, strict=True))
        exact = sum(a.lower() == b.lower() for a, b in zip(lines, references, strict=True))
        print(
            f"{name}: {len(lines)} labels in {seconds:.1f} s, "
            f"chrF {sacrebleu.corpus_chrf(lines, [references]).score:.1f}, "
            f"{exact} in the translator's words, {lost} without their capital"
        )
    for source, bare, handled in zip(sources, *outputs.values(), strict=True) if show else ():
        print(f"{source} | {bare}" + (f" | {handled}" if handled != bare else ""))


def names(translator: Translator, corpus: list[Path], count: int) -> None:
    sources, references = map(harness.read_lines, corpus)
    common = set(re.findall(r"\b[a-z]+\b", " ".join(sources)))
    found = {name for a, b in zip(sources, references, strict=True) for name in NAME.findall(a) if name in b}
    chosen = sample([name for name in found if common.isdisjoint(name.lower().split())], count)
    for name in ("bare", "handled"):
        lines = translator.translate(chosen, raw=name == "bare")
        changed = [f"{a} → {b}" for a, b in zip(chosen, lines, strict=True) if a != b]
        print(f"{name}: {len(changed)} of {len(chosen)} names change")
    print(*changed, sep="\n")


def main() -> None:
    parser = harness.make_parser(__doc__, "firefox:en-pt")
    parser.add_argument("measure", choices=("labels", "names"))
    parser.add_argument("data", type=Path, nargs="+", help="the apps' folder, or both sides of a corpus")
    parser.add_argument("--count", type=int, help="how many to draw (default: 3,000 labels or 500 names)")
    parser.add_argument("--show", action="store_true", help="list the labels with their translations")
    arguments = parser.parse_args()
    translator = ChosenModel.of(arguments).translator()
    if arguments.measure == "labels":
        labels(translator, arguments.data[0], arguments.count or 3000, arguments.show)
    else:
        names(translator, arguments.data, arguments.count or 500)


if __name__ == "__main__":
    main()
