"""A message beside its translation, in each of the forms that it takes."""

from collections.abc import Collection
from typing import NamedTuple

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
"""CLDR's names for the forms of a plural."""


class Form(NamedTuple):
    """One of the texts of an entry that has several, as a plural has."""

    name: str
    source: str
    existing: str
    flags: Collection[str] | None = None
    """gettext's names for the syntax that its file declares. None for a paragraph of a document."""
