"""Converts a folder that holds a Bergamot or Marian model into a model folder, without torch."""

import re
from pathlib import Path

import yaml
from sentencepiece import SentencePieceProcessor

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.languages.codes import known_language
from dragoman.model_store.config import ModelConfig, SearchDefaults, Tokens
from dragoman.model_store.directions import marian_directions
from dragoman.model_store.folder import CONFIG, SHORTLIST, write_folder
from dragoman.model_store.marian.items import read_gunzipped, read_items
from dragoman.model_store.marian.lexicon import read_shortlist, really_frequent
from dragoman.model_store.marian.weights import convert
from dragoman.model_store.tensors import damaged, write_tensors
from dragoman.model_store.vocabulary import ImportedVocabulary, import_marian_tables

_WEIGHTS = r"(?!.*\.optimizer\.npz).*\.npz|(?!lex\.|qualityModel\.|pytorch_model).*\.bin"
_LEXICON = r"lex\..*\.bin"
_ID_TABLE = r".*vocab.*\.ya?ml"
_SOURCE_PIECES = r"(.*[._-])?(src|source)(vocab)?([._-].*)?\.spm"
_TARGET_PIECES = r"(.*[._-])?(trg|tgt|target)(vocab)?([._-].*)?\.spm"
# Students are distilled for greedy search. Some scripts need far more pieces than English does.
_SEARCH = SearchDefaults(beam=1, extra_length=20, length_ratio=2.0)


def is_marian_folder(path: Path) -> bool:
    """Whether it has weights under a name of Marian's, and no `config.json` of another format."""
    return path.is_dir() and not (path / CONFIG).exists() and bool(_files(path, _WEIGHTS))


def import_marian(
    source: Path,
    label: str,
    out: Path,
    source_language: str | None = None,
    target_language: str | None = None,
    licence: str | None = None,
) -> None:
    """Write the model in the folder `source` to the folder `out`. `label` is the name that messages give it.

    A language that is not given is taken from the name of the weights or of the folder, if they tell.
    """
    path = _only(source, _WEIGHTS, "file of weights (.bin or .npz)")
    items = read_items(path)
    try:
        architecture, tensors = convert(items)
    except DragomanError as error:
        raise DragomanError(
            f"Cannot import {path}: {error} Download it again, or use another model."
        ) from error
    vocabulary, end = _read_vocabulary(source)
    named = _named_languages(path)
    config = ModelConfig(
        architecture,
        _tokens(architecture, vocabulary, end, source),
        vocabulary.kind,
        marian_directions(source_language or named[0], target_language or named[1], vocabulary.language_tags),
        _SEARCH,
        label,
        licence,
    )
    shortlist = None
    if _files(source, _LEXICON):
        sizes = (architecture.source_vocab_size or architecture.vocab_size, architecture.vocab_size)
        shortlist = read_shortlist(_only(source, _LEXICON, "lexical shortlist"), *sizes)
    # Weights of 8 bits stay so, at a quarter of the size.
    scales = {name: scale for name, (_, scale) in tensors.items() if scale is not None}
    weights = {name: item.values for name, item in tensors.items()}
    folder = write_folder(out, config, weights, vocabulary.files, scales)
    if shortlist:
        shortlist["frequent"] = really_frequent(
            shortlist["frequent"], folder.vocabulary, architecture.vocab_size
        )
        write_tensors(out / SHORTLIST, shortlist)


def _files(folder: Path, pattern: str) -> list[Path]:
    """Those whose names match, with or without `.gz`. Of a file that is there both ways, the unpacked one."""
    try:
        present = sorted((path for path in folder.iterdir() if path.is_file()), reverse=True)
    except OSError as error:
        raise DragomanError(f"Cannot read {folder}: {error.strerror}. Check its permissions.") from error
    by_name = {path.name.removesuffix(".gz"): path for path in present if not path.name.startswith(".")}
    return [path for name, path in sorted(by_name.items()) if re.fullmatch(pattern, name)]


def _only(folder: Path, pattern: str, what: str) -> Path:
    found = _files(folder, pattern)
    if not found:
        raise DragomanError(f"{folder} has no {what}. Copy or download the whole model.")
    if len(found) > 1:
        names = ", ".join(path.name for path in found[:5])
        raise DragomanError(f"{folder} has more than one {what}: {names}. Give each model its own folder.")
    return found[0]


