"""Where a JSX tag or a JavaScript expression in MDX ends. What it means is of no concern."""

import re

LONGEST = 50_000
_DEEPEST = 40

# A quotation mark with no partner on its line is an apostrophe, in the text of an element.
_IN_EXPRESSION = re.compile(
    r"""[{}] | /\*(?:(?!/\*).)*?\*/ | (?<![:\\])//[^\n}]*+ | `(?:[^`\\]|\\.)*+`
      | (?<!\w)(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')""",
    re.VERBOSE | re.DOTALL,
)
TAG_NAME = re.compile(r"</?([A-Za-z_$][\w$.:-]*+(?=[\s/>])|(?=>))")
_TAG_PART = re.compile(r"""\s*+(?:(/?>)|(?=\{)|[\w$:.-]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|(?=\{)))?)""")
_QUOTED_OR_BRACE = re.compile(r""""[^"]*+"|'[^']*+'|\{""")


def expression_end(text: str, start: int, stop: int) -> int | None:
    """`text[start]` is the opening brace."""
    depth = 0
    for found in _IN_EXPRESSION.finditer(text, start, min(stop, start + LONGEST)):
        depth += (found[0] == "{") - (found[0] == "}")
        if depth == 0:
            return found.end()
        if depth > _DEEPEST:
            break
    return None


def syntax_end(text: str, start: int, stop: int) -> int | None:
    """The end of the tag or the expression at `start`, if there is one."""
    return expression_end(text, start, stop) if text[start] == "{" else _tag_end(text, start, stop)


def _tag_end(text: str, start: int, stop: int) -> int | None:
    name = TAG_NAME.match(text, start, stop)
    position = name.end() if name else None
    while position is not None and (found := _TAG_PART.match(text, position, stop)):
        if found[1]:
            return found.end()
        position = found.end()
        if text.startswith("{", position):
            position = expression_end(text, position, stop)
    return None


def masked(tag: str) -> str:
    """Of the same length, with nothing in its expressions that HTML would take for syntax."""
    kept, done, position = [], 0, 0
    while found := _QUOTED_OR_BRACE.search(tag, position):
        position = found.end()
        if found[0] == "{" and (end := expression_end(tag, found.start(), len(tag))):
            kept += [tag[done:position], "_" * (end - position)]
            done = position = end
    return "".join(kept) + tag[done:]
