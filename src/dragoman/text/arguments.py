"""Compares what a program fills into a message with what a person's translation of it asks for.

A difference fails a team's build, so only syntax counts that cannot be anything else. People may also
number, repeat and format what a model has to keep as it is.
"""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from pyicumessageformat import Parser

from dragoman.text.forms import CATEGORIES, Form
from dragoman.text.spans import holds_number
from dragoman.text.syntaxes import ICU_CHOICE, PRINTF_FLAGS, placeholders

_Arguments = dict[str, str]
"""By what tells it from the others, how each is shown. `%s %d` has `%1$s` and `%2$d`."""

_WIDTH = r"[-+#0',]*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:hh|ll|[hlLqzjt](?=[diuxXofg]))?"
_PRINTF = re.compile(rf"%%|%(?:(?P<position>\d++)\$)?{_WIDTH}(?P<conversion>[a-zA-Z@])")
_NUMBERED = re.compile(r"%%|(?<!\d)%L?(\d{1,2})(?![\d$])")
_QT_NUMBER = re.compile(r"%L?n")
_NAMED = re.compile(
    rf"%%|(?P<python>%\(\w++\))(?:{_WIDTH}(?P<conversion>[a-zA-Z]))?|(?P<ruby>%<\w++>)"
    r"|%(?:\d++\$)?(?P<apple>#@[\w.]++@)|<(?:x|ph|g|pc)\s[^<>]*?\bid=[\"'](?P<code>[^\"']*)"
)
_BRACED = re.compile(
    r"([%$#]?)(?<!\{)(\{++)[-\s$]*+(?!(?i:plural|gender|grammar):|\.\.)([\w.]*+)\s*+(?=[,:|!}])"
)
_TYPES = dict.fromkeys("diu", "d") | {"s": "s", "f": "f", "@": "@"}
_DATE_LIKE_TYPES = dict.fromkeys("xXo", "d") | dict.fromkeys("eEgGF", "f") | {"c": "c", "p": "p", "r": "s"}
# Before these, `$` is a currency and `#` means "number".
_QUANTITY = re.compile(
    r"(?i)\A\d*\Z|price|cost|amount|total|value|balance|fee|num|count|index|rank|id\Z|\An\Z"
)
_PRICE = re.compile(
    r"(?i)\b(?:only|just|costs?|pay|donate) \$\d|\$\d ?(?:/\w|(?:per|each|off|a (?:month|year))\b)"
)
_DOLLAR_NUMBER = re.compile(r"(?<!%\d)\$([1-9])(?![.,]?\d)")
# Of all that is kept from a model, these have no words inside, and only one spelling.
_VERBATIM = re.compile(
    r":[a-z_]\w++|\$[A-Za-z_]\w++|%(?![sdl])[a-z_]{3,}+|%arg|([%$@#]{1,3}+)[A-Za-z_][\w.-]{2,}+\1|\\\([\w.]++\)|\*\|.*|<%.*%>"
)
_TAG = re.compile(r"<(/?)([a-zA-Z][\w:-]*+|\d++)(?:\s[^<>]*?)?(/?)>")
_FORMATTING = re.compile(
    r"b|big|br|cite|code|div|em|font|h[1-6r]|i|kbd|li|mark|nobr|ol|p|s|small|span|strike|strong|su[bp]|tt|ul?|wbr"
    r"|xliff:g|g|x|ph|pc|mrk|html|head|body|qt"
)
_ICU_PLURAL = re.compile(r"\{\s*+(\w++)\s*+,\s*+(?:plural|selectordinal)\s*+,")
_SAYS_ONE = re.compile(r"(?i)\b(?:one|an?|1)\b(?!\$)")


def broken_forms(forms: Sequence[Form]) -> str | None:
    """What is wrong with a translation, as a phrase.

    A form with a name is one of a plural's, and may show its number or not. Some form has to.
    """
    written = [form for form in forms if form.existing]
    if fault := next(filter(None, map(broken_form, written)), None):
        return fault
    is_lone = len(forms) == 1 and forms[0].name in {*CATEGORIES} - {"other"}
    if is_lone or len(written) < len(forms) or not any(form.name for form in forms):
        return None
    pairs = [_both(form) for form in forms]
    shown = {key for _, found in pairs for key in found}
    lacking = {key: each for wanted, _ in pairs for key, each in wanted.items() if key not in shown}
    return _phrase(list(lacking.values()), [])


def broken_in_prose(source: str, translation: str) -> str | None:
    """Braces may be anything there, so only a placeholder counts that has become another."""
    form = Form("", source, translation)
    wanted, found = _both(form)
    return broken_form(form) if wanted.keys() - found and found.keys() - wanted else None


def broken_anywhere(source: str, translation: str) -> str | None:
    """For a pair that may be a message or prose, in which `$1` is a price."""
    return broken_form(Form("", source, translation, None if _DOLLAR_NUMBER.search(source) else ()))


