"""Turns text into token ids and back, for each kind of vocabulary that a model folder can hold.

No method adds special tokens: `directions.Framing` does.
"""

import codecs
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, Protocol

from sentencepiece import SentencePieceProcessor

from dragoman.errors import DragomanError

VocabularyKind = Literal["sentencepiece", "sentencepiece_pair", "marian", "tokenizers"]
WORD_START = "▁"
BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
# Byte-level vocabularies write a printable byte as itself, and number the others from U+0100.
_PRINTABLE = [byte for byte in range(33, 256) if chr(byte).isprintable()]
_BYTE_LEVEL = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + rank): byte for rank, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
_BYTE_LEVEL_SPACE = "Ġ"
_SPECIAL = "\0"


def require_unicode(text: str) -> None:
    """For a text that the model reads whole, with no placeholder for what a vocabulary cannot take."""
    if re.search("[\ud800-\udfff]", text):
        raise DragomanError("The text holds bytes that are not UTF-8. Check its encoding.")


def tidy(text: str) -> str:
    """Text as training sees it: accents composed, and one plain space for each run of white space."""
    if "  " in text or not text.isprintable():  # The plain space is the only printable white space.
        text = " ".join(text.replace("\0", " ").split())
    return unicodedata.normalize("NFC", text.strip())


def byte_level_bytes(piece: str) -> bytes:
    return bytes(_BYTE_LEVEL.get(character, ord("?")) for character in piece)


def spell(pieces: Sequence[str]) -> list[str]:
    """The text of each piece, with a space for a word start. A split character goes to its last byte."""
    if any(piece.startswith(_BYTE_LEVEL_SPACE) for piece in pieces) and WORD_START not in "".join(pieces):
        chunks = list(map(byte_level_bytes, pieces))
    else:
        chunks = [
            bytes.fromhex(byte[1]) if (byte := BYTE_PIECE.fullmatch(piece)) else piece.encode()
            for piece in pieces
        ]
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return [decoder.decode(chunk).replace(WORD_START, " ") for chunk in chunks]


def piece_text(piece: str) -> str:
    """Roughly what one piece writes by itself: enough to tell spaces, letters and punctuation apart."""
    if byte := BYTE_PIECE.fullmatch(piece):
        code = int(byte[1], 16)
        return chr(code) if code < 0x80 else "x"
    return piece.replace(WORD_START, " ").replace(_BYTE_LEVEL_SPACE, " ")


class Vocabulary(Protocol):
    FILES: ClassVar[tuple[str, ...]]

    def encode(self, text: str) -> list[int]:
        """The ids of source text."""

    def encode_target(self, text: str) -> list[int]: ...

    def decode(self, ids: Sequence[int]) -> str:
        """The text of target ids."""

    def source_piece(self, token: int) -> str: ...

    def target_piece(self, token: int) -> str: ...

    def source_scores(self) -> dict[int, float]:
        """By id, for the pieces that source text can give: a number that is higher for commoner ones."""

    def scored_source_pieces(self) -> dict[str, float]:
        """The same numbers, by piece."""


class _PieceTexts(dict[int, str]):
    """What each piece writes, found on first use. `_SPECIAL` for one that only the library can decode."""

    def __init__(self, pieces: SentencePieceProcessor) -> None:
        self._pieces = pieces

    def __missing__(self, token: int) -> str:
        pieces, text = self._pieces, _SPECIAL
        is_known = 0 <= token < pieces.get_piece_size()
        if is_known and not (pieces.is_control(token) or pieces.is_unknown(token) or pieces.is_byte(token)):
            text = pieces.id_to_piece(token).replace(WORD_START, " ")
        self[token] = text
        return text


