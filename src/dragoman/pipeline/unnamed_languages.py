"""A glossary or a memory that does not name its languages is right for one pair, and wrong for any other."""

import os
import warnings
from collections.abc import Collection
from contextlib import suppress

from dragoman.corpus.readers import CorpusSpec, read_pairs
from dragoman.errors import DragomanError
from dragoman.files.tables import NO_LANGUAGES
from dragoman.languages.codes import normalise_language
from dragoman.pipeline.session import Settings, read_glossary


def refuse_unnamed_languages(settings: Settings, pairs: Collection[tuple[str, str]]) -> None:
    """For settings that are to serve all of these pairs."""
    if len({tuple(map(normalise_language, pair)) for pair in pairs}) < 2:
        return
    source, target = next(iter(pairs))
    fault = f"would be applied to all {len(pairs)} language pairs"
    header, one_pair = f"a header such as {source},{target}", "choose one pair with --from and --to"
    if _translates_terms_for_any_pair(settings):
        if not isinstance(settings.glossary, str | os.PathLike):
            raise DragomanError(f"The glossary {fault}. Give it as a file with {header}.")
        if settings.glossary_columns:
            raise DragomanError(
                f"The same columns of {settings.glossary} {fault}. Leave out --glossary-columns and give it "
                f"{header}, or {one_pair}."
            )
        unnamed = [settings.glossary]
    else:
        unnamed = [path for path in settings.memory_files if _has_units_for_any_pair(os.fspath(path))]
    if unnamed:
        raise DragomanError(
            f"{unnamed[0]} does not name its languages, so it {fault}. Give it {header}, or {one_pair}."
        )


# Each file is asked for a pair that none has. Its other faults are reported when it is read for a real one.


def _translates_terms_for_any_pair(settings: Settings) -> bool:
    """Words that are only to be kept as they are suit every pair."""
    with suppress(DragomanError), warnings.catch_warnings(action="ignore"):
        glossary = read_glossary(settings, *NO_LANGUAGES)
        return glossary is not None and not glossary.only_keeps
    return False


def _has_units_for_any_pair(path: str) -> bool:
    with suppress(DragomanError):
        return any(read_pairs(CorpusSpec(path), NO_LANGUAGES, as_memory=True).pairs)
    return False
