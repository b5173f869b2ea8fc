"""The shapes that tell a program's syntax and identifiers from words, whichever program it is.

One rule stands behind them all: what joins letters and symbols as writing does not is kept. Each shape is
as wide as it can be without taking in prose, and its comment names the prose that bounds it.

Patterns are strings, which their users compile on first need. One that can fail late is bounded, or starts
only where a word does, so that a scan stays linear.
"""

PRINTF_CONVERSION = r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:(?:hh|ll|[hlLqjzt])?[a-zA-Z@]|<PRI\w+>)"
PRINTF = rf"%(?:\d+\$|\([^()\s]{{1,200}}+\))?{PRINTF_CONVERSION}"
BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}){0,500}+\}"
ICU_CHOICE = r"\{\s*+[\w.]++\s*+,\s*+(?:plural|select|selectordinal)\s*+,"
PRINTF_FLAGS = "c objc python php perl awk javascript ruby java-printf gcc-internal go lua"
"""gettext's names for the languages that have printf's fields."""

_NAME = r"[A-Za-z_]\w{0,80}+(?:[.-]\w{1,80}+){0,8}+"
_ARGUMENTS = r"\((?:[^()]|\([^()]{0,200}+\)){1,300}+\)"

# A bracket and a symbol, closed by their mirror image. `<%s>` and `[%d%]` are printf's.
TEMPLATE_CODE = (
    r"<%(?![\w$.]{1,8}>)(?:[^%<]++|%(?!>)|<(?!%))++%>|<\?(?:[^?<]++|\?(?!>)|<(?!\?))++\?>"
    r"|\[%[-=+ ](?:[^%\[]++|%(?!\])|\[(?!%))++%\]"
)
_IN_BRACKETS = (
    rf"[$%#]?{BRACES}|{TEMPLATE_CODE}|\[\[[^\[\]\n]{{1,200}}+\]\]|\(\([A-Za-z][\w .?-]{{0,80}}+\)\)"
    rf"|(?<![\w$])(?:\$\w{{0,20}}+|[@#]){_ARGUMENTS}|\\\({_NAME}\)"
    # `[sic]` has no attribute, no end tag and none of an identifier's characters.
    r"|\[(?:/[a-z][\w-]{0,40}+|[a-z][\w-]{0,40}+(?: [\w-]{1,40}+)?=[^\[\]\n]{1,500}+"
    r"|[A-Za-z]{1,40}+[_:.,!]{1,2}+\w[\w:.,!-]{0,80}+|[a-z][\w-]{0,40}+ ?/"
    r"|(?P<tag_name>[a-z][\w-]{0,40}+)(?=\][^\n]{0,500}?\[/(?P=tag_name)\]))\]"
    r"|(?<![\w`])(?:(?::[\w+-]{1,30}+){1,3}:`[^`]{1,500}+`|`[^`]{1,500}+`__?(?!\w))"
)
_FENCED = (
    rf"(?<![\w$@#])(?P<fence>[$@#]{{1,3}}+|%%|[|~^+!£¤]|_(?=[A-Z]{{2}})){_NAME}(?:\|\w++(?=\$))?"
    r"(?:(?P=fence)|(?<=[A-Z]_))_{0,2}+(?!\w)|\*\|\w[\w:]{0,80}+\|\*|~[a-z]~"
)
# "US$" and "Note:this" have a word before the symbol.
_AFTER_A_SYMBOL = (
    rf"(?<![\w$])(?:\$|@(?:\.[a-z]{{1,12}})?:){_NAME}"
    r"|(?<![^\s(\[\"'“‘„«>|/=#$€£-]):[A-Za-z_]\w*+(?!(?::\w{1,30}+){0,2}:`)(?::(?!\w))?"
)
# printf's fields have no end of their own, so the longer shapes go first. Neither `%lld%%` nor `%s%s` is one.
_PER_CENT_CLOSED = (
    rf"%(?:\d{{1,2}}\$)?#@{_NAME}@|%arg\b|%(?:<\w{{1,80}}+>|\[\w{{1,80}}+\])(?:[-+#0-9.]{{0,8}}+[a-z])?"
    r"|%<[^\n]{0,200}?%>|%(?!(?:hh|ll)[a-z]%)[A-Za-z_]\w{2,80}+(?:[.-]\w{1,80}+){0,6}+%(?![sd]\b|\d+\$)"
    r"|(?<!\d)%\w{1,2}%(?![\w%@({<]|[-+.#*]\w)"
)
# In `%sclick here%s`, two printf fields stand for the ends of a link.
_PER_CENT_NAME = r"(?<![\w%])%(?!s[^%]{0,200}+%s|(?:hh|ll)[a-z]|[ds](?:px|pt|ms|min)\b)[a-z][a-z_]{2,80}+\b"
# After a digit, the character means per cent.
_PER_CENT_FIELD = rf"(?<!\d)(?:%L\d{{1,2}}(?![\d$])|{PRINTF}|%\d{{1,2}}(?![\d$]))"

