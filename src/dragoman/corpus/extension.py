"""Finds the characters that a given model's vocabulary lacks, and adds pieces that hold them.

Every new piece holds such a character, so text that the vocabulary could write is cut as before.
"""

import dataclasses
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from sentencepiece import SentencePieceProcessor

from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.pieces import RESERVED_PIECES, learn_pieces
from dragoman.errors import DragomanError, warn
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.vocabulary import BYTE_PIECE, read_vocabulary_files

_NOTABLE_SHARE, _RUINOUS_SHARE = 0.01, 0.5
_LISTED = 12
_SCORE_STEP = 1e-3
Pairs = Sequence[Sequence[str]]


def check_coverage(model: ModelFolder, pairs: Pairs, may_refuse: bool) -> None:
    """Say what the vocabulary would turn into its unknown token, or would mostly have to spell in bytes."""
    unknown, lacking = _lacking(model, pairs, bytes_too=False), _lacking(model, pairs, bytes_too=True)
    remedy = "Extend it with --set new_pieces=1000"
    for side, name in enumerate(("sources", "targets")):
        texts = [pair[side] for pair in pairs]
        if (share := _share_with(unknown[side], texts)) >= _NOTABLE_SHARE:
            fault = (
                f"The vocabulary of the model to start from cannot write {_listed(unknown[side])}, "
                f"so {share:.0%} of the {name} would hold unknown tokens. {remedy}"
            )
            if may_refuse and share > _RUINOUS_SHARE:
                raise DragomanError(f"{fault}, or go on as it is with --set new_pieces=0.")
            warn(f"{fault}.", "corpus")
        elif (share := _share_with(lacking[side], texts)) > _RUINOUS_SHARE:
            warn(
                f"The vocabulary of the model to start from spells {_listed(lacking[side])} in bytes, in "
                f"{share:.0%} of the {name}. They grow so long that good pairs may be dropped. {remedy}.",
                "corpus",
            )


def _share_with(characters: Counter[str], texts: Sequence[str]) -> float:
    return sum(not characters.keys().isdisjoint(text) for text in texts) / len(texts)


def _listed(characters: Counter[str]) -> str:
    most_common = " ".join(character for character, _ in characters.most_common(_LISTED))
    return most_common + " …" * (len(characters) > _LISTED)


def new_pieces(model: ModelFolder, pairs: Pairs, settings: CorpusSettings) -> list[str]:
    """All the characters that are unknown or spelt in bytes, and then longer pieces, up to `new_pieces`."""
    lacking = _lacking(model, pairs, bytes_too=True)
    characters = dict.fromkeys(character for character, _ in (lacking[0] + lacking[1]).most_common())
    if not characters:
        return []
    words = [
        word
        for pair in pairs
        for side, text in enumerate(pair)
        for word in text.split()
        if not lacking[side].keys().isdisjoint(word)
    ]
    most = max(settings.new_pieces or 0, len(characters))
    # Of the pieces that are learnt, up to half hold no new character.
    size = RESERVED_PIECES + len(set("".join(words))) + 2 * most
    learnt = SentencePieceProcessor(
        model_proto=learn_pieces(words, dataclasses.replace(settings, vocab_size=size, pieces="bpe"))
    )
    pieces = (learnt.id_to_piece(i) for i in range(2, learnt.get_piece_size()) if not learnt.is_byte(i))
    useful = (piece for piece in pieces if not characters.keys().isdisjoint(piece))
    return list(dict.fromkeys([*characters, *useful]))[:most]


def extended_files(model: ModelFolder, pieces: Sequence[str]) -> dict[str, bytes]:
    """The vocabulary's files. The new ids follow the last row of each embedding, so no id changes."""
    kind, architecture = model.config.vocabulary, model.config.architecture
    files = read_vocabulary_files(kind, model.path)
    for name, content in files.items():
        first = architecture.vocab_size
        if name.startswith("source."):
            first = architecture.source_vocab_size or first
        if name == "tokenizer.json":
            files[name] = _extend_tokenizer(content, pieces, first)
        elif name.endswith(".json"):
            table = {piece: token for token, piece in enumerate(pieces, first)} | json.loads(content)
            files[name] = json.dumps(table).encode()
        else:  # Marian's models only cut the text, so their own ids do not matter.
            files[name] = _extend_sentencepiece(content, pieces, 0 if kind == "marian" else first)
    return files


def _extend_sentencepiece(content: bytes, pieces: Sequence[str], first: int) -> bytes:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    model = ModelProto.FromString(content)
    known = [(each.piece, each.score) for each in model.pieces]
    for piece, score in _entries(known, pieces, first):
        kind = ModelProto.SentencePiece.NORMAL if score else ModelProto.SentencePiece.CONTROL
        model.pieces.add(piece=piece, score=score, type=kind)
    return model.SerializeToString()


def _extend_tokenizer(content: bytes, pieces: Sequence[str], first: int) -> bytes:
    description = json.loads(content)
    model = description["model"]
    if model.get("type", "Unigram") != "Unigram" or not isinstance(model["vocab"], list):
        raise DragomanError(
            "Only unigram and SentencePiece vocabularies can be extended, and this model's is neither. "
            "Leave out new_pieces, or start from another model."
        )
    known = model["vocab"]
    for token in sorted(description["added_tokens"], key=lambda each: each["id"]):
        if token["id"] == len(known):  # The library would number it anew, after the last piece.
            known.append([token["content"], 0.0])
    known += _entries(known, pieces, first)
    return json.dumps(description).encode()


def _entries(known: Sequence[Sequence], pieces: Sequence[str], first: int) -> list[tuple[str, float]]:
    """Pieces and scores that put `pieces` at the ids from `first`. A filler has the score 0.

    With about the lowest score each, a unigram model takes the fewest pieces and byte pairs merge in order.
    """
    taken, lowest = {piece for piece, _ in known}, min(-1.0, *(score for _, score in known))
    wanted: list[str | None] = [*[None] * (first - len(known)), *pieces]
    return [
        (f"<unused {len(known) + rank}>", 0.0)
        if piece is None or piece in taken
        else (piece, lowest - _SCORE_STEP * rank)
        for rank, piece in enumerate(wanted)
    ]


def _lacking(model: ModelFolder, pairs: Pairs, bytes_too: bool) -> list[Counter[str]]:
    """For each side, how often each character occurs that has no piece."""
    vocabulary, unknown = model.vocabulary, model.config.tokens.unknown

    def on_side(texts: Iterable[str], encode: Callable, piece_of: Callable) -> Counter[str]:
        def lacks(token: int) -> bool:
            return token == unknown or (bytes_too and bool(BYTE_PIECE.fullmatch(piece_of(token))))

        counts = Counter("".join(texts))
        return Counter({each: count for each, count in counts.items() if any(map(lacks, encode(each)))})

    return [
        on_side((source for source, _ in pairs), vocabulary.encode, vocabulary.source_piece),
        on_side((target for _, target in pairs), vocabulary.encode_target, vocabulary.target_piece),
    ]
