"""Xcode's string catalogues, which hold all languages. The target's is added, and marked for review."""

import dataclasses
import functools
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from dragoman.documents.catalogues.categories import categories_for
from dragoman.documents.catalogues.json_files import load
from dragoman.documents.catalogues.keyed import DEEPEST_KEYS, Lines, too_deep, without_surrogates
from dragoman.documents.catalogues.messages import Dialect, Message, says_the_same
from dragoman.documents.document import Catalogue, Draft, Entry, Source, catalogue_draft, catalogue_of
from dragoman.documents.tokens import Translations
from dragoman.errors import DragomanError
from dragoman.files.lines import Layout
from dragoman.languages.codes import language_name
from dragoman.text.forms import Form

_Tree = dict[str, Any]
"""A string in one language: a `stringUnit` or a `stringSet`, or its `variations` and `substitutions`."""

_DIALECT = Dialect(can_number=True)
REVIEW, SET = "needs_review", "stringSet"
_KEY = re.compile(r'(?m)^ {4}("(?:[^"\\\n]|\\.)*+") ?:')
_EMPTY_OBJECT = re.compile(r"(?m)^( *)(.*) : \{\}(,?)$")


def read(source: Source) -> Draft:
    text, layout = source.text()
    root = _load(text, source.name)
    existing = source.existing
    present = _load(existing.text()[0], existing.name)["strings"] if existing else {}
    own = root.get("sourceLanguage", "en")
    return catalogue_draft(source, functools.partial(_catalogue, text, layout, root, present, own), own)


def _catalogue(text: str, layout: Layout, root: _Tree, present: _Tree, own: str, source: Source) -> Catalogue:
    language = source.target or own  # A sample of its text is taken before the languages are chosen.
    lines = Lines(text)
    places = {json.loads(found[1]): f"line {lines.at(found.start())}" for found in _KEY.finditer(text)}
    entries, planned, reworded = [], {}, set()
    for key, string in root["strings"].items():
        others = present.get(key, {}).get("localizations", {})
        languages = string.get("localizations", {}) | {name: others[name] for name in others if name != own}
        if languages:
            string["localizations"] = languages
        original = languages.get(own, _as_its_key(key, languages))
        if string.get("shouldTranslate") is False or not key or not any(_units(original)):
            continue
        place = places.get(key, f"key {key[:40]!r}")
        planned[key] = _plan(
            original, functools.partial(Message, place=place, file=source, dialect=_DIALECT), language
        )
        translated = {} if language == own else languages.get(language, {})
        entry = _entry(key, place, original, planned[key], translated, language not in others)
        if language in others and own in others and _reading(others[own]) != entry.source:
            reworded.add(key)
            # Only a guess gives way, since a person's text would be lost with it.
            entry = dataclasses.replace(entry, is_outdated=entry.is_fuzzy)
        entries.append(entry)

    def write(translations: Translations, kept: Collection[str], _: str | None) -> bytes:
        if language == own:
            raise DragomanError(
                f"{source.name} holds all of its languages. "
                f"Name one other than {language_name(own)} with --to."
            )
        strings = dict(root["strings"])
        for entry in entries:
            if entry.key in kept and entry.key in reworded:
                source.warn(
                    f"{source.name}, {entry.place}: This text has changed since a person translated it."
                )
            if entry.key not in kept:
                languages = strings[entry.key].get("localizations", {})
                begun = languages.get(language, {}) if entry.existing is None else {}
                languages = languages | {language: _filled(planned[entry.key], begun, translations)}
                strings[entry.key] = _with(
                    strings[entry.key], "localizations", dict(sorted(languages.items()))
                )
        return layout.encode(as_xcode_writes(root | {"strings": strings}) + text[len(text.rstrip()) :])

    gone = {
        key: string.get("localizations", {}) for key, string in present.items() if key not in root["strings"]
    }
    leftovers = {
        key: _reading(languages[language]) for key, languages in gone.items() if language in languages
    }
    forms = {key: _texts(gone[key][language]) for key in leftovers}

    def lost() -> list[str]:
        """In any language."""
        trees = (tree for languages in gone.values() for name, tree in languages.items() if name != own)
        units = (unit for tree in trees for unit in _units(tree))
        return ["\n".join(_values(unit)) for unit in units if _is_done(unit) and unit.get("state") != REVIEW]

    catalogue = catalogue_of(source, entries, write, leftovers)
    return dataclasses.replace(catalogue, leftover_forms=forms, lost=lost)


def _as_its_key(key: str, languages: _Tree) -> _Tree:
    """The source of a string that has no text of its own. The other languages show whether it is a set."""
    is_set = any("stringSet" in tree for tree in languages.values())
    return {"stringSet": {"values": [key]}} if is_set else {"stringUnit": {"value": key}}


def _load(text: str, name: str) -> _Tree:
    root = load(text, name)
    has_language = isinstance(root, dict) and isinstance(root.get("sourceLanguage", ""), str)
    if not (has_language and _is_well_formed(root.get("strings"), name, 1)):
        raise DragomanError(f"{name} is not a string catalogue as Xcode writes it. Save it again from Xcode.")
    return root


