"""Splits TICO-19's translation memory by document: python benchmarks/split_tico19.py MEMORY.tmx.gz FOLDER

Of each ten documents, in the memory's order, one goes to dev.tmx, two to test.tmx and the rest to train.tmx.
"""

import gzip
import sys
from pathlib import Path
from xml.etree import ElementTree

PARTS = {1: "test", 4: "dev", 7: "test"}


def main(memory: Path, folder: Path) -> None:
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


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