def _named_languages(weights: Path) -> tuple[str | None, str | None]:
    """From `model.enpt.…` or `en-pt`. Joined codes must include English, or `tiny` would be a pair."""
    for part in (*weights.name.split("."), weights.absolute().parent.name):
        pair = re.fullmatch("([a-z]{2,3})-([a-z]{2,3})|(en)([a-z]{2})|([a-z]{2})(en)", part)
        codes = [code for code in pair.groups() if code] if pair else []
        if codes and all(map(known_language, codes)):
            return codes[0], codes[1]
    return None, None


def _read_vocabulary(folder: Path) -> tuple[ImportedVocabulary, int]:
    """The vocabulary and its end token."""
    if _files(folder, _SOURCE_PIECES) or _files(folder, _TARGET_PIECES):
        paths = [
            _only(folder, _SOURCE_PIECES, "source vocabulary (srcvocab.spm or source.spm)"),
            _only(folder, _TARGET_PIECES, "target vocabulary (trgvocab.spm or target.spm)"),
        ]
    else:
        paths = [_only(folder, r".*\.spm", "SentencePiece vocabulary (.spm)")] * 2
    (source_model, source), (target_model, target) = map(_read_pieces, paths)
    if _files(folder, _ID_TABLE):  # As in OPUS-MT, the pieces then have other ids than their own.
        ids = _read_ids(_only(folder, _ID_TABLE, "table of ids (vocab.yml)"))
        return import_marian_tables(source_model, target_model, ids, ids), ids["</s>"]
    if target.eos_id() < 0 or (source.eos_id(), source.unk_id()) != (target.eos_id(), target.unk_id()):
        raise DragomanError(
            f"The vocabularies in {folder} do not give </s> and <unk> one id each. "
            "Use those that came with these weights."
        )
    joint = source_model == target_model
    vocabulary = ImportedVocabulary(
        "sentencepiece" if joint else "sentencepiece_pair",
        {"vocabulary.spm": source_model}
        if joint
        else {"source.spm": source_model, "target.spm": target_model},
        target.unk_id(),
        frozenset(token for token in range(len(target)) if not target.is_control(token)),
        len(source),
    )
    return vocabulary, target.eos_id()


def _read_pieces(path: Path) -> tuple[bytes, SentencePieceProcessor]:
    model, pieces = read_gunzipped(path), SentencePieceProcessor()
    try:
        pieces.load_from_serialized_proto(model)
        pieces.id_to_piece(list(range(len(pieces))))  # Each must be UTF-8.
    except (RuntimeError, ValueError, IndexError) as error:
        raise damaged(path, "it is not a SentencePiece model") from error
    return model, pieces


def _read_ids(path: Path) -> dict[str, int]:
    # As a stream of text, so that a piece such as `no` stays one, and a large file builds no large tree.
    text = read_gunzipped(path)
    try:
        events = yaml.parse(text, yaml.BaseLoader)
        scalars = (event.value for event in events if isinstance(event, yaml.ScalarEvent))
        ids = {piece: int(token) for piece, token in zip(scalars, scalars, strict=True)}
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise damaged(path, "it is not a table of pieces and ids") from error
    if not {"</s>", "<unk>"} <= ids.keys() or min(ids.values()) < 0:
        raise damaged(path, "it lacks </s> or <unk>, or has a negative id")
    return ids


def _tokens(architecture: Architecture, vocabulary: ImportedVocabulary, end: int, folder: Path) -> Tokens:
    start = architecture.vocab_size - 1
    if (
        vocabulary.source_size > (architecture.source_vocab_size or start)
        or max(vocabulary.text_ids) >= start
    ):
        raise DragomanError(
            f"The vocabulary in {folder} has more pieces than the model has embeddings. "
            "Use the vocabulary that came with these weights."
        )
    banned = set(range(architecture.vocab_size)) - vocabulary.text_ids - {end}
    return Tokens(pad=start, end=end, start=start, unknown=vocabulary.unknown, banned=tuple(sorted(banned)))