def broken_form(form: Form) -> str | None:
    """What is wrong with one form, whatever the others hold."""
    source, translation = form.source, form.existing
    is_icu = _icu_arguments(source) is not None
    if is_icu and _icu_arguments(translation, is_known=True) is None:
        return "is not a valid ICU message"
    wanted, found = _both(form)
    lacking = [key for key in wanted if key not in found]
    extra = [key for key in found if key not in wanted]
    if form.name:
        lacking = [key for key in lacking if not _is_number(key, wanted, source)]
        extra = [key for key in extra if not _is_number(key, found, "" if not wanted else "one")]
    if any(wanted[key] in found.values() for key in lacking) and len(wanted) <= len(found):
        return _phrase(lacking, extra)  # Only their places show the difference.
    fault = _phrase([wanted[key] for key in lacking], [found[key] for key in extra])
    if is_icu and not fault:
        fault = _phrase([f"# for {{{name}}}" for name in _lost_numbers(source, translation)[:1]], [])
    return fault or (None if form.flags is None else _broken_syntax(form))


def _phrase(lacking: Sequence[str], extra: Sequence[str]) -> str | None:
    faults = [f"{verb} {' and '.join(own)}" for verb, own in (("lacks", lacking), ("has", extra)) if own]
    return ", and ".join(faults) + ", unlike its source" if faults else None


def _is_number(key: str, arguments: _Arguments, text: str) -> bool:
    """If no type or name tells, printf's last field is the number, unless the text has that as a word."""
    if re.fullmatch(r"%\d+\$d|%n|%1|\$1|\{0\}", key) or holds_number(key, "", (0, 0)):
        return True
    is_last = key.startswith(f"%{len(arguments)}$") and not any(each.endswith("$d") for each in arguments)
    return is_last and not _SAYS_ONE.search(text)


def _broken_syntax(form: Form) -> str | None:
    source, translation = form.source, form.existing
    if "java-format" in (form.flags or ()):
        own, given = (each.replace("''", "").count("'") for each in (source, translation))
        if given and (not own or given % 2 > own % 2):
            return "has a lone apostrophe, which Java needs doubled"
    if _BRACED.search(source) and _open_braces(translation) not in (0, _open_braces(source)):
        return "has a brace without its partner"
    own_tags, given_tags = _tag_counts(source), _tag_counts(translation)
    for name in sorted({name for _, name in own_tags} - {"p", "li", "br"}):
        if own_tags["", name] == own_tags["/", name] > 0 and given_tags["", name] != given_tags["/", name]:
            return f"has <{name}> or </{name}> without its partner"
    return None


def _open_braces(text: str) -> int:
    unquoted = re.sub(r"'[{}]'", "", text)
    return unquoted.count("{") - unquoted.count("}")


def _both(form: Form) -> tuple[_Arguments, _Arguments]:
    """The source's and the translation's. The source says which syntaxes there are to look for."""
    source, translation = form.source, form.existing
    wanted: _Arguments = {}
    found: _Arguments = {}

    def add(own: Collection[str], given: Collection[str]) -> None:
        wanted.update(zip(own, own, strict=True))
        found.update(zip(given, given, strict=True))

    if form.flags is not None:
        add(_tags(source), _tags(translation, but="" if "</a>" in source else "a"))
        numbers = _DOLLAR_NUMBER.findall(source)
        if "1" in numbers and not _PRICE.search(source):
            add(*([f"${n}" for n in _DOLLAR_NUMBER.findall(each)] for each in (source, translation)))
        for name in _verbatim(source, "c-format" in form.flags):
            pattern = _pattern_of(name)
            source = re.sub(pattern, " ", source)
            translation, count = re.subn(pattern, " ", translation)
            add([name], [name] * count)
    if (in_choices := _icu_arguments(source)) is not None:
        add(in_choices, _icu_arguments(translation, is_known=True) or ())
        return wanted, found
    prefixed = {each.groups() for each in _BRACED.finditer(source) if _has_prefix(*each.groups())}
    add(list(_named(source)), list(_named(translation)))
    wanted.update(_braced(source, prefixed))
    found.update(_braced(translation, prefixed))
    own, given = _per_cent(form, *(_NAMED.sub(" ", each) for each in (source, translation)))
    return wanted | own, found | given


@functools.cache
def _kept() -> re.Pattern[str]:
    return re.compile(placeholders(in_prose=True))


def _verbatim(source: str, is_c: bool) -> list[str]:
    """To C, `%cNOT%c` is two fields around a word."""
    if is_c or not re.search(r"[:$%@#\\|]\S", source):
        return []
    found = (each[0] for each in _kept().finditer(source))
    return sorted(set(filter(_VERBATIM.fullmatch, found)), key=lambda name: (-len(name), name))


def _pattern_of(name: str) -> str:
    """Laravel writes `:Name` with a capital. A name ends at the first letter outside ASCII."""
    pattern = r"\s*".join(map(re.escape, name.split())) + r"(?![A-Za-z0-9])" * name[-1].isalnum()
    return "(?i)" * name.startswith(":") + pattern


