"""Reads, cleans and tokenises corpora into the files of a prepared corpus."""

import csv
import dataclasses
import hashlib
import json
import warnings
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.corpus import cleaning
from dragoman.corpus.cleaning import Ledger
from dragoman.corpus.pieces import Packer, id_packers, learn_pieces, sample_characters
from dragoman.corpus.prepared import DROPPED, IDS, INDEX_ARRAYS, VALID_TEXT
from dragoman.corpus.report import REASONS, CorpusCounts, Fate
from dragoman.corpus.settings import CorpusSettings, CorpusSpec
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.files.tables import Languages
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.vocabulary import (
    SentencePieceVocabulary,
    load_vocabulary,
    read_vocabulary_files,
)

_LISTED_CHARACTERS = 2000


@dataclass(frozen=True)
class Request:
    """All that the result depends on, apart from the content of the files."""

    corpora: tuple[CorpusSpec, ...]
    valid: CorpusSpec | None
    settings: CorpusSettings
    seed: int
    languages: Languages
    model: ModelFolder | None

    @property
    def specs(self) -> tuple[CorpusSpec, ...]:
        return (*self.corpora, self.valid) if self.valid else self.corpora

    def given_vocabulary(self) -> dict[str, bytes]:
        return read_vocabulary_files(self.model.config.vocabulary, self.model.path) if self.model else {}


def build(request: Request, folder: Path, announce: Callable[[str], None]) -> dict:
    """Fill the empty `folder`, and return the manifest that describes it."""
    announce("Reading and checking the pairs")
    ledger = cleaning.read_ledger(
        request.corpora, request.valid, request.languages, folder / "pairs.tsv", request.settings.max_length
    )
    if request.settings.drop_duplicates:
        cleaning.drop_duplicates(ledger)
    _require_pairs(ledger, request)

    if request.model:
        kind, vocab_size = request.model.config.vocabulary, request.model.config.architecture.vocab_size
        id_count = max(vocab_size, request.model.config.architecture.source_vocab_size or 0)
        files = request.given_vocabulary()
    else:
        announce("Learning the vocabulary")
        kind, pieces = "sentencepiece", _learn(ledger, request)
        id_count = vocab_size = SentencePieceVocabulary(pieces).size + 1
        files = {SentencePieceVocabulary.FILES[0]: pieces}
    for name, content in files.items():
        (folder / name).write_bytes(content)

    announce(f"Tokenising {np.count_nonzero(ledger.fate == Fate.KEPT):,} pairs")
    id_type = np.dtype(np.uint16 if id_count <= 1 << 16 else np.uint32)
    by_word = request.model is None and request.settings.pieces == "bpe"
    lengths = _tokenise(ledger, id_packers(load_vocabulary(kind, folder), id_type, by_word), folder / IDS)
    lengths //= id_type.itemsize
    _settle_fates(ledger, lengths, request)
    _write_index(ledger, lengths, folder)
    _list_dropped(ledger, request, folder / DROPPED)
    ledger.text.unlink()

    weights = [float(spec.weight) for spec in request.corpora]
    return {
        "fingerprint": _fingerprint(folder, weights),
        "id_type": id_type.str,
        "weights": weights,
        "languages": ledger.languages,
        "vocabulary": kind,
        "vocab_size": vocab_size,
        "counts": [dataclasses.asdict(counts) for counts in _count(ledger, request)],
    }


def _learn(ledger: Ledger, request: Request) -> bytes:
    sample = ledger.training
    share = sample_characters(request.settings) / (ledger.text.stat().st_size * sample.mean())
    if share < 1:
        first = sample.argmax()
        sample &= cleaning.shuffled_keys(len(sample), request.seed + 1) < share * 2.0**64
        sample[first] = True
    return learn_pieces((side for pair in ledger.texts(sample) for side in pair), request.settings)


def _tokenise(ledger: Ledger, packers: tuple[Packer, Packer], path: Path) -> np.ndarray:
    """Write the ids of every pair still kept, and return `[pairs, 2]` sizes in bytes, 0 for the others."""
    wanted, sizes = ledger.fate == Fate.KEPT, array("i")
    pack_source, pack_target = packers
    with path.open("wb") as file:
        for source, target in ledger.texts(wanted):
            sizes.append(file.write(pack_source(source)))
            sizes.append(file.write(pack_target(target)))
    table = np.zeros((len(wanted), 2), np.int32)
    table[wanted] = np.frombuffer(sizes, np.int32).reshape(-1, 2)
    return table


def _settle_fates(ledger: Ledger, lengths: np.ndarray, request: Request) -> None:
    cleaning.drop_by_length(ledger, lengths, request.settings)
    _require_pairs(ledger, request)
    if request.valid is None:
        cleaning.hold_out(ledger, request.settings.held_out, request.seed)
    if request.settings.drop_overlap:
        cleaning.drop_overlap(ledger)
    for counts in _count(ledger, request):
        if counts.malformed + counts.too_long + counts.bad_ratio > counts.read / 5:
            warnings.warn(
                f"{counts}. So many faults suggest misaligned lines, or paragraphs in place of sentences.",
                DragomanWarning,
                stacklevel=2,
            )


def _require_pairs(ledger: Ledger, request: Request) -> None:
    counts = _count(ledger, request)
    for part in (counts[: len(request.corpora)], counts[len(request.corpora) :]):
        if part and not any(each.kept for each in part):
            raise DragomanError(
                f"No usable pairs are left. {'. '.join(map(str, part))}. "
                "Check the files, or loosen the corpus settings max_length and max_ratio."
            )


def _count(ledger: Ledger, request: Request) -> list[CorpusCounts]:
    cells = ledger.corpus.astype(np.int64) * len(Fate) + ledger.fate
    table = np.bincount(cells, minlength=len(request.specs) * len(Fate)).reshape(-1, len(Fate))
    return [CorpusCounts(spec.name, *row) for spec, row in zip(request.specs, table.tolist(), strict=True)]


def _write_index(ledger: Ledger, lengths: np.ndarray, folder: Path) -> None:
    sizes = lengths.sum(axis=1, dtype=np.int64)
    arrays = (np.cumsum(sizes) - sizes, lengths[:, 0], lengths[:, 1], ledger.corpus)
    for part, chosen in (("train", ledger.training), ("valid", ledger.validation)):
        for name, values in zip(INDEX_ARRAYS, arrays, strict=True):
            np.save(folder / f"{part}.{name}.npy", values[chosen])
    (folder / VALID_TEXT).write_bytes(json.dumps(list(ledger.texts(ledger.validation))).encode())


def _list_dropped(ledger: Ledger, request: Request, path: Path) -> None:
    dropped = ledger.fate > Fate.HELD_OUT
    names = [spec.name for spec in request.specs]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(["reason", "file", "line", "source", "target"])
        for index, pair in zip(np.flatnonzero(dropped), ledger.texts(dropped), strict=True):
            place = _as_text(names[ledger.corpus[index]]), ledger.line[index]
            table.writerow([REASONS[ledger.fate[index]], *place, *map(_as_text, pair)])


def _as_text(cell: str) -> str:
    """A spreadsheet must not take a sentence for a formula."""
    return ("'" if cell.startswith(("=", "+", "-", "@")) else "") + cell[:_LISTED_CHARACTERS]


def _fingerprint(folder: Path, weights: list[float]) -> str:
    parts = [file_digest(path) for path in sorted(folder.iterdir()) if path.name != DROPPED]
    return hashlib.sha256(json.dumps([weights, parts]).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
