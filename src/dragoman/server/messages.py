"""Puts an error or a warning into a client's words. Every one passes through here on its way out.

The layers below advise in terms of the command line, which a client has never seen. It gets the same advice
in plain words, and beside that the parameters that would follow it, for which the page shows controls.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from dragoman.errors import ColumnsError, DragomanError
from dragoman.languages.codes import language_name

Remedies = dict[str, list[str]]
"""Parameters that may help, each with the values that suggest themselves."""

# The options that a request can stand in for: each one's parameter, and the words for "add --option VALUE".
_OPTIONS = {
    "columns": ("columns", "choose the columns to translate"),
    "encoding": ("encoding", "name its encoding"),
    "format": ("file_format", "have it read as {value}"),
    "from": ("source", "choose {language} as its language"),
    "from auto": ("source", "have its language detected"),
    "output": ("output_format", "ask for its text"),
    "redo-fuzzy": ("redo_fuzzy", "have the fuzzy entries redone"),
    "to": ("target", "choose {language} as the target language"),
}
_QUOTED = r"""(?<!\w)(?:'[^']{0,200}'|"[^"]{0,200}")(?!\w)"""  # It may be the client's own text.
_SENTENCE = re.compile(rf"(?=\S)(?:{_QUOTED}|.)+?(?:(?<=\.)(?= )|$)", re.DOTALL)
_OPTION = re.compile(
    rf"""{_QUOTED}
    | (?: (?P<aside> [ ]\( | [ ]with[ ] ) | (?P<verb> \b(?:[Aa]dd|[Gg]ive)[ ] | (?<=,[ ]or[ ]) ) )?
      (?<![\w-]) -- (?P<name> [a-z][a-z-]++ )
      (?: (?: (?<=-format) | (?<=-encoding) | (?<=-from) | (?<=-to) )
          [ ] (?!and\b|or\b) (?P<value> [\w-]+ ) )?
      (?!\.\w) (?(aside) \)? )""",
    re.VERBOSE,
)
_COMMAND = re.compile(r"`dragoman |run: pip ")
_BYTE = re.compile(r"the byte 0x[0-9A-F]{2}")


class Message(NamedTuple):
    text: str
    remedies: Remedies


def for_client(message: str | DragomanError) -> Message:
    """The first sentence says what is wrong, and stays. Advice that only an operator can follow goes."""
    kept: list[str] = []
    remedies: Remedies = {}
    for sentence in _SENTENCE.findall(_BYTE.sub("a character", str(message))):
        text, is_for_operator = _reworded(sentence, remedies)
        if not (kept and is_for_operator):
            kept.append(text)
    if isinstance(message, ColumnsError):
        remedies["columns"] = list(message.columns)
    return Message(" ".join(kept), remedies)


def remedies_of(messages: Iterable[Message]) -> Remedies:
    return {name: values for message in messages for name, values in message.remedies.items()}


def _reworded(sentence: str, remedies: Remedies) -> tuple[str, bool]:
    """The sentence without options, and whether a client could not follow it. It adds to `remedies`."""
    is_for_operator = bool(_COMMAND.search(sentence))

    def words_for(option: re.Match[str]) -> str:
        nonlocal is_for_operator
        name, value = option["name"], option["value"]
        if not name:
            return option[0]
        parameter, words = _OPTIONS.get(f"{name} {value}") or _OPTIONS.get(name) or ("", "")
        if parameter:
            values = remedies.setdefault(parameter, [])
            values += [value] if value and value not in values else []
        if option["aside"]:
            return ""
        if option["verb"] is None or not words:
            is_for_operator = True
            return f"{option['verb'] or ''}the setting '{name.replace('-', ' ')}'"
        language = language_name(value) if value else "another"
        words = words.format(value="plain text" if value == "text" else value, language=language)
        return words[0].upper() + words[1:] if option["verb"].istitle() else words

    return _OPTION.sub(words_for, sentence), is_for_operator


def size_in_words(size: int) -> str:
    """A limit in bytes, rounded down to two digits."""
    rounded = int(str(size)[:2].ljust(len(str(size)), "0"))
    return f"{rounded / 1e6:,g} MB" if size >= 1e6 else f"{rounded / 1e3:g} kB"
