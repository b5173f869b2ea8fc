import pytest
from babel import numbers

from dragoman.languages.notation import COMMON_SEPARATORS, separators


@pytest.mark.parametrize("language", [*" ".join(COMMON_SEPARATORS.values()).split(), "lb", "yo"])
def test_separators_are_those_of_cldr(language):
    assert separators(language) == (numbers.get_decimal_symbol(language), numbers.get_group_symbol(language))
