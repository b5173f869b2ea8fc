"""The text of a spreadsheet's cell or note: plain, or in formatted runs."""

import functools
import html
import re

from dragoman.documents.blocks import Block, Part, Writer, escaping
from dragoman.documents.office.package import attribute, line_tokens
from dragoman.documents.office.proofing import Proofing
from dragoman.documents.office.runs import SCRIPTS, Runs, Style, StyledToken
from dragoman.documents.tokens import Holds
from dragoman.documents.xml_tree import Node, XmlFile, escape

# Excel's own escape, for the characters that XML cannot hold.
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")
_TO_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)|[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def decoded(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)


def encoded(text: str) -> str:
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def serialised(text: str) -> str:
    return escape(encoded(text))


def text_of(node: Node) -> str:
    """Without the reading aids of Japanese text, which a translation drops."""
    if node.name == "v":
        return decoded(node.text())
    return decoded(
        "".join(each.text() for owner in [node, *node.elements("r")] for each in owner.elements("t"))
    )


def text_in(xml: str) -> str:
    """Of what a block has written."""
    return decoded(html.unescape(re.sub("<[^>]*>", "", xml)))


def block(file: XmlFile, node: Node, place: str, proofing: Proofing, is_code: bool = False) -> Part:
    """For the content of `node`."""
    raw, prefix = file.raw(node.content_start, node.content_end), file.prefix(node)
    if not node.first("r"):
        write = escaping(serialised) if node.name == "v" else _plain_writer(prefix)
        return Block(line_tokens(text_of(node), serialised), write, place, raw, is_code=is_code)
    runs = Runs(functools.partial(_run, prefix), proofing)
    items = []
    for run in [*node.elements("t"), *node.elements("r")]:
        found = run.first("rPr")
        properties = re.sub(r">\s+<", "><", file.whole(found)) if found else ""
        holds: Holds = SCRIPTS.get(attribute(found and found.first("vertAlign"), "val"), "text")
        text = decoded(run.text()) if run.name == "t" else text_of(run)
        for token in line_tokens(text, functools.partial(runs.serialise, properties)):
            items.append(
                StyledToken(token, Style(properties, properties, holds) if token.kind == "text" else None)
            )
    return runs.block(items, "", "", place, raw)


@functools.lru_cache(8)
def _plain_writer(prefix: str) -> Writer:
    return lambda tokens: _text(prefix, escaping(serialised)(tokens))


def _text(prefix: str, xml: str) -> str:
    return f'<{prefix}t xml:space="preserve">{xml}</{prefix}t>'


def _run(prefix: str, properties: str, text: str) -> str:
    return f"<{prefix}r>{properties}{_text(prefix, serialised(text))}</{prefix}r>" if text else ""
