"""Writes numbers below a million, spelt out in English and in German, as a corpus to train on.

python examples/number_words.py > numbers.tsv
"""

import random
import sys

ENGLISH = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"""
GERMAN = """null ein zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn
sechzehn siebzehn achtzehn neunzehn zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig"""
SIMPLE = [*range(20), *range(20, 100, 10)]
IN_ENGLISH = dict(zip(SIMPLE, ENGLISH.split(), strict=True))
IN_GERMAN = dict(zip(SIMPLE, GERMAN.split(), strict=True))


def english(number: int, british: bool = False) -> str:
    """With `british`, 101 is "one hundred and one"."""
    for unit, name in ((1000, "thousand"), (100, "hundred")):
        if number >= unit:
            count, rest = divmod(number, unit)
            joint = " and " if british and rest < 100 else " "
            return f"{english(count, british)} {name}" + (joint + english(rest, british) if rest else "")
    return IN_ENGLISH.get(number) or f"{IN_ENGLISH[number - number % 10]}-{IN_ENGLISH[number % 10]}"


def german(number: int) -> str:
    """One word, with the units before the tens: 42 is "zweiundvierzig"."""
    return _german_stem(number) + ("s" if number % 100 == 1 else "")


def _german_stem(number: int) -> str:
    for unit, name in ((1000, "tausend"), (100, "hundert")):
        if number >= unit:
            count, rest = divmod(number, unit)
            return _german_stem(count) + name + (_german_stem(rest) if rest else "")
    return IN_GERMAN.get(number) or f"{IN_GERMAN[number % 10]}und{IN_GERMAN[number - number % 10]}"


def pairs(count: int, seed: int = 0) -> list[tuple[str, str]]:
    """Short and round numbers come up as often as they do in life, so they repeat."""
    chance = random.Random(seed)
    numbers = (int("".join(chance.choices("001123456789", k=chance.randint(1, 6)))) for _ in range(count))
    return [(english(number, chance.random() < 0.5), german(number)) for number in numbers]


if __name__ == "__main__":
    lines = ["en\tde", *map("\t".join, pairs(20_000))]
    sys.stdout.buffer.write("\n".join([*lines, ""]).encode())
