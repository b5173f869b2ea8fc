"""Compares what a program fills into a message with what a person's translation of it asks for.

A difference fails a team's build, so only syntax counts that cannot be anything else.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pyicumessageformat import Parser

from dragoman.documents.catalogues.escapes import ICU_CHOICE

_ARGUMENT = re.compile(
    r"%%|%(?:\((?P<python>\w+)\)|<(?P<ruby>\w+)>|(?:\d+\$)?#@(?P<apple>[\w.]+)@)"
    r"|%(?P<position>\d+\$)?[-+#0',]*+\d*+(?:\.\d+)?(?:hh|ll|[hlLzjt])?(?P<conversion>[a-zA-Z@])"
    r"|(?P<numbered>(?<!\d)%L?\d{1,2}|\$[A-Z_]+\$)"
    r"|\{[-\s$]*+(?P<braced>[\w.]*+)\s*+(?=[,:|!}])"
    r"|<(?:x|ph|g|pc)\s[^<>]*?\bid=[\"'](?P<code>[^\"']*)"
)
_CONVERSIONS = dict.fromkeys("diu", "%d") | {"s": "%s", "f": "%f", "@": "%@"}
_NUMBER = re.compile(r"%d|%L?1|\{(?:\w*count|n|num|number|0)\}", re.IGNORECASE)


def broken_arguments(
    source: str, translation: str, *, is_plural_form: bool = False, in_prose: bool = False
) -> str | None:
    """What is wrong, as a phrase. A plural's form may show its number or not, whatever its source does.

    In prose, braces may be anything, so there only a placeholder counts that has become another.
    """
    wanted, found = _arguments(source), _arguments(translation)
    if re.search(ICU_CHOICE, source) and (own := _icu_arguments(source)) is not None:
        if (given := _icu_arguments(translation)) is None:
            return "is not a valid ICU message"
        wanted, found = own, given
    elif "%?" in wanted or not any(each.startswith("%") for each in wanted):  # A date's pattern, or per cent.
        wanted, found = (Counter({k: n for k, n in each.items() if k[0] != "%"}) for each in (wanted, found))
    lacking, extra = (
        [each for each in difference if not (is_plural_form and _NUMBER.fullmatch(each))]
        for difference in (wanted - found, found - wanted)
    )
    if in_prose and not (lacking and extra):
        return None
    faults = [f"lacks {_listed(lacking)}"] * bool(lacking) + [f"has {_listed(extra)}"] * bool(extra)
    return ", and ".join(faults) + ", unlike its source" if faults else None


def _listed(arguments: Sequence[str]) -> str:
    return " and ".join(each.replace("%?", "a stray %") for each in arguments)


def _arguments(text: str) -> Counter[str]:
    """One that has a name or a number may be used again."""
    found: Counter[str] = Counter()
    seen = set()
    for each in _ARGUMENT.finditer(text):
        if each["conversion"]:
            found[_CONVERSIONS.get(each["conversion"], "%?")] += each["position"] not in seen
            seen.add(each["position"] or "")
        elif each.lastgroup:
            name = each[each.lastgroup]
            found[{"numbered": name, "code": f"<{name}>"}.get(each.lastgroup, f"{{{name}}}")] = 1
    return found


def _icu_arguments(text: str) -> Counter[str] | None:
    def names(nodes: Sequence[Any]) -> Iterator[str]:
        for node in (each for each in nodes if not isinstance(each, str)):
            yield f"{{{node['name']}}}"
            for option in node.get("options", {}).values():
                yield from names(option)

    try:
        return Counter(dict.fromkeys(names(Parser().parse(text)), 1))
    except (SyntaxError, RecursionError):
        return None
