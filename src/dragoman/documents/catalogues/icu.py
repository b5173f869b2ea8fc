"""ICU's `plural` and `select`, rearranged so that each of their branches is a whole sentence."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pyicumessageformat import Parser

from dragoman.documents.catalogues.categories import categories_for

MOST_BRANCHES = 300
"""Choices multiply. Past this, each stays where it is, with the source's categories."""

_NEEDS_CARE = re.compile(r"''|'[{}#](?:[^']|'')*+'|'\Z|#")
# To Flutter these two are ordinary characters, so the parser is given noncharacters in their place.
_HIDING, _SHOWING = str.maketrans("#'", "\ufdee\ufdef"), str.maketrans("\ufdee\ufdef", "#'")
_SAME_TO_FLUTTER = {"=0": "zero", "=1": "one", "=2": "two"}


class Branch(NamedTuple):
    """Message text with no choice in it."""

    text: str
    sample: int | None = None
    """A number of the plural category that it is for."""


class _Number(NamedTuple):
    """The `#` of a plural."""

    name: str
    offset: int


class _Choice(NamedTuple):
    name: str
    type: str
    offset: int
    options: dict[str, list["_Node"]]


_Node = str | _Number | _Choice


class _TooIntricate(Exception):
    pass


def branches(
    text: str, language: str | None, may_move: bool = True, is_flutter: bool = False
) -> tuple[list[str | Branch], bool]:
    """The message as syntax and branches, and whether these are whole sentences in `language`'s categories.

    Raises `SyntaxError` if it is not valid.
    """
    if not is_flutter:
        return _branches(text, _Mover(language) if may_move else None)
    parts, are_whole = _branches(text.translate(_HIDING), _FlutterMover(language) if may_move else None)
    shown = [p if isinstance(p, str) else p._replace(text=p.text.translate(_SHOWING)) for p in parts]
    return shown, are_whole


def _branches(text: str, mover: "_Mover | None") -> tuple[list[str | Branch], bool]:
    tokens: list[dict[str, str]] = []
    tree = Parser({"include_indices": True}).parse(text, tokens)
    raw_texts = (token["text"] for token in tokens if token["type"] == "text")
    nodes = _nodes(tree, text, raw_texts, 0)
    if any(raw_texts):  # The library keeps only the last of two options with one name.
        raise SyntaxError("an option is repeated")
    if mover:
        try:
            return list(mover.whole(nodes, None, None)), True
        except _TooIntricate:
            pass
    return list(_in_place(nodes)), False


def _nodes(tree: Sequence[Any], text: str, raw_texts: Iterator[str], offset: int) -> list[_Node]:
    """The library's tree, with text and arguments as the message writes them."""
    nodes: list[_Node] = []
    for each in tree:
        if isinstance(each, str):
            nodes.append(next(raw_texts))
        elif each.get("hash"):
            nodes.append(_Number(each["name"], offset))
        elif "options" in each:
            own = each.get("offset", 0)
            options = {key: _nodes(option, text, raw_texts, own) for key, option in each["options"].items()}
            nodes.append(_Choice(each["name"], each["type"], own, options))
        else:
            nodes.append(text[each["start"] : each["end"]])
    return nodes


def _opening(choice: _Choice) -> str:
    return f"{{{choice.name}, {choice.type}," + (f" offset:{choice.offset}" if choice.offset else "")


def _in_place(nodes: Sequence[_Node]) -> Iterator[str | Branch]:
    words = ""
    for node in nodes:
        if not isinstance(node, _Choice):
            words += node if isinstance(node, str) else "#"
            continue
        yield from (Branch(words), _opening(node))
        for selector, option in node.options.items():
            yield from (f" {selector} {{", *_in_place(option), "}")
        yield "}"
        words = ""
    yield Branch(words)


class _Mover:
    """Moves the text around each choice into all of its options."""

    def __init__(self, language: str | None) -> None:
        self._language = language
        self._left = MOST_BRANCHES

    def whole(
        self, nodes: Sequence[_Node], around: _Choice | None, count: int | None
    ) -> Iterator[str | Branch]:
        self._left -= 1
        if self._left < 0:
            raise _TooIntricate
        for index, choice in enumerate(nodes):
            if isinstance(choice, _Choice):
                yield _opening(choice)
                for selector, option, sample in self._options(choice):
                    yield f" {selector} {{"
                    yield from self.whole([*nodes[:index], *option, *nodes[index + 1 :]], choice, sample)
                    yield "}"
                yield "}"
                return
        yield Branch("".join(_serialise(node, around) for node in nodes), count)

    def _options(self, choice: _Choice) -> Iterator[tuple[str, list[_Node], int | None]]:
        options = choice.options
        if choice.type == "select":
            yield from ((selector, option, None) for selector, option in options.items())
            return
        categories = categories_for(self._language, options, choice.type == "selectordinal")
        exact = {selector: option for selector, option in options.items() if selector.startswith("=")}
        forms = []
        for category in categories:
            option = options.get(category.name, options["other"])
            if choice.type == "selectordinal" and self._language:  # "#nd" says nothing of another language.
                option = options["other"]
            elif category.name == "one" and _counts(options["other"], choice) and not _counts(option, choice):
                # "One guest" must not be shown for 21 in Russian, nor for 0 in French.
                if category.is_shared:
                    exact.setdefault(f"={1 + choice.offset}", option)
                    option = options["other"]
                elif 0 in category.numbers:
                    exact.setdefault(f"={choice.offset}", options["other"])
            forms.append((category.name, option, category.sample if choice.type == "plural" else None))
        yield from ((selector, option, 1 if selector == "=1" else None) for selector, option in exact.items())
        yield from forms


class _FlutterMover(_Mover):
    """Flutter reads `=1` as `one`, and takes either for 1 as well as for the category. So with 0 and 2."""

    def _options(self, choice: _Choice) -> Iterator[tuple[str, list[_Node], int | None]]:
        if choice.type != "plural":
            yield from super()._options(choice)
            return
        spellings = {_SAME_TO_FLUTTER.get(selector, selector): selector for selector in choice.options}
        named = {name: choice.options[selector] for name, selector in spellings.items()}
        exact = {number: named[name] for number, name in _SAME_TO_FLUTTER.items() if name in named}
        exact.pop("=1", None)
        # A category comes after its number, and so wins where the language has both.
        forms = {
            _SAME_TO_FLUTTER.get(selector, selector): (selector, option, sample)
            for selector, option, sample in super()._options(choice._replace(options=named | exact))
        }
        for name, (selector, option, sample) in forms.items():
            yield spellings.get(name, selector), option, sample


def _counts(nodes: Sequence[_Node], choice: _Choice) -> bool:
    """Whether they show the choice's number."""
    argument = re.compile(rf"\{{\s*{re.escape(choice.name)}\s*[,}}]")
    return any(
        any(_counts(option, choice) for option in node.options.values())
        if isinstance(node, _Choice)
        else isinstance(node, _Number) or bool(argument.match(node))
        for node in nodes
    )


def _serialise(node: _Node, around: _Choice | None) -> str:
    """`#` means the number of the choice right around it, if that is a plural."""
    in_plural = around is not None and around.type != "select"
    if isinstance(node, _Number):
        if around and in_plural and (around.name, around.offset) == node:
            return "#"
        if node.offset:
            raise _TooIntricate
        return f"{{{node.name}, number}}"
    assert isinstance(node, str)
    if node.startswith("{"):
        return node
    moved = {"'": "''", "#": "'#'" if in_plural else "#"}
    return _NEEDS_CARE.sub(lambda found: moved.get(found[0], found[0]), node)
