"""The one table of the syntaxes in which programs write their messages: placeholders, and escapes.

Patterns are strings, which their users compile on first need. One that can fail late is bounded, or starts
only where a word does, so that a scan stays linear.
"""

from typing import NamedTuple


class Syntax(NamedTuple):
    placeholder: str = ""
    """What a program fills in. It is protected in any text, unless `in_prose` says otherwise."""
    in_prose: bool = True
    """False where ordinary writing looks the same, so that it is sought only in a catalogue's messages."""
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


PRINTF_CONVERSION = r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:(?:hh|ll|[hlLqjzt])?[a-zA-Z@]|<PRI\w+>)"
PRINTF = rf"%(?:\d+\$|\([^()\s]{{1,200}}+\))?{PRINTF_CONVERSION}"
ICU_CHOICE = r"\{\s*+[\w.]++\s*+,\s*+(?:plural|select|selectordinal)\s*+,"

_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}){0,500}+\}"
_QUOTED = r"'[{}](?:[^']|''){0,500}+'"
_NO_BRACES = ((r"\{", "("), (r"\}", ")"))
_LIMIT = r"\s*+-?[\d.∞]++[#<≤]"
_RANGE = r"[\[\]]-?\w{1,9}, ?[-+\w*]{1,9}[\[\]]"

_DATE_FIELD = r"(?:y{1,4}+|Y{2,4}+|M{1,4}+|Do|[dD]{1,4}+|E{3,4}+|[Hh]{1,2}+|mm?+|ss|SSS)"
# "5 mm a day" holds three fields, but none of these.
_SURE_DATE_FIELD = r"(?:y{2,4}+|Y{2,4}+|M{2,4}+|d{2,4}+|DD|HH|hh|mm(?=:ss)|(?<=:)mm)"
_DATE_GAP = r"(?:'T'|[-/.:,T]?+ ?+)"
_NEXT_DATE_FIELD = rf"(?:{_DATE_GAP}{_DATE_FIELD})"

# Where two begin at the same place, the first wins.
SYNTAXES = {
    "i18next nesting": Syntax(r"\$t\((?:[^()]|\([^()]{0,200}+\)){1,300}+\)"),
    "Chrome": Syntax(r"(?<![\w$])\$[A-Za-z_]\w{0,80}+\$(?!\w)"),
    "shell": Syntax(r"(?<![\w$])\$[A-Za-z_]\w*+"),
    "Apple": Syntax(r"%(?:\d{1,2}\$)?#@\w{1,80}+@|%arg\b|\\\([\w.]{1,80}+\)"),
    "Ruby": Syntax(r"%<\w{1,80}+>(?:[-+#0-9.]{0,8}+[a-z])?"),
    "GCC quotation": Syntax(r"%<[^\n]{0,200}?%>"),
    # Neither `%lld%%` nor `%s%s` is one.
    "Symfony and Windows": Syntax(
        r"%(?!(?:hh|ll)[a-z]%)[A-Za-z_]\w{2,80}+(?:[.-]\w{1,80}+){0,6}+%(?![sd]\b|\d+\$)"
        r"|(?<!\d)%\w{1,2}%(?![\w%@({<]|[-+.#*]\w)"
    ),
    # In `%sclick here%s`, two printf fields stand for the ends of a link.
    "Drupal": Syntax(
        r"(?<![\w%])%(?!s[^%]{0,200}+%s|(?:hh|ll)[a-z]|[ds](?:px|pt|ms|min)\b)[a-z][a-z_]{2,80}+\b"
    ),
    "fields": Syntax(rf"[$%#]?{_BRACES}"),
    # After a digit, the character means per cent.
    "printf": Syntax(
        rf"(?<!\d){PRINTF}",
        flags="c objc python php perl awk javascript ruby java-printf gcc-internal go lua",
        evidence=r"%%(?!\w+%)|(?<!\d)%(?:\(\w+\)|\d+\$)?(?:[sd@]|l+d)(?!\w{2,80}+%(?![sd]))",
        unless=r"(?<![%\w])%(?!\S)|\d%(?![%\w])",
        doubled="%",
        literal=PRINTF,
    ),
    "Qt": Syntax(r"(?<!\d)%L?\d{1,2}(?![\d$])"),
    "Laravel": Syntax(r"(?<![^\s(\[\"'“‘„«>|/=#$€£-]):[A-Za-z_]\w*+(?!(?::\w{1,30}+){0,2}:`)(?::(?!\w))?"),
    "Vue I18n link": Syntax(r"(?<!\w)@(?:\.[a-z]{1,12})?:\w++(?:[.-]\w++)*+"),
    # `[sic]` has no attribute, no end tag and none of an identifier's characters.
    "shortcode": Syntax(
        r"\[(?:/[a-z][\w-]{0,40}+|[a-z][\w-]{0,40}+(?: [\w-]{1,40}+)?=[^\[\]\n]{1,500}+"
        r"|[a-z]{1,40}+[_:][\w:-]{1,80}+|[a-z][\w-]{0,40}+ ?/"
        r"|(?P<shortcode_name>[a-z][\w-]{0,40}+)(?=\][^\n]{0,500}?\[/(?P=shortcode_name)\]))\]"
    ),
    "date pattern": Syntax(
        rf"(?<![\w'’])(?=[yYMdDEHhm])(?:(?:{_DATE_FIELD}{_DATE_GAP}){{1,3}}{_SURE_DATE_FIELD}"
        rf"{_NEXT_DATE_FIELD}{{0,8}}|{_SURE_DATE_FIELD}{_NEXT_DATE_FIELD}{{1,8}}|yyyy|YYYY)"
        r"(?:(?<=mm|ss) [aAzZ](?! ?\w))?(?!\w)"
    ),
    "Sphinx": Syntax(
        r"(?<![\w`])(?:(?::[\w+-]{1,30}+){1,3}:`[^`]{1,500}+`|`[^`]{1,500}+`__?(?!\w))|\|\w{1,40}+\|_{0,2}"
        r"(?!\w)"
    ),
    "numbered dollar": Syntax(r"\$\d(?![.,]?\d)", in_prose=False),
    "option": Syntax(r"(?<![^\s(\['\"`])--?[a-zA-Z][\w-]*+(?:=[\w-]+)?", in_prose=False),
    "control": Syntax(r"\x1b\[[\d;]*+[a-zA-Z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]", in_prose=False),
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
}
