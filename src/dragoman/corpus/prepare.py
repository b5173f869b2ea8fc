"""Reads, cleans and tokenises parallel files once, and finds the result again while nothing has changed."""

import csv
import dataclasses
import hashlib
import json
import os
import shutil
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.corpus import cleaning, extension, wrong_language
from dragoman.corpus.checks import check_corpora
from dragoman.corpus.cleaning import REASON_LABELS, CorpusCounts, CorpusSettings, DropReason, PairIndex
from dragoman.corpus.directions import read_corpora
from dragoman.corpus.pieces import (
    SYNTHETIC_TAG,
    IdEncoder,
    id_encoders,
    learn_pieces,
    sample_characters,
    target_tags,
    with_room_for_characters,
)
from dragoman.corpus.readers import CorpusSpec
from dragoman.corpus.tokenised import DROPPED, IDS, INDEX_ARRAYS, MANIFEST, VALID_TEXT, PreparedCorpus
from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.files.encodings import unreadable
from dragoman.files.locking import locked
from dragoman.files.tables import Languages
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.vocabulary import SentencePieceVocabulary, load_vocabulary, read_vocabulary_files
from dragoman.paths import file_digest

CACHE_VERSION = 3
"""Raise it with any change to the key, or to what the same files and settings give."""
MOST_CORPORA = 10_000
_LISTED_CHARACTERS = 2000
_COVERAGE_CHARACTERS = 10_000_000


@dataclass(frozen=True)
class CorpusRequest:
    """All that the result depends on, apart from the content of the files."""

    corpora: tuple[CorpusSpec, ...]
    valid: tuple[CorpusSpec, ...]
    settings: CorpusSettings
    seed: int
    languages: Languages
    model: ModelFolder | None

    @property
    def specs(self) -> tuple[CorpusSpec, ...]:
        return *self.corpora, *self.valid

    def given_vocabulary(self) -> dict[str, bytes]:
        return read_vocabulary_files(self.model.config.vocabulary, self.model.path) if self.model else {}


def prepare(
    corpora: Sequence[CorpusSpec],
    valid: CorpusSpec | Sequence[CorpusSpec] | None,
    settings: CorpusSettings,
    folder: Path,
    seed: int = 1,
    *,
    languages: Languages = (None, None),
    vocabulary: ModelFolder | None = None,
    expected: str | None = None,
    announce: Callable[[str], None] = lambda stage: None,
) -> PreparedCorpus:
    """Check, clean and tokenise into `folder`. Of several processes, one works and the others reuse it.

    `vocabulary` is a model whose vocabulary is used in place of a new one. If the result's fingerprint is
    not `expected`, the folder stays as it was and that is an error.
    """
    if not 1 <= len(corpora) <= MOST_CORPORA:
        raise DragomanError(f"Give from 1 to {MOST_CORPORA} corpora to train on, not {len(corpora)}.")
    valid = (valid,) if isinstance(valid, CorpusSpec) else tuple(valid or ())
    request = CorpusRequest(tuple(corpora), valid, settings, seed, languages, vocabulary)
    key = _key(request)
    try:
        with locked(folder / ".lock"):
            manifest = _saved_manifest(folder) if key else None
            if manifest and _is_carried_over(manifest, request, expected):
                announce("Resuming on the run's own copy of the corpus, without any later edits to the files")
            elif not (manifest and manifest["key"] == key):
                manifest = _rebuild(request, folder, key, expected, announce)
            _check(manifest, expected)
            return PreparedCorpus(folder)
    except OSError as error:
        raise DragomanError(
            f"Cannot write the prepared corpus to {folder}: {error.strerror or error}. "
            "Check that it is writable and has free space, about twice the size of the text."
        ) from error


def is_prepared(folder: Path, fingerprint: str) -> bool:
    manifest = _saved_manifest(folder)
    return manifest is not None and manifest["fingerprint"] == fingerprint


def _key(request: CorpusRequest) -> str | None:
    """A digest of every input, or None if one is a pipe, which can be read only once."""
    digests = []
    for path in (path for spec in request.specs for path in spec.paths):
        try:
            digests.append(None if path.is_fifo() or path.is_char_device() else file_digest(path))
        except OSError as error:
            raise unreadable(path, error) from error
    if None in digests:
        return None
    digests += [hashlib.sha256(content).hexdigest() for content in request.given_vocabulary().values()]
    asked = dataclasses.asdict(dataclasses.replace(request, model=None))
    return hashlib.sha256(json.dumps([CACHE_VERSION, asked, digests], default=str).encode()).hexdigest()


