"""argparse, with a short usage line and a suggestion for whatever is misspelt."""

import argparse
import difflib
from collections.abc import Iterable
from typing import Any

# What other translation tools call these options.
_OTHER_NAMES = {
    **dict.fromkeys(("source", "src", "source-lang", "source-language"), "--from"),
    **dict.fromkeys(("target", "tgt", "target-lang", "target-language", "lang", "language"), "--to"),
    **dict.fromkeys(("output-dir", "outdir", "out-dir"), "--out"),
    "silent": "--quiet",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        # Without abbreviations, a new option can never change what an old command line means.
        super().__init__(**keywords, allow_abbrev=False)

    @property
    def subcommands(self) -> dict[str, "Parser"]:
        found = (each.choices for each in self._actions if isinstance(each, argparse._SubParsersAction))
        return next(found, {})

    def shorten_usage(self) -> None:
        """To what must be given. Call it once the arguments are added."""
        positional = [values_of(each) for each in self._actions if not each.option_strings]
        required = [
            f"{each.option_strings[0]} {values_of(each)}"
            for each in self._actions
            if each.option_strings and each.required
        ]
        self.usage = " ".join([self.prog, *positional, *required, "[options]"])

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            advice = did_you_mean(value, action.choices) or f"Choose from: {', '.join(action.choices)}."
            raise argparse.ArgumentError(action, f"'{value}' is unknown. {advice}")

    def _parse_optional(self, word: str) -> Any:
        """argparse asks this of every word before `--`. None is for a word that is no option."""
        name, known = word.partition("=")[0], self._option_string_actions
        if self.subcommands or name in known or not word.startswith("-"):
            return super()._parse_optional(word)
        if " " in word and not word.startswith(("-i", "-o")):  # "-thanks, he said" is text.
            return None
        is_misspelt = word.startswith("--") or f"-{name}" in known  # -to would otherwise mean -t o.
        if is_misspelt or (word[1:2].isalpha() and word[:2] not in known):
            meant = _OTHER_NAMES.get(name.lstrip("-").replace("_", "-"))
            advice = did_you_mean(meant if meant in known else name, known)
            self.error(f"Unknown option '{name}'. {advice or f'`{self.prog} --help` lists the options.'}")
        return super()._parse_optional(word)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Empty if nothing is near. Dashes and case do not count."""
    bare, names = word.lstrip("-").lower(), {name.lstrip("-"): name for name in known}
    swapped = [name for name in names if sorted(name) == sorted(bare)]
    longer = [name for name in names if len(bare) > 2 and name.startswith(bare)]
    near = [*swapped, *longer] or difflib.get_close_matches(bare, names, n=1)
    meant = [bare] if bare in names else near[:3]
    return f"Did you mean {' or '.join(repr(names[name]) for name in meant)}?" if meant else ""


def values_of(action: argparse.Action) -> str:
    """Not argparse's own formatting, which differs between Python's versions."""
    if action.nargs == 0:
        return ""
    if isinstance(action.metavar, tuple):
        return " ".join(action.metavar)
    name = action.metavar or "{" + ",".join(action.choices or ()) + "}"
    return {"?": f"[{name}]", "*": f"[{name}…]", "+": f"{name}…"}.get(str(action.nargs), name)
