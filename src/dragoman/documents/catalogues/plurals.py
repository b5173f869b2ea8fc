"""gettext's and Qt's plural rules: how many forms a language has, and which numbers take which."""

import functools
import gettext
import re
from dataclasses import dataclass

from dragoman.documents.catalogues.categories import OFTEN
from dragoman.languages.codes import known_language
from dragoman.text.spans import NUMBER_ATOMS

_EAST_SLAVIC = "n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2"
_RULES = {
    "bo id ig ja jv km ko lo ms my su th vi wo yo zh": (1, "0"),
    "am br fa fr ln mg mi oc ti tl wa": (2, "n > 1"),
    "is mk": (2, "n%10!=1 || n%100==11"),
    "be bs hr ru sr uk": (3, _EAST_SLAVIC),
    "cs sk": (3, "n==1 ? 0 : n>=2 && n<=4 ? 1 : 2"),
    "lt": (3, "n%10==1 && n%100!=11 ? 0 : n%10>=2 && (n%100<10 || n%100>=20) ? 1 : 2"),
    "lv": (3, "n%10==1 && n%100!=11 ? 0 : n != 0 ? 1 : 2"),
    "pl": (3, "n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2"),
    "ro": (3, "n==1 ? 0 : (n==0 || (n%100 > 0 && n%100 < 20)) ? 1 : 2"),
    "cy": (4, "n==1 ? 0 : n==2 ? 1 : n!=8 && n!=11 ? 2 : 3"),
    "gd": (4, "n==1 || n==11 ? 0 : n==2 || n==12 ? 1 : n>2 && n<20 ? 2 : 3"),
    "mt": (4, "n==1 ? 0 : n==0 || (n%100>1 && n%100<11) ? 1 : n%100>10 && n%100<20 ? 2 : 3"),
    "sl": (4, "n%100==1 ? 0 : n%100==2 ? 1 : n%100==3 || n%100==4 ? 2 : 3"),
    "ga": (5, "n==1 ? 0 : n==2 ? 1 : n>2 && n<7 ? 2 : n>6 && n<11 ? 3 : 4"),
    "ar": (6, "n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5"),
}
# Qt has its rules built in. These are the languages for which it counts other forms.
_QT_RULES = {
    "dz fa gn hu tr tt": (1, "0"),
    "km lo wo": (2, "n != 1"),
    "dv ga mi sa": (3, "n==1 ? 0 : n==2 ? 1 : 2"),
    "mk": (3, "n%10==1 ? 0 : n%10==2 ? 1 : 2"),
    "cy": (5, "n==0 ? 0 : n==1 ? 1 : n>=2 && n<=5 ? 2 : n==6 ? 3 : 4"),
}
_BY_LANGUAGE, _QT_BY_LANGUAGE = (
    {code: rule for codes, rule in rules.items() for code in codes.split()} for rules in (_RULES, _QT_RULES)
)
_HEADER = re.compile(r"\s*nplurals\s*=\s*([1-9]\d?)\s*;\s*plural\s*=([^;]+)")


@dataclass(frozen=True)
class PluralRule:
    header: str
    """The value of `Plural-Forms`."""
    count: int
    singular: int
    """The form that 1 takes."""
    singular_is_shared: bool
    """Many other numbers take it too (21, 31… in Russian), so "One file" cannot stand there."""
    samples: tuple[int | None, ...]
    """For each form, a number that makes a model write it."""


def stated_rule(header: str) -> PluralRule | None:
    """None if `header` is no rule, as in a template."""
    if not (found := _HEADER.match(header)):
        return None
    try:
        form_of = gettext.c2py(found[2].strip())  # It accepts only C's operators, `n` and numbers.
        forms = [form_of(number) for number in range(1001)]  # As far as `msgfmt --check` looks.
    except (ValueError, ArithmeticError, SyntaxError):
        return None
    count = int(found[1])
    numbers = [number for number in NUMBER_ATOMS if count > 1 or number != 1]
    samples = tuple(next((each for each in numbers if forms[each] == form), None) for form in range(count))
    return PluralRule(header, count, forms[1], forms.count(forms[1]) >= OFTEN, samples)


def usual_rule(language: str | None) -> PluralRule:
    """Languages that are not listed count as English does."""
    code = "fr" if (language or "").lower().replace("_", "-") == "pt-br" else known_language(language or "")
    return _rule(*_BY_LANGUAGE.get(code or "", (2, "n != 1")))


def qt_rule(language: str | None) -> PluralRule:
    own = _QT_BY_LANGUAGE.get(known_language(language or "") or "")
    return _rule(*own) if own else usual_rule(language)


@functools.cache
def _rule(count: int, formula: str) -> PluralRule:
    rule = stated_rule(f"nplurals={count}; plural={formula if count == 1 else f'({formula})'};")
    assert rule
    return rule