def _saved_manifest(folder: Path) -> dict | None:
    """None unless all that it describes is there."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        whole = all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items())
        return manifest if whole and "key" in manifest else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _is_carried_over(manifest: dict, request: CorpusRequest, expected: str | None) -> bool:
    """Whether this is the corpus that a run began with under another release, for files like these.

    Preparing it again could clean otherwise or learn other pieces, and the run could then never go on.
    """
    if manifest.get("version") == CACHE_VERSION or manifest["fingerprint"] != expected:
        return False
    pairs = [sum(1 for _ in each.pairs) for each in read_corpora(request.specs, request.languages)]
    same_pairs = pairs == [CorpusCounts(**counts).read for counts in manifest["counts"]]
    return same_pairs and manifest["weights"] == [spec.weight for spec in request.corpora]


def _rebuild(
    request: CorpusRequest,
    folder: Path,
    key: str | None,
    expected: str | None,
    announce: Callable[[str], None],
) -> dict:
    scratch = folder / f"building{atomic.PARTIAL_SUFFIX}"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        manifest = _build(request, scratch, announce, resuming=expected is not None)
        _check(manifest, expected)
        sizes = {path.name: path.stat().st_size for path in scratch.iterdir()}
        manifest |= {"version": CACHE_VERSION, "key": key, "sizes": sizes}
        # The manifest vouches for the other files, so it is absent while they change.
        (folder / MANIFEST).unlink(missing_ok=True)
        for name in sizes:
            with (scratch / name).open("rb") as file:
                os.fsync(file.fileno())
            (scratch / name).replace(folder / name)
        atomic.write_bytes(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
        return manifest
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _check(manifest: dict, expected: str | None) -> None:
    if expected not in (None, manifest["fingerprint"]):
        raise DragomanError(
            "The data, or a setting that shapes it, has changed since this run began. "
            "Restore it to resume, or train into another folder (--out)."
        )


def _build(request: CorpusRequest, folder: Path, announce: Callable[[str], None], resuming: bool) -> dict:
    """Fill the empty `folder`, and return the manifest that describes it."""
    announce("Reading and checking the pairs")
    index = cleaning.index_pairs(
        request.corpora, request.valid, request.languages, folder / "pairs.tsv", request.settings.max_length
    )
    if request.settings.drop_duplicates:
        cleaning.drop_duplicates(index)
    _require_pairs(index, request)
    check_corpora(index, [spec.name for spec in request.specs])
    if request.settings.drop_untranslated:
        wrong_language.drop_untranslated(index)
    if request.settings.drop_wrong_language:
        wrong_language.drop_wrong_language(index)
    _require_pairs(index, request)

    if request.model:
        kind, architecture = request.model.config.vocabulary, request.model.config.architecture
        files, added = _adapt(request.model, index, request, announce, resuming)
        vocab_size = architecture.vocab_size + added
        id_count = max(architecture.vocab_size, architecture.source_vocab_size or 0) + added
    else:
        announce("Learning the vocabulary")
        kind, pieces = "sentencepiece", _learn(index, request, announce)
        id_count = vocab_size = SentencePieceVocabulary(pieces).size + 1
        files = {SentencePieceVocabulary.FILES[0]: pieces}
    for name, content in files.items():
        (folder / name).write_bytes(content)

    announce(f"Tokenising {np.count_nonzero(index.reason == DropReason.NONE):,} pairs")
    id_type = np.dtype(np.uint16 if id_count <= 1 << 16 else np.uint32)
    by_word = request.model is None and request.settings.pieces == "bpe"
    lengths = _tokenise(index, id_encoders(load_vocabulary(kind, folder), id_type, by_word), folder / IDS)
    lengths //= id_type.itemsize
    _drop_and_hold_out(index, lengths, request)
    _write_index(index, lengths, folder)
    _list_dropped(index, request, folder / DROPPED)
    index.text.unlink()

    weights = [float(spec.weight) for spec in request.corpora]
    return {
        "fingerprint": _fingerprint(folder, weights),
        "id_type": id_type.str,
        "weights": weights,
        "languages": index.directions[0],
        "directions": index.directions,
        "vocabulary": kind,
        "vocab_size": vocab_size,
        "counts": [dataclasses.asdict(counts) for counts in _count(index, request)],
    }


def _learn(index: PairIndex, request: CorpusRequest, announce: Callable[[str], None]) -> bytes:
    def texts() -> Iterator[str]:
        pairs = _sample(index, sample_characters(request.settings), request.seed)
        return (side for pair in pairs for side in pair)

    settings = with_room_for_characters(texts(), request.settings)
    if settings != request.settings:
        announce(
            f"The text has so many characters that the vocabulary grows to {settings.vocab_size:,} pieces"
        )
    tags = list(target_tags(index.directions).values())
    if any(spec.synthetic for spec in request.corpora):
        tags.append(SYNTHETIC_TAG)
    return learn_pieces(texts(), settings, tags)


def _adapt(
    model: ModelFolder,
    index: PairIndex,
    request: CorpusRequest,
    announce: Callable[[str], None],
    resuming: bool,
) -> tuple[dict[str, bytes], int]:
    """The files of the model's vocabulary, extended if that is wanted, and the number of new ids."""
    pairs, wanted = list(_sample(index, _COVERAGE_CHARACTERS, request.seed)), request.settings.new_pieces
    if not wanted:
        extension.check_coverage(model, pairs, may_refuse=wanted is None and not resuming)
        return request.given_vocabulary(), 0
    pieces = extension.new_pieces(model, pairs, request.settings)
    announce(f"Adding {len(pieces):,} pieces to the vocabulary")
    return extension.extended_files(model, pieces) if pieces else request.given_vocabulary(), len(pieces)


