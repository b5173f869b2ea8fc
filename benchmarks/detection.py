"""What `--from auto` takes short texts for, where one language can be translated and its neighbours cannot.

    python benchmarks/detection.py /usr/share/locale coreutils apt dpkg shadow

The texts are the messages of two to six plain words in these programs' gettext catalogues. With
`--models`, those of up to three words in English and Portuguese are also translated both ways.
"""

import argparse
import gettext
import re
import warnings
from collections import Counter
from pathlib import Path

from dragoman import DragomanError, Translator
from dragoman.languages.detection import Odds, rank_languages

SERVED, TARGET = "pt", "en"
LOCALES = ("pt_BR", "gl", "es", "ca", "it", "fr", "de")
SHORT = re.compile(r"[^\W\d_]+(?:,? [^\W\d_]+){1,5}[.?!]?")
LABEL = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,2}")


def short_texts(folder: Path, programs: list[str], shape: re.Pattern[str] = SHORT) -> dict[str, set[str]]:
    texts: dict[str, set[str]] = {TARGET: set()}
    for locale in LOCALES:
        for program in programs:
            messages = getattr(gettext.translation(program, folder, [locale], fallback=True), "_catalog", {})
            for source, translation in messages.items():
                if source != translation and shape.fullmatch(translation) and shape.fullmatch(str(source)):
                    texts.setdefault(locale[:2], set()).add(translation)
                    texts[TARGET].add(source)
    return texts


def mistakes(texts: dict[str, set[str]], model: str) -> None:
    """Each text comes alone. It counts if `auto` treats it otherwise than its language deserves."""
    named = Translator(model)
    detecting = Translator(model, source="auto", target=named.target)

    def detected(text: str) -> str:
        try:
            return detecting.translate(text)
        except DragomanError:  # It was taken for a language that has no model.
            return text

    for language, fault in ((named.source, "left untranslated"), (named.target, "changed")):
        own = sorted(texts.get(language or "", ()))
        wanted = named.translate(own) if language == named.source else own
        wrong = sum(detected(text) != right for text, right in zip(own, wanted, strict=True))
        print(f"{language} into {named.target}, {len(own)} texts: {wrong} {fault}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="it holds a folder for each locale")
    parser.add_argument("programs", nargs="+")
    parser.add_argument("--models", nargs="+", default=[], help="between English and Portuguese")
    arguments = parser.parse_args()
    odds = Odds.of_sources([SERVED], TARGET)
    by_language = short_texts(arguments.folder, arguments.programs)
    for language, texts in by_language.items():
        found = Counter(rank_languages(text, odds)[0].language for text in texts)
        shares = (f"{found[each] / max(len(texts), 1):.0%} taken for {each}" for each in (SERVED, TARGET))
        print(f"{language}, {len(texts)} texts: {', '.join(shares)}")
    warnings.simplefilter("ignore")
    for model in arguments.models:
        mistakes(short_texts(arguments.folder, arguments.programs, LABEL), model)


if __name__ == "__main__":
    main()