def _is_well_formed(node: Any, name: str, depth: int, holds_objects: bool = True) -> bool:
    """Objects are where the functions below expect them."""
    if depth > DEEPEST_KEYS:
        raise too_deep(name)
    if not isinstance(node, dict):
        return False
    if holds_objects:
        return all(_is_well_formed(child, name, depth + 1, False) for child in node.values())
    unit, variations = node.get("stringUnit", {}), node.get("variations", {})
    if not (
        isinstance(unit, dict) and isinstance(unit.get("value", ""), str) and isinstance(variations, dict)
    ):
        return False
    phrases = node.get("stringSet", {})
    values = phrases.get("values", []) if isinstance(phrases, dict) else None
    if not (isinstance(values, list) and all(isinstance(value, str) for value in values)):
        return False
    groups = [node.get("localizations", {}), node.get("substitutions", {}), *variations.values()]
    return all(_is_well_formed(group, name, depth + 1) for group in groups)


def named_units(tree: _Tree, path: str = "") -> Iterator[tuple[str, _Tree]]:
    """Each by the keys that lead to it, as in `variations/plural/one`."""
    yield from [(path.strip("/"), tree["stringUnit"])] if "stringUnit" in tree else []
    yield from [(f"{path}/{SET}".strip("/"), tree[SET])] if SET in tree else []
    variations = {f"variations/{kind}": group for kind, group in tree.get("variations", {}).items()}
    for step, group in {"substitutions": tree.get("substitutions", {}), **variations}.items():
        for name, child in group.items():
            yield from named_units(child, f"{path}/{step}/{name}")


def _units(tree: _Tree) -> Iterator[_Tree]:
    return (unit for _, unit in named_units(tree))


def _values(unit: _Tree) -> list[Any]:
    """A set holds the phrases that start an App Shortcut."""
    return unit.get("values", [unit.get("value", "")])


def _reading(tree: _Tree) -> str:
    return "\n".join(value for unit in _units(tree) for value in _values(unit))


def _plan(
    tree: _Tree, message: "functools.partial[Message]", language: str, count: int | None = None
) -> _Tree:
    """`tree` in `language`'s plural forms, with a message as the value of each unit."""
    planned = dict(tree)
    if "stringUnit" in tree:
        planned["stringUnit"] = {"value": message(tree["stringUnit"].get("value", ""), count=count)}
    if "stringSet" in tree:
        planned["stringSet"] = {"values": [message(value) for value in tree["stringSet"].get("values", [])]}
    if "substitutions" in tree:
        planned["substitutions"] = {
            name: _plan(each, message, language) for name, each in tree["substitutions"].items()
        }
    if "variations" in tree:
        planned["variations"] = {
            kind: _plural(group, message, language)
            if kind == "plural" and "other" in group
            else {name: _plan(each, message, language, count) for name, each in group.items()}
            for kind, group in tree["variations"].items()
        }
    return planned


def _plural(forms: _Tree, message: "functools.partial[Message]", language: str) -> _Tree:
    # Apple takes `zero` for 0 in any language.
    planned = {"zero": _plan(forms["zero"], message, language)} if "zero" in forms else {}
    for category in categories_for(language, forms):
        own = forms[category.name if category.name in forms else "other"]
        if category.is_shared and not says_the_same(
            message(_reading(own)), message(_reading(forms["other"]))
        ):
            own = forms["other"]
        planned[category.name] = _plan(own, message, language, category.sample)
    return dict(sorted(planned.items()))


def _entry(
    key: str, place: str, original: _Tree, planned: _Tree, present: _Tree, is_elsewhere: bool
) -> Entry:
    messages = [message for unit in _units(planned) for message in _values(unit)]
    passages = [passage for message in messages for passage in message.passages]
    units = list(_units(present))
    is_done = bool(units) and all(map(_is_done, units))
    is_fuzzy = any(unit.get("state") == REVIEW for unit in units)
    sources = {name: "\n".join(each.text for each in _values(unit)) for name, unit in named_units(planned)}
    general = [*sources.values()][-1]
    forms = [Form(name, sources.get(name, general), text) for name, text in _texts(present).items()]
    return Entry(
        key,
        _reading(original),
        place,
        passages,
        _reading(present) if is_done else None,
        is_fuzzy,
        messages=messages,
        is_elsewhere=is_elsewhere,
        forms=forms,
    )


def _texts(tree: _Tree) -> dict[str, str]:
    """By the names of its units, unless it is a single one. An unfinished unit has none."""
    texts = {name: "\n".join(_values(unit)) * _is_done(unit) for name, unit in named_units(tree)}
    return texts if any(texts) else {}


def _is_done(unit: _Tree) -> bool:
    return unit.get("state") != "new" and (any(_values(unit)) or unit.get("state") == "translated")


def _filled(planned: Any, begun: Any, translations: Translations) -> Any:
    """The forms that a person has finished stay."""
    if not isinstance(planned, dict):
        return planned
    begun = begun if isinstance(begun, dict) else {}
    if isinstance(planned.get("value"), Message):
        return begun if _is_done(begun) else {"state": REVIEW, "value": planned["value"].render(translations)}
    if isinstance(planned.get("values"), list):
        values = [message.render(translations) for message in planned["values"]]
        return begun if _is_done(begun) else {"state": REVIEW, "values": values}
    filled = {name: _filled(child, begun.get(name), translations) for name, child in planned.items()}
    return begun | filled if "other" in planned else filled


def _with(string: _Tree, name: str, value: Any) -> _Tree:
    return string | {name: value} if name in string else dict(sorted((string | {name: value}).items()))


def as_xcode_writes(root: _Tree) -> str:
    text = without_surrogates(json.dumps(root, ensure_ascii=False, indent=2, separators=(",", " : ")))
    return _EMPTY_OBJECT.sub(r"\1\2 : {\n\n\1}\3", text)