def _sample(index: PairIndex, characters: int, seed: int) -> Iterator[list[str]]:
    """Training pairs with about this many characters in all."""
    sample = index.training
    share = characters / (index.text.stat().st_size * sample.mean())
    if share < 1:
        first = sample.argmax()
        sample &= cleaning.shuffled_keys(len(sample), seed + 1) < share * 2.0**64
        sample[first] = True
    return index.texts(sample)


def _tokenise(index: PairIndex, encoders: tuple[IdEncoder, IdEncoder], path: Path) -> np.ndarray:
    """Write the ids of every pair still kept, and return `[pairs, 2]` sizes in bytes, 0 for the others."""
    wanted, sizes = index.reason == DropReason.NONE, array("i")
    encode_source, encode_target = encoders
    with path.open("wb") as file:
        for source, target in index.texts(wanted):
            sizes.append(file.write(encode_source(source)))
            sizes.append(file.write(encode_target(target)))
    table = np.zeros((len(wanted), 2), np.int32)
    table[wanted] = np.frombuffer(sizes, np.int32).reshape(-1, 2)
    return table


def _drop_and_hold_out(index: PairIndex, lengths: np.ndarray, request: CorpusRequest) -> None:
    cleaning.drop_by_length(index, lengths, request.settings)
    _require_pairs(index, request)
    validated = index.directions[len(request.corpora) :]
    for direction in dict.fromkeys(each for each in index.directions if each not in validated):
        real = [
            number
            for number, spec in enumerate(request.corpora)
            if index.directions[number] == direction and not spec.synthetic
        ]
        cleaning.hold_out(index, real, request.settings.held_out, request.seed)
    if request.settings.drop_overlap:
        cleaning.drop_overlap(index)
    for counts in _count(index, request):
        if counts.malformed + counts.too_long + counts.bad_ratio > counts.read / 5:
            warn(
                f"{counts}. So many faults suggest misaligned lines, or paragraphs in place of sentences.",
                "corpus",
            )
        if counts.garbled > counts.read / 20:
            warn(
                f"{counts}. So much garbled text suggests that a part was saved in another encoding.",
                "corpus",
            )


def _require_pairs(index: PairIndex, request: CorpusRequest) -> None:
    counts = _count(index, request)
    for part in (counts[: len(request.corpora)], counts[len(request.corpora) :]):
        if part and not any(each.kept for each in part):
            raise DragomanError(
                f"No usable pairs are left. {'. '.join(map(str, part))}. "
                "Check the files, or loosen the corpus settings max_length and max_ratio."
            )


def _count(index: PairIndex, request: CorpusRequest) -> list[CorpusCounts]:
    cells = index.corpus.astype(np.int64) * len(DropReason) + index.reason
    table = np.bincount(cells, minlength=len(request.specs) * len(DropReason)).reshape(-1, len(DropReason))
    return [CorpusCounts(spec.name, *row) for spec, row in zip(request.specs, table.tolist(), strict=True)]


def _write_index(index: PairIndex, lengths: np.ndarray, folder: Path) -> None:
    sizes = lengths.sum(axis=1, dtype=np.int64)
    arrays = (np.cumsum(sizes) - sizes, lengths[:, 0], lengths[:, 1], index.corpus)
    for part, chosen in (("train", index.training), ("valid", index.validation)):
        for name, values in zip(INDEX_ARRAYS, arrays, strict=True):
            np.save(folder / f"{part}.{name}.npy", values[chosen])
    (folder / VALID_TEXT).write_bytes(json.dumps(list(index.texts(index.validation))).encode())


def _list_dropped(index: PairIndex, request: CorpusRequest, path: Path) -> None:
    dropped = index.reason > DropReason.HELD_OUT
    names = [spec.name for spec in request.specs]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(["reason", "file", "line", "source", "target"])
        for at, pair in zip(np.flatnonzero(dropped), index.texts(dropped), strict=True):
            place = _as_text(names[index.corpus[at]]), index.line[at]
            table.writerow([REASON_LABELS[index.reason[at]], *place, *map(_as_text, pair)])


def _as_text(cell: str) -> str:
    """A spreadsheet must not take a sentence for a formula."""
    guard = "'" if cell.startswith(("=", "+", "-", "@")) else ""
    return guard + cell[:_LISTED_CHARACTERS]


def _fingerprint(folder: Path, weights: list[float]) -> str:
    parts = [file_digest(path) for path in sorted(folder.iterdir()) if path.name != DROPPED]
    return hashlib.sha256(json.dumps([weights, parts]).encode()).hexdigest()
