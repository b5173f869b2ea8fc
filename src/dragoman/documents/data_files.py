"""Tells text for people from a program's settings and data, where both come in the same format."""

import enum
import functools
import itertools
import re
from collections import Counter
from pathlib import PurePath

from dragoman.documents.formats import Format, read_draft
from dragoman.errors import DragomanError
from dragoman.files.encodings import decode
from dragoman.languages.table import LANGUAGES, function_words

_MOST_JUDGED = 500
"""Values or lines."""
_TEXTS_PER_SETTING = 4
_VERSION_WEIGHT = 5  # A file that states a version is far more often a manifest or a schema than a catalogue.
_PHRASE_WORDS = 4
_PLURAL_ENDINGS = ("_one", "_other", ".one", ".other")
_VERSION = re.compile(r"[v^~]?\d+(?:\.\d+)+(?:[-+][\w.]+)?")
_CONSTANT = re.compile(r"true|false|null|[-+]?\d[\d.]*|[./*]*/[./*]*")
_ADDRESS = re.compile(r"\w+://\S+|[\w.+-]+@\w[\w-]*\.\w[\w.]*")
_PLACEHOLDER = re.compile(r"(?<!\$)\{\{?\s?\w[^{}]*\}\}?|%(?:\d\$)?[sd@]|%\(\w+\)[sd]")
# A path, an option, a call, a comparison, or a name that no language would spell so.
_CODE = re.compile(
    r"^[./#$@~^]+\w|^--?[a-z]|&&|\$[{(]|\w[_=(\[]\S*\w|[<>=~]=|^[a-z][\w-]*[./:@]\w\w|^[a-z]+[A-Z\d]",
    re.ASCII,
)
_KEBAB = re.compile(r"[a-z\d]+(?:-[a-z\d]+)+")

_BUILD_FILE = re.compile(
    r"(?:GNUm|[Mm])akefile|(?:Brew|Container|Docker|Gem|Jenkins|[Jj]ust|Pip|Pod|Proc|Rake|Vagrant)file"
    r"|\.(?:\w+ignore|\w+rc|editorconfig|env|gitattributes|gitmodules|htaccess)"
)
# People give these names to prose too.
_TOOLS_TEXT_FILE = re.compile(r"(?:[\w-]*requirements[\w-]*|constraints|robots|CMakeLists)\.txt")
# A pinned package, a variable, a call, a statement's end, or a rule of robots.txt. No list or log has them.
_LINE_OF_CODE = re.compile(
    r"[A-Za-z][\w.\[\],-]{0,80}+ ?[=~<>!]=(?: ?\d[\w.*,<>=!~+-]*+)(?: *[;#\\].*)?"
    r"|(?:export )?[A-Z][A-Z\d_]{1,80}+(?:=\S*+|=\".*\"| ?[:+?]=.*)"
    r"|[a-z_][\w.]{2,80}+\((?!e?s\)).*\);?|.*\) ?\{|\};?|(?:User-agent|Disallow): .*",
    re.ASCII,
)
_FEWEST_LINES_OF_CODE, _SHARE_OF_CODE, _LONGEST_LINE_OF_CODE = 2, 0.7, 300


class _Kind(enum.Enum):
    TEXT = "a sentence or a label"
    SETTING = "a number, an identifier, a path or a command"
    EITHER = "a word or two in lower case, or an address"


def is_data_file(content: bytes, name: str, format: Format, encoding: str | None) -> bool:
    """Whether it holds anything, and not plainly sentences or labels.

    A damaged file is none, so that its fault is reported and no copy of it replaces a translation.
    """
    try:
        if format.is_plain_text:
            return _are_data_lines(decode(content, name, encoding, warn=lambda _: None).text)
        draft = read_draft(content, name, format=format, encoding=encoding, is_translation=True)
    except DragomanError:
        return False
    if draft.source:  # Only a catalogue declares its language.
        return False
    kinds: Counter[_Kind | None] = Counter()
    for key, value in itertools.islice(draft.strings.items(), _MOST_JUDGED):
        if _VERSION.fullmatch(value):
            kinds[_Kind.SETTING] += _VERSION_WEIGHT
        else:
            kinds[_kind(value.strip(), key)] += 1
    texts, settings, unsure = (kinds[kind] for kind in _Kind)
    if not settings:  # Then a few plain labels speak for those in lower case.
        return _TEXTS_PER_SETTING * texts < unsure
    return texts < max(_TEXTS_PER_SETTING * settings, unsure)