_DATE_FIELD = r"(?:y{1,4}+|Y{2,4}+|M{1,4}+|Do|[dD]{1,4}+|E{3,4}+|[Hh]{1,2}+|mm?+|ss|SSS)"
# "5 mm a day" holds three fields, but none of these.
_SURE_DATE_FIELD = r"(?:y{2,4}+|Y{2,4}+|M{2,4}+|d{2,4}+|E{3,4}+|DD|HH|hh|mm(?=:ss)|(?<=:)mm)"
_DATE_GAP = r"(?:'T'|[-/.:,T]?+ ?+)"
_NEXT_DATE_FIELD = rf"(?:{_DATE_GAP}{_DATE_FIELD})"
_DATE_PATTERN = (
    rf"(?<![\w'’])(?=[yYMdDEHhm])(?:(?:{_DATE_FIELD}{_DATE_GAP}){{1,3}}{_SURE_DATE_FIELD}"
    rf"{_NEXT_DATE_FIELD}{{0,8}}|{_SURE_DATE_FIELD}{_NEXT_DATE_FIELD}{{1,8}}|yyyy|YYYY|dddd?|MMMM?|EEEE?)"
    r"(?:(?<=mm|ss) [aAzZ](?! ?\w))?(?!\w)"
)
# Ordinary writing looks like these: a price, a dash, "[sic]". Alone, `[empty]` is a label.
_IN_MESSAGES = (
    r"\$\d(?![.,]?\d)|(?<![^\s(\['\"`])--?[a-zA-Z][\w-]*+(?:=[\w-]+)?"
    r"|(?!\A\[\w++\]\Z)\[[a-z][a-z0-9-]{0,40}+\]"
    r"|\x1b\[[\d;]*+[a-zA-Z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]"
)

