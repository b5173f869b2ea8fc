"""gettext's plural rules: how many forms a language has, and which numbers take which."""

import gettext
import re
from dataclasses import dataclass

from dragoman.documents.catalogues.categories import OFTEN
from dragoman.languages.codes import known_language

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
_BY_LANGUAGE = {code: rule for codes, rule in _RULES.items() for code in codes.split()}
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


def stated_rule(header: str) -> PluralRule | None:
    """None if `header` is no rule, as in a template."""
    if not (found := _HEADER.match(header)):
        return None
    try:
        form_of = gettext.c2py(found[2].strip())  # It accepts only C's operators, `n` and numbers.
        forms = [form_of(number) for number in range(200)]
    except (ValueError, ArithmeticError, SyntaxError):
        return None
    return PluralRule(header, int(found[1]), forms[1], forms.count(forms[1]) >= OFTEN)


def usual_rule(language: str | None) -> PluralRule:
    """Languages that are not listed count as English does."""
    code = "fr" if (language or "").lower().replace("_", "-") == "pt-br" else known_language(language or "")
    count, formula = _BY_LANGUAGE.get(code or "", (2, "n != 1"))
    rule = stated_rule(f"nplurals={count}; plural={formula if count == 1 else f'({formula})'};")
    assert rule
    return rule
