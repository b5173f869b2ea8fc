"""Writes another text in the place of a YAML scalar, in a catalogue or in a page's front matter."""

import re
from typing import NamedTuple

import yaml

STRING = "tag:yaml.org,2002:str"
_NO_FOLDING = 1 << 30
_ESCAPE = re.compile(r"\\U([0-9A-F]{8})|\\.")


class Scalar(NamedTuple):
    raw: str
    """As the file has it, without the line ends after it."""
    text: str
    style: str | None
    """Its quotation mark, or the `|` or `>` of a block."""
    in_flow: bool = False
    """It stands in braces or brackets."""

    def serialise(self, text: str) -> str:
        """In the same style, if that can hold the text."""
        if self.style in ("|", ">"):
            return self._as_block(text)
        return _on_one_line(text, self.style, self.in_flow)

    def _as_block(self, text: str) -> str:
        header, _, body = self.raw.partition("\n")
        indicators, _, comment = header.partition(" ")
        words, indent = text.rstrip("\n"), " " * (len(body.lstrip("\n")) - len(body.lstrip("\n ")))
        is_simple = words == words.strip() and re.sub("[\n\xa0\u202f]", "", words).isprintable()
        if not (words and is_simple and ending_of(text) == ending_of(self.text)) or re.search(
            r"\d", indicators
        ):
            return _on_one_line(text, '"', False) + f" {comment}".rstrip()
        header = "|" + header[1:] if "\n" in words else header  # Folding would join its lines.
        return "\n".join([header, *(indent + line if line else "" for line in words.split("\n"))])


def ending_of(text: str) -> str:
    """The line ends after its last line, which a block's header accounts for."""
    return text[len(text.rstrip("\n")) :]


def _on_one_line(text: str, style: str | None, in_flow: bool) -> str:
    # Other parsers than PyYAML take `y`, `1e3` or `:name` for something else than a string.
    is_doubtful = len(text) == 1 or not (text[:1].isalpha() or style)
    style = '"' if is_doubtful or re.search("[\n\x85\u2028\u2029]", text) else style or None
    node = yaml.SequenceNode(
        "tag:yaml.org,2002:seq", [yaml.ScalarNode(STRING, text, style=style)], flow_style=in_flow
    )
    written = yaml.serialize(node, allow_unicode=True, width=_NO_FOLDING)
    written = written[1:-2] if in_flow else written[2:-1]
    if not written.startswith('"'):
        return written
    # PyYAML writes an emoji as an escape, which no editor of the file could read.
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[0], written)