class SentencePieceVocabulary:
    """One SentencePiece model for both languages, whose ids are the model's."""

    FILES: ClassVar[tuple[str, ...]] = ("vocabulary.spm",)

    def __init__(self, model: bytes) -> None:
        self._pieces = _sentencepiece(model)
        self.size = self._pieces.get_piece_size()
        # Rules that rewrite the decoded text have this name. Nearly all models just mark the start of a word.
        is_plain = b"user_defined" not in model and self._pieces.normalize("a") == f"{WORD_START}a"
        self._texts = _PieceTexts(self._pieces) if is_plain else None

    def encode(self, text: str) -> list[int]:
        return self._pieces.encode(tidy(text))

    def decode(self, ids: Sequence[int]) -> str:
        if self._texts is not None:  # Joining the pieces is several times faster than the library.
            text = "".join(map(self._texts.__getitem__, ids)).removeprefix(" ")
            if _SPECIAL not in text and not text.startswith(" "):
                return text
        return self._pieces.decode([token for token in ids if token < self.size])

    def source_piece(self, token: int) -> str:
        return self._pieces.id_to_piece(token) if token < self.size else "<pad>"

    def source_scores(self) -> dict[int, float]:
        return {token: self._pieces.get_score(token) for token in range(self.size)}

    def scored_source_pieces(self) -> dict[str, float]:
        return _scored_pieces(self._pieces)

    encode_target = encode
    target_piece = source_piece


class SentencePiecePair:
    """A SentencePiece model for each language, whose ids are the model's."""

    FILES: ClassVar[tuple[str, ...]] = ("source.spm", "target.spm")

    def __init__(self, source_model: bytes, target_model: bytes) -> None:
        source, target = SentencePieceVocabulary(source_model), SentencePieceVocabulary(target_model)
        self.encode, self.encode_target = source.encode, target.encode
        self.source_piece, self.target_piece = source.source_piece, target.target_piece
        self.source_scores, self.scored_source_pieces = source.source_scores, source.scored_source_pieces
        self.decode = target.decode


class MarianVocabulary:
    """A SentencePiece model for each language. They only cut the text: ids come from the JSON tables."""

    FILES: ClassVar[tuple[str, ...]] = ("source.spm", "target.spm", "source.json", "target.json")
    _LANGUAGE_TAG = re.compile(r">>[^<>\s]+<<")
    _LANGUAGE_TOKEN = re.compile(r"__[a-z]{2,3}__")  # M2M-100's, which stands for no text.

    def __init__(self, source: bytes, target: bytes, source_ids: bytes, target_ids: bytes) -> None:
        self._source, self._target = _sentencepiece(source), _sentencepiece(target)
        self._source_ids: dict[str, int] = json.loads(source_ids)
        self._target_ids: dict[str, int] = json.loads(target_ids)
        self._source_unknown, self._target_unknown = self._source_ids["<unk>"], self._target_ids["<unk>"]
        self._source_pieces = {token: piece for piece, token in self._source_ids.items()}
        self._target_pieces = {token: piece for piece, token in self._target_ids.items()}

    def encode(self, text: str) -> list[int]:
        tag = self._LANGUAGE_TAG.match(text)
        if tag and tag[0] in self._source_ids:
            return [self._source_ids[tag[0]], *self.encode(text[tag.end() :])]
        # By way of its own ids, so that what the source model lacks is <unk> even where a joint table has it
        # from the target's side. Such a character would pass for known when alone, and vanish in a word.
        pieces = map(self._source.id_to_piece, self._source.encode(text))
        return [self._source_ids.get(piece, self._source_unknown) for piece in pieces]

    def encode_target(self, text: str) -> list[int]:
        pieces = self._target.encode(text, out_type=str)
        return [self._target_ids.get(piece, self._target_unknown) for piece in pieces]

    def decode(self, ids: Sequence[int]) -> str:
        # A piece that only the source model knows comes back as it is, with its word-start character.
        pieces = [piece for piece in map(self.target_piece, ids) if not self._LANGUAGE_TOKEN.fullmatch(piece)]
        text = self._target.decode_pieces(pieces) if pieces else ""
        return text.replace(WORD_START, " ").strip()

    def source_piece(self, token: int) -> str:
        return self._source_pieces.get(token, "<unk>")

    def target_piece(self, token: int) -> str:
        return self._target_pieces.get(token, "<unk>")

    def source_scores(self) -> dict[int, float]:
        ids = self._source_ids
        return {ids[piece]: score for piece, score in self.scored_source_pieces().items() if piece in ids}

    def scored_source_pieces(self) -> dict[str, float]:
        return _scored_pieces(self._source)


