"""What `--from auto` takes short texts for, where one language can be translated and its neighbours cannot.

    python benchmarks/detection.py /usr/share/locale coreutils apt dpkg shadow

The texts are the messages of two to six plain words in these programs' gettext catalogues.
"""

import argparse
import gettext
import re
from collections import Counter
from pathlib import Path

from dragoman.languages.detection import Odds, rank_languages

SERVED, TARGET = "pt", "en"
LOCALES = ("pt_BR", "gl", "es", "ca", "it", "fr", "de")
SHORT = re.compile(r"[^\W\d_]+(?:,? [^\W\d_]+){1,5}[.?!]?")


def short_texts(folder: Path, programs: list[str]) -> dict[str, set[str]]:
    texts: dict[str, set[str]] = {TARGET: set()}
    for locale in LOCALES:
        for program in programs:
            messages = getattr(gettext.translation(program, folder, [locale], fallback=True), "_catalog", {})
            for source, translation in messages.items():
                if source != translation and SHORT.fullmatch(translation) and SHORT.fullmatch(str(source)):
                    texts.setdefault(locale[:2], set()).add(translation)
                    texts[TARGET].add(source)
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="it holds a folder for each locale")
    parser.add_argument("programs", nargs="+")
    arguments = parser.parse_args()
    odds = Odds.of_sources([SERVED], TARGET)
    for language, texts in short_texts(arguments.folder, arguments.programs).items():
        found = Counter(rank_languages(text, odds)[0].language for text in texts)
        shares = (f"{found[each] / max(len(texts), 1):.0%} taken for {each}" for each in (SERVED, TARGET))
        print(f"{language}, {len(texts)} texts: {', '.join(shares)}")


if __name__ == "__main__":
    main()
