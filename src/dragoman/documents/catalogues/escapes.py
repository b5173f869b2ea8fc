"""What a translation must escape, and what divides a message. No shape tells these, so they are listed."""

import re
from collections.abc import Collection
from typing import NamedTuple

from dragoman.text.syntaxes import ICU_CHOICE, PRINTF, PRINTF_FLAGS


class Syntax(NamedTuple):
    flags: str = ""
    """The gettext flags, without `-format`, which declare that a message is in this syntax."""
    evidence: str = ""
    """What shows it of a message that has no such flag…"""
    unless: str = ""
    """…and what shows the opposite. The fields below apply only to a message that is in the syntax."""
    doubled: str = ""
    """Characters that stand for themselves only when written twice."""
    replaced: tuple[tuple[str, str], ...] = ()
    """What a translation must not hold, and what is written in its place."""
    literal: str = ""
    """Further stretches that stay as they are."""
    divider: str = ""
    """What stands between the variants of one message."""
    switch: str = ""
    """What changes the look of the words after it."""


_QUOTED = r"'[{}](?:[^']|''){0,500}+'"
_NO_BRACES = ((r"\{", "("), (r"\}", ")"))
_LIMIT = r"\s*+-?[\d.∞]++[#<≤]"
_RANGE = r"[\[\]]-?\w{1,9}, ?[-+\w*]{1,9}[\[\]]"
_COLOUR = r"(?<!&)[&§](?![a-zA-Z]{2,8};)(?:#[0-9a-fA-F]{6}|[0-9a-fk-or])"

SYNTAXES = {
    "printf": Syntax(
        flags=PRINTF_FLAGS,
        evidence=r"%%(?!\w+%)|(?<!\d)%(?:\(\w+\)|\d+\$)?(?:[sd@]|l+d)(?!\w{2,80}+%(?![sd]))",
        unless=r"(?<![%\w])%(?!\S)|\d%(?![%\w])",
        doubled="%",
        literal=PRINTF,
    ),
    "format string": Syntax(flags="python-brace csharp c++ rust", doubled="{}"),
    # Inside a choice, an apostrophe is unescaped once or twice, depending on what else the variant holds.
    "Java choice": Syntax(
        evidence=r"\{\d++\s*+,\s*+choice\s*+,",
        replaced=(("'", "’"), (r"[|#<≤]", " ")),
        divider=rf"\{{\d++\s*+,\s*+choice\s*+,{_LIMIT}|\|{_LIMIT}|\}}",
    ),
    "Java": Syntax(flags="java", doubled="'", replaced=_NO_BRACES, literal=_QUOTED),
    # A single apostrophe is itself, except before a character of the syntax.
    "ICU": Syntax(
        flags="icu",
        evidence=ICU_CHOICE,
        replaced=((r"'(?!\w)", "’"), *_NO_BRACES, ("#", "＃")),
        literal=rf"{_QUOTED}|'#'|#",
    ),
    # `{0}` and `{name}` belong to syntaxes that disagree about `'`. All of them leave `’` alone.
    "perhaps Java": Syntax(evidence=r"\{\d+[,}]", unless=r"'\{", replaced=(("'", "’"),)),
    "perhaps ICU": Syntax(evidence=r"(?<![{%$])\{\w+[,}]", unless=r"'\{", replaced=((r"'(?!\w)", "’"),)),
    "plurals by interval": Syntax(evidence=rf"\| ?{_RANGE}", divider=rf"(?:^|\| ?)(?:\{{\d+\}}|{_RANGE})"),
    "plurals between bars": Syntax(evidence=r"\|", unless=r"(?<!\S)\|\w+\|", divider=r"\|"),
    # A label doubles an ampersand that marks no key. A model would move it out from between its words.
    "doubled ampersand": Syntax(evidence=" && ", divider="(?<= )&&(?= )"),
    "file filters": Syntax(evidence=r"\);;", divider=";;"),
    "numbered colours": Syntax(evidence=r"(?<!\S)\^\d[^\W\d]", switch=r"\^\d"),
    # One `&a` before small letters is an access key, and "§5" is a section of a law.
    "colour codes": Syntax(
        evidence=rf"(?<!\w)(?!§\d\d){_COLOUR}(?:[A-Z][a-z]|[&§\[{{%])|(?<!\S)&\d[^\W\d]|§[a-fk-or]"
        rf"|\A(?!§\d){_COLOUR} [A-Z\[{{%]|(?<!\w)(?!§\d){_COLOUR}[^&§=]*+{_COLOUR}",
        switch=rf"(?:{_COLOUR})++",
    ),
}
_IN_ALL_EVIDENCE = re.compile("[%{|&;^§]")
"""The evidence of every syntax holds one of these, and most messages hold none."""


def syntaxes_of(text: str, flags: Collection[str]) -> tuple[Syntax, ...]:
    """Those that the flags declare and that the text shows. A flag settles what is otherwise a guess."""
    stated = {flag.removesuffix("-format") for flag in flags}
    found = {
        name for name, syntax in SYNTAXES.items() if stated and stated.intersection(syntax.flags.split())
    }
    if _IN_ALL_EVIDENCE.search(text):
        found |= {name for name, syntax in SYNTAXES.items() if _shows(text, syntax)}
    if found & {"format string", "Java", "ICU"}:
        found = {name for name in found if not name.startswith("perhaps")}
    return tuple(syntax for name, syntax in SYNTAXES.items() if name in found)


def _shows(text: str, syntax: Syntax) -> bool:
    if not (syntax.evidence and re.search(syntax.evidence, text)):
        return False
    return not (syntax.unless and re.search(syntax.unless, text))