class TokenizersVocabulary:
    """A `tokenizer.json` of the tokenizers library."""

    FILES: ClassVar[tuple[str, ...]] = ("tokenizer.json",)

    def __init__(self, description: bytes) -> None:
        from tokenizers import Tokenizer  # Most models never need it, and it slows the start.

        self._tokenizer = Tokenizer.from_buffer(description)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # "</s>" in a user's text is text.

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(list(ids), skip_special_tokens=True).strip()

    def source_piece(self, token: int) -> str:
        return self._tokenizer.id_to_token(token) or "<unk>"

    def source_scores(self) -> dict[int, float]:
        model = json.loads(self._tokenizer.to_str())["model"]
        if model["type"] == "Unigram":
            return {token: score for token, (_, score) in enumerate(model["vocab"])}
        # Byte-pair encoding merges the commonest pairs first.
        merges = (merge.split(" ") if isinstance(merge, str) else merge for merge in model.get("merges", ()))
        pieces, ids = ["".join(pair) for pair in merges], model["vocab"]
        return {ids[piece]: -rank for rank, piece in enumerate(pieces) if piece in ids}

    def scored_source_pieces(self) -> dict[str, float]:
        return {self.source_piece(token): score for token, score in self.source_scores().items()}

    encode_target = encode
    target_piece = source_piece


def _sentencepiece(model: bytes) -> SentencePieceProcessor:
    if not model:
        raise ValueError("the file is empty")
    return SentencePieceProcessor(model_proto=model)


def _scored_pieces(model: SentencePieceProcessor) -> dict[str, float]:
    ids = list(range(model.get_piece_size()))
    return dict(zip(model.id_to_piece(ids), model.get_score(ids), strict=True))


KINDS: dict[str, type[Vocabulary]] = {
    "sentencepiece": SentencePieceVocabulary,
    "sentencepiece_pair": SentencePiecePair,
    "marian": MarianVocabulary,
    "tokenizers": TokenizersVocabulary,
}


@dataclass(frozen=True)
class ImportedVocabulary:
    """What an importer learns from another format's tokeniser."""

    kind: VocabularyKind
    files: dict[str, bytes]
    unknown: int
    text_ids: frozenset[int]
    """The target ids that stand for text."""
    source_size: int
    """One past the highest id that source text can give."""
    source_prefix: tuple[int, ...] = ()
    language_tags: list[str] = field(default_factory=list)
    """The pieces that ask for a target, such as OPUS-MT's `>>fra<<` and MADLAD-400's `<2fr>`."""
    language_ids: dict[str, int] = field(default_factory=dict)
    """NLLB's and M2M-100's token for each language, by its standard tag."""
    licence: str | None = None
    """That of the models which have this kind of tokeniser."""


def import_marian_tables(
    source_model: bytes, target_model: bytes, source: dict[str, int], target: dict[str, int]
) -> ImportedVocabulary:
    """From each side's SentencePiece model and table of ids."""
    files = {"source.spm": source_model, "target.spm": target_model}
    files |= {"source.json": json.dumps(source).encode(), "target.json": json.dumps(target).encode()}
    tags = [piece for piece in source if piece.startswith(">>") and piece.endswith("<<")]
    size = 1 + max(source.values())
    return ImportedVocabulary("marian", files, target["<unk>"], frozenset(target.values()), size, (), tags)


def read_vocabulary_files(kind: VocabularyKind, folder: Path) -> dict[str, bytes]:
    try:
        return {name: (folder / name).read_bytes() for name in KINDS[kind].FILES}
    except OSError as error:
        raise DragomanError(
            f"Cannot read {error.filename}: {error.strerror}. Copy the model again."
        ) from error


def load_vocabulary(kind: VocabularyKind, folder: Path) -> Vocabulary:
    files = read_vocabulary_files(kind, folder)
    try:
        return KINDS[kind](*files.values())
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise DragomanError(
            f"The vocabulary in {folder} ({', '.join(files)}) is damaged. Copy the model again."
        ) from error