_PART = r"[A-Za-z][A-Za-z0-9_]{1,60}+"
_CALL = r"\((?:[\"'$][^()\n]{0,200}+|\w{1,40}[=_][^()\n]{0,200}+)?\)"
_MEDIA = "application|audio|font|image|multipart|text|video"
_MOUSE = "Click|Double|Drag|Mouse|Scroll|Wheel"
_MODIFIER = "Alt|Cmd|Command|Control|Ctrl|Fn|Meta|Option|Shift|Super|Win"
IDENTIFIER = (
    # Parts joined by symbols, a call, or a setting. "e.g." has short parts, "end.Then" and "Note:this" have
    # a capital, and "file(s)" has nothing but letters between its brackets.
    rf"(?<![\w.])(?=[A-Za-z]\w{{1,60}}+[.:(=-])(?:{_PART}(?:(?:\.|::|->){_PART}){{0,12}}+{_CALL}"
    rf"|{_PART}(?:(?:\.|::){_PART}){{2,12}}+|{_PART}(?:\.(?=[a-z])|::){_PART}"
    rf"|[a-z]\w{{1,60}}+(?:={_NAME}|(?:(?::|[-=]>)(?!innen)[a-z][\w/-]{{1,60}}+){{1,12}}+))(?!\w)"
    rf"|(?<!\w)(?:(?:{_MODIFIER})\+)++(?!{_MOUSE})[A-Z0-9]\w*+"
    rf"|(?<!\S)(?:(?:!|::|\?(?=\w++/))[a-z][\w/-]++|=[A-Z]++{_ARGUMENTS})"
    r"|(?<!\w)(?:_*+[A-Za-z][A-Za-z0-9]*+(?:_++[A-Za-z0-9]++)++_*+|__[a-z]++__)(?!\w)"
    r"|(?<![\w@&#])[#@][^\W\d]\w*+(?:[.@:/-]\w++)*+"
    # A media type, but not "audio/video". An option, but not "he said --and I agree-- that".
    rf"|(?<![\w/])(?:{_MEDIA})/(?!(?:{_MEDIA}|photo|picture|call|sound|voice)s?\b)(?:\*|[a-z]\w*+(?:[.+-]\w++)*+)"
    r"|(?<!\S)--[a-z][a-z0-9]++(?:[-=]\w++)*+(?![^\n]{0,200}?--(?![a-z]))|(?<!\S)(?:&&|\|\|)(?!\S)"
)
# "BoE" and "kWh" are too short. Surnames, "GmbH" and German's "LehrerInnen" are words.
CAMEL_CASE = (
    r"(?<!\w)(?=[A-Za-z][a-z](?:[a-z\d]{1,40}+[A-Z]|[A-Z][a-z]{2})|[A-Z]{3,8}+[a-z]{3})"
    r"(?!(?:Ma?c|D[eiu]|L[ae]|Van|Fitz|Gmb)[A-Z]|\w[a-z]++In(?:nen)?\b)[A-Za-z0-9]++(?!\w)"
)
# A UUID or a hash: hexadecimal, with letters between digits. "3rd" and "decade" are not.
DIGEST = (
    r"(?<![\w-])(?=[0-9a-f-]{0,64}?(?:[0-9][a-f]{1,2}[0-9]|[a-f][0-9][a-f]))"
    r"[0-9a-f]{7,64}+(?:-[0-9a-f]{4,12}+){0,4}+(?![\w-])"
)
# Capitals and a number: BOX-12, HAT12. The number comes first only in a whole text: "24-HOUR CARE".
PRODUCT_CODE = (
    r"(?<![\w-])[A-Z]{2,12}+(?:-[A-Z]{1,12}+){0,4}-?[0-9]"
    r"[A-Z0-9]{0,20}+(?:-[A-Z0-9]{1,12}+){0,6}+(?![\w-]|[.,][0-9])"
    r"|\A[0-9]{1,12}+(?:-[A-Z]{2,12}+){1,4}\Z"
)
# A whole line: a prompt and a command. "$ per hour" is a heading, and "$ ab $" a formula.
SHELL_LINE = (
    r"\s*+((?:(?:\([\w.-]{1,40}+\) )?(?:[\w.-]{1,40}+@[\w.-]{1,60}+:[^\s$]{0,200}+)?)\$ "
    r"(?!(?:per|off|an|of|in|for|to|and|or|is|amount|spent|por|de)\b|[^$]*+\$(?!\S))"
    r"(?:[a-z][\w.+-]|[.~]{0,2}/|[A-Z_]{2,40}+=)(?: *+[^\s\ufdd0-\ufdef\ufff9\ufffc])*+)\s*+"
)


def placeholders(in_prose: bool, is_printf: bool = False) -> str:
    """One pattern for what a program fills in or acts on. To printf, `%dpx` is `%d` and a word."""
    shapes = [_PER_CENT_CLOSED, _IN_BRACKETS, _FENCED, _AFTER_A_SYMBOL]
    shapes += [] if is_printf else [_PER_CENT_NAME]
    shapes += [_PER_CENT_FIELD, _DATE_PATTERN]
    return "|".join(shapes if in_prose else [*shapes, _IN_MESSAGES])