def refuse_code(name: str, beginning: bytes) -> None:
    """For a plain text that the user has named. Only what is surely no prose is refused."""
    file_name, text = PurePath(name).name, beginning.replace(b"\0", b"").decode("utf-8-sig", "ignore")
    lines = _without_comments(text)
    code = sum(1 for line in lines if len(line) <= _LONGEST_LINE_OF_CODE and _LINE_OF_CODE.fullmatch(line))
    if (
        _BUILD_FILE.fullmatch(file_name)
        or (_TOOLS_TEXT_FILE.fullmatch(file_name) and lines and _are_data_lines(text))
        or (code >= _FEWEST_LINES_OF_CODE and code > _SHARE_OF_CODE * len(lines))
    ):
        raise DragomanError(
            f"{name} holds code or a program's settings, and would be damaged as prose. "
            "If it is plain prose, add --format text."
        )


def _without_comments(text: str) -> list[str]:
    """Its first lines. Comments are prose in any file."""
    lines = map(str.strip, text.split("\n", _MOST_JUDGED)[:_MOST_JUDGED])
    return [line for line in lines if line and not line.startswith("#")]


def _are_data_lines(text: str) -> bool:
    """A line is a poor unit for prose, so words are counted."""
    lines = _without_comments(text)
    words = code = 0
    for line in lines:
        tokens = _ADDRESS.sub("", line).split()
        code += sum(map(_is_code, tokens)) + line.endswith((": *", ": /"))
        words += sum(1 if token.isascii() else len(token) for token in tokens if _is_word(token))
    has_text = any(_kind(line) is _Kind.TEXT for line in lines)
    return bool(text.strip()) and (not has_text or words < _TEXTS_PER_SETTING * code)


def _kind(value: str, key: str = "") -> _Kind | None:
    """None for what tells nothing, such as punctuation."""
    if _CONSTANT.fullmatch(value):
        return _Kind.SETTING
    if _ADDRESS.fullmatch(value):
        return _Kind.EITHER
    bare = _PLACEHOLDER.sub(" ", value)
    tokens = bare.split()
    words, code = list(filter(_is_word, tokens)), sum(map(_is_code, tokens))
    if not words:
        return _Kind.SETTING if code else None
    initial = next(filter(str.isalpha, words[0]))
    if not (initial.islower() and bare.isascii()) or bare != value or bare.endswith((".", "?", "!")):
        return _Kind.TEXT if len(words) >= code else _Kind.SETTING
    if _TEXTS_PER_SETTING * code > len(words) or _KEBAB.fullmatch(value):
        return _Kind.SETTING
    is_phrase = len(words) >= _PHRASE_WORDS or (len(words) > 1 and not _function_words().isdisjoint(words))
    is_plural_form = key.endswith(_PLURAL_ENDINGS)
    is_own_key = _letters(key.rpartition(".")[2]) == _letters(value)  # As in "cancel": "cancel".
    return _Kind.TEXT if is_phrase or is_plural_form or is_own_key else _Kind.EITHER


def _is_code(token: str) -> bool:
    return token.isascii() and bool(_CODE.search(token))


def _is_word(token: str) -> bool:
    return any(map(str.isalpha, token)) and not _is_code(token)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))


@functools.cache
def _function_words() -> frozenset[str]:
    return frozenset(word for language in LANGUAGES for word in function_words(language))
