"""Which way each corpus translates, from what the user, its settings and its files say."""

from collections.abc import Iterator, Sequence

from dragoman.corpus.readers import CorpusSpec, language_of, read_pairs
from dragoman.errors import DragomanError, warn
from dragoman.files.tables import Languages, ParallelText
from dragoman.languages.codes import normalise_language


def direction_name(languages: Languages) -> str:
    return " to ".join(language or "unstated" for language in languages)


def read_corpora(specs: Sequence[CorpusSpec], asked: Languages) -> Iterator[ParallelText]:
    """In turn. The first that names its languages settles them, so that later tables agree with it."""
    settled = asked
    for spec in specs:
        found = _read_corpus(spec, asked, settled)
        yield found
        settled = completed(settled, found.languages)


def _read_corpus(spec: CorpusSpec, asked: Languages, settled: Languages) -> ParallelText:
    """The pairs, and their languages as far as they are known.

    `asked` is for the whole run. `settled` are the languages of the corpora so far, which choose among a
    table's columns. Two files have no such choice, so their names count for more.
    An invalid byte is replaced, so that cleaning can drop its pair alone.
    """
    stated = _plain(_filled((spec.source_language, spec.target_language), asked))
    if spec.target is None:
        found = read_pairs(spec, completed(stated, settled), errors="replace")
    else:
        _check_names(spec, stated)
        found = read_pairs(spec, stated, errors="replace")
    return ParallelText(_plain(found.languages), found.pairs)


def completed(languages: Languages, others: Languages) -> Languages:
    """An unstated side is that of the `others`. Where the stated side shows a reversal, it follows."""
    reverses = any(ours and ours == theirs for ours, theirs in zip(languages, others[::-1], strict=True))
    return _filled(languages, others[::-1] if reverses and others[0] != others[1] else others)


def validated_direction(spec: CorpusSpec, languages: Languages, trained: Sequence[Languages]) -> Languages:
    """The direction of training that a validation corpus belongs to."""
    fitting = [each for each in trained if _filled(each, languages) == _filled(languages, each)]
    if languages in trained or len(fitting) == 1:
        return languages if languages in trained else fitting[0]
    offered = ", ".join(map(direction_name, trained))
    fault = f"The validation corpus {spec.name} is {direction_name(languages)}, but training is {offered}."
    if len(trained) > 1 or _filled(languages[::-1], trained[0]) == trained[0]:
        raise DragomanError(f"{fault} Give its source file first, or state its languages.")
    warn(f"{fault} Check that these are the right files.")
    return trained[0]


def _check_names(spec: CorpusSpec, stated: Languages) -> None:
    source, target = spec.paths
    named = language_of(source), language_of(target)
    if _filled(named, stated) == _filled(stated, named):
        return
    fault = f"By their names, {spec.name} are {direction_name(named)}, not {direction_name(stated)}."
    if _filled(named[::-1], stated) == _filled(stated, named[::-1]):
        raise DragomanError(f"{fault} Give the source file first, or fix --from and --to.")
    warn(f"{fault} Check that these are the right files.")


def _filled(languages: Languages, others: Languages) -> Languages:
    return languages[0] or others[0], languages[1] or others[1]


def _plain(languages: Languages) -> Languages:
    source, target = (normalise_language(code) if code else None for code in languages)
    return source, target
