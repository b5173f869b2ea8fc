"""Terms and the translations that they must get."""

import os
from collections.abc import Mapping, Sequence


class Glossary:
    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms = dict(terms)

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        *,
        source: str | None = None,
        target: str | None = None,
        columns: Sequence[str | int] | None = None,
    ) -> "Glossary":
        raise NotImplementedError