def _tag_counts(text: str) -> Counter[tuple[str, str]]:
    """By the slash before a name, or else a `.` for one after it, and the name."""
    return Counter((before or "." * len(after), name) for before, name, after in _TAG.findall(text))


def _tags(text: str, but: str = "") -> list[str]:
    """Those that a program gives a meaning. With no end tag, `<none>` is a word."""
    tags = _tag_counts(text)
    names = (name for slash, name in tags if slash and name != but)
    return [f"<{name}>" for name in names if not _FORMATTING.fullmatch(name.lower())]


def _named(text: str) -> Iterator[str]:
    for each in _NAMED.finditer(text):
        if each["python"]:
            yield each["python"] + _TYPES.get(each["conversion"], each["conversion"] or "")
        elif each.lastgroup:
            yield {"code": "<{}>", "apple": "%{}"}.get(each.lastgroup, "{}").format(each[each.lastgroup])


def _has_prefix(prefix: str, braces: str, name: str) -> bool:
    return len(braces) == 1 and (prefix == "%" or bool(prefix and not _QUANTITY.search(name)))


def _braced(text: str, prefixed: Collection[tuple[str, ...]]) -> Iterator[tuple[str, str]]:
    """A symbol before the brace counts only where the source has it: Turkish writes "%{n}" for "{n}%"."""
    unnamed = 0
    for each in _BRACED.finditer(text):
        prefix, braces, name = each.groups()
        opening, closing = prefix * (each.groups() in prefixed) + braces, "}" * len(braces)
        yield f"{opening}{name or unnamed}{closing}", f"{opening}{name}{closing}"
        unnamed += not name


def _per_cent(form: Form, source: str, translation: str) -> tuple[_Arguments, _Arguments]:
    """printf's fields, or else Qt's numbers. A source that has neither speaks of per cent, or of a date."""
    stated = {flag.removesuffix("-format") for flag in form.flags or ()}
    is_printf = not stated.isdisjoint(PRINTF_FLAGS.split())
    conversions = {each["conversion"] for each in _PRINTF.finditer(source)} - {None, "n"}
    types = _TYPES | _DATE_LIKE_TYPES if is_printf or conversions & {"s", "@"} else _TYPES
    has_numbers = any(_NUMBERED.findall(_PRINTF.sub(" ", source)))
    is_qt = bool(form.name and _QT_NUMBER.search(source)) or not stated.isdisjoint(("qt", "qt-plural", "kde"))
    if not is_printf and (is_qt or has_numbers):
        return _numbered(source, form), _numbered(translation, form)
    if not conversions or not conversions <= types.keys() or "no-c" in stated:
        return {}, {}
    wanted = _fields(source, types)
    found = _fields(translation, types)
    if form.name and found != wanted and not any(key.endswith("d") for key in wanted):
        # "One file in %s" may become "%d file in %s", whose fields are counted as in the plural.
        without = _fields(re.sub(r"%(?:\d++\$)?l*+[diu]", "", translation, count=1), types)
        found = wanted if [key[-1] for key in without] == [key[-1] for key in wanted] else found
    return wanted, found


def _numbered(text: str, form: Form) -> _Arguments:
    names = [f"%{number}" for number in _NUMBERED.findall(text) if number]
    return {name: name for name in names + ["%n"] * bool(form.name and _QT_NUMBER.search(text))}


def _fields(text: str, types: dict[str, str]) -> _Arguments:
    """Those with no number are filled in order. `%n` is Java's line end."""
    found: _Arguments = {}
    unnumbered = 0
    for each in _PRINTF.finditer(text):
        if each["conversion"] in (None, "n"):
            continue
        unnumbered += 0 if each["position"] else 1 + each[0].count("*")
        type = types.get(each["conversion"])
        found[f"%{each['position'] or unnumbered}${type or each['conversion']}"] = (
            each[0] if type else "a stray %"
        )
    return found


def _lost_numbers(source: str, translation: str) -> list[str]:
    """The counts that a valid ICU message shows in its general form, and its translation does not."""

    def shown(nodes: Sequence[Any]) -> Iterator[str]:
        for node in (each for each in nodes if not isinstance(each, str)):
            yield from shown(node["options"].get("other", ())) if "options" in node else [node["name"]]

    # In "Order #{id}", Flutter takes the character for text.
    own, given = (set(shown(Parser().parse(each))) for each in (source.replace("#{", "{"), translation))
    return [name for name in _ICU_PLURAL.findall(source) if name in own - given]


def _icu_arguments(text: str, is_known: bool = False) -> list[str] | None:
    """None if it is not valid, or neither has a choice nor `is_known` to be ICU's."""

    def names(nodes: Sequence[Any]) -> Iterator[str]:
        for node in (each for each in nodes if not isinstance(each, str)):
            yield f"{{{node['name']}}}"
            for option in node.get("options", {}).values():
                yield from names(option)

    try:
        return list(names(Parser().parse(text))) if is_known or re.search(ICU_CHOICE, text) else None
    except (SyntaxError, RecursionError):
        return None
