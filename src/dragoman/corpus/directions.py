"""Which way each corpus translates, from what the user, its settings and its files say."""

import functools
from collections.abc import Iterator, Sequence

from dragoman.corpus.readers import CorpusSpec, language_of, read_pairs
from dragoman.errors import DragomanError, warn
from dragoman.files.tables import Languages, ParallelText
from dragoman.languages.codes import best_language, language_script, language_tag, normalise_language


def direction_name(languages: Languages) -> str:
    return " to ".join(language or "unstated" for language in languages)


def read_corpora(specs: Sequence[CorpusSpec], asked: Languages) -> Iterator[ParallelText]:
    """In turn. The first that names its languages settles them, so that later tables agree with it."""
    settled = asked
    for spec in specs:
        found = _read_corpus(spec, asked, settled)
        yield found
        settled = completed(settled, _plain(found.languages))


def _read_corpus(spec: CorpusSpec, asked: Languages, settled: Languages) -> ParallelText:
    """The pairs, and their languages as far as they are known.

    `asked` is for the whole run. `settled` are the languages of the corpora so far, which choose among a
    table's columns. Two files have no such choice, so their names count for more.
    An invalid byte is replaced, so that cleaning can drop its pair alone.
    """
    stated = _filled((spec.source_language, spec.target_language), asked)
    if spec.target is None:
        found = read_pairs(spec, completed(stated, settled), errors="replace")
    else:
        _check_names(spec, _plain(stated))
        found = read_pairs(spec, stated, errors="replace")
    source, target = map(_variety, (spec.source_language, spec.target_language), asked, found.named)
    return ParallelText((source, target), found.pairs)


def _variety(own: str | None, asked: str | None, named: str | None) -> str | None:
    """`--to zh` leaves the script to the files, since no model should write two at random."""
    if own or not (asked and named):
        tag = own or asked or named
        return tag and language_tag(tag)
    is_open = language_tag(asked) == normalise_language(named)
    return _with_script(named) if is_open else language_tag(asked)


def settle_directions(
    named: Sequence[Languages], asked: Languages, valid: Sequence[CorpusSpec]
) -> list[Languages]:
    """For each corpus, from the languages that it names. Those of `valid` come last."""
    settled = functools.reduce(completed, named, asked)
    count = len(named) - len(valid)
    sources, targets = zip(*(completed(each, settled) for each in named[:count]), strict=True)
    sources = tuple(each and _with_script(each) for each in sources)
    directions = list(zip(sources, _told_apart(targets), strict=True))
    trained = list(dict.fromkeys(directions))
    for spec, languages in zip(valid, named[count:], strict=True):
        source, target = map(_nearest, languages, zip(*trained, strict=True))
        directions.append(_validated_direction(spec, (source, target), trained))
    return directions


def _with_script(tag: str) -> str:
    """The language, with its script if that is not the usual one: `pt` for `pt-BR`, `zh-Hant` for `zh-TW`."""
    language = normalise_language(tag)
    if language_tag(tag) == language or language_script(tag) == language_script(language):
        return language
    return f"{language}-{language_script(tag)}"


def _told_apart(targets: Sequence[str | None]) -> list[str | None]:
    """Each keeps its script or region where another corpus has another, so that both can be asked for."""
    names = {}
    tags = {tag: _with_script(tag) for tag in targets if tag}
    for tag, name in tags.items():
        language = normalise_language(tag)
        regions = {_region(each) for each in tags if tags[each] == name} - {None}
        if len({each for each in tags.values() if normalise_language(each) == language}) > 1:
            name = f"{language}-{language_script(tag)}"
        names[tag] = language_tag(f"{name}-{_region(tag)}" if len(regions) > 1 and _region(tag) else name)
    return [tag and names[tag] for tag in targets]


def _region(tag: str) -> str | None:
    last = tag.rpartition("-")[2]
    return last if tag != normalise_language(tag) and not last.istitle() else None


def _nearest(language: str | None, trained: Sequence[str | None]) -> str | None:
    return language and (best_language(language, filter(None, trained)) or _with_script(language))


def completed(languages: Languages, others: Languages) -> Languages:
    """An unstated side is that of the `others`. Where the stated side shows a reversal, it follows."""
    sides = _plain(languages), _plain(others)[::-1]
    reverses = any(ours and ours == theirs for ours, theirs in zip(*sides, strict=True))
    return _filled(languages, others[::-1] if reverses and others[0] != others[1] else others)


def _validated_direction(spec: CorpusSpec, languages: Languages, trained: Sequence[Languages]) -> Languages:
    """The direction of training that a validation corpus belongs to."""
    fitting = [each for each in trained if _filled(each, languages) == _filled(languages, each)]
    if languages in trained or len(fitting) == 1:
        return languages if languages in trained else fitting[0]
    offered = ", ".join(map(direction_name, trained))
    fault = f"The validation corpus {spec.name} is {direction_name(languages)}, but training is {offered}."
    if len(trained) > 1 or _filled(languages[::-1], trained[0]) == trained[0]:
        raise DragomanError(f"{fault} Give its source file first, or state its languages.")
    warn(f"{fault} Check that these are the right files.", "corpus")
    return trained[0]


def _check_names(spec: CorpusSpec, stated: Languages) -> None:
    source, target = spec.paths
    named = _plain((language_of(source), language_of(target)))
    if _filled(named, stated) == _filled(stated, named):
        return
    fault = f"By their names, {spec.name} are {direction_name(named)}, not {direction_name(stated)}."
    if _filled(named[::-1], stated) == _filled(stated, named[::-1]):
        raise DragomanError(f"{fault} Give the source file first, or fix --from and --to.")
    warn(f"{fault} Check that these are the right files.", "corpus")


def _filled(languages: Languages, others: Languages) -> Languages:
    return languages[0] or others[0], languages[1] or others[1]


def _plain(languages: Languages) -> Languages:
    source, target = (normalise_language(code) if code else None for code in languages)
    return source, target
