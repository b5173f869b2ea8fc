"""Splits TICO-19's translation memory by document, for the experiment in fine-tuning.

    python benchmarks/split_tico19.py data/formats/tico19.en-pt-BR.tmx.gz tico19

Of each ten documents, in the memory's order, one goes to dev.tmx, two to test.tmx and the rest to train.tmx.
"""

import gzip
from pathlib import Path
from xml.etree import ElementTree

import harness

PARTS = {1: "test", 4: "dev", 7: "test"}


def split(memory: Path, folder: Path) -> None:
    text = gzip.decompress(memory.read_bytes())
    folder.mkdir(parents=True, exist_ok=True)
    for part in ("train", "dev", "test"):
        root = ElementTree.fromstring(text)
        body, documents = root[1], {}
        for unit in list(body):
            number = documents.setdefault(unit.attrib["tuid"].partition(":")[0], len(documents))
            if PARTS.get(number % 10, "train") != part:
                body.remove(unit)
        ElementTree.ElementTree(root).write(folder / f"{part}.tmx", "utf-8", xml_declaration=True)
        print(f"{part}: {len(body)} pairs")


def main() -> None:
    parser = harness.make_parser(__doc__)
    parser.add_argument("memory", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    split(arguments.memory, arguments.out)


if __name__ == "__main__":
    main()
