"""Learns one SentencePiece vocabulary for both languages (§5.1), and cuts a corpus into its pieces."""

import dataclasses
import io
import itertools
import re
import sys
from array import array
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from sentencepiece import SentencePieceTrainer

from dragoman.corpus.cleaning import CorpusSettings
from dragoman.errors import DragomanError
from dragoman.files.tables import Languages
from dragoman.model_store.config import Tokens
from dragoman.model_store.vocabulary import WORD_START, Vocabulary

IdEncoder = Callable[[str], bytes]
"""Gives the ids of tidy text, as they are stored."""

END, UNKNOWN = 0, 1
SYNTHETIC_TAG = ">>synthetic<<"
# Unigram training keeps a suffix array of its text, so it can afford less in the same memory.
_SAMPLE_CHARACTERS = {"bpe": 60_000_000, "unigram": 15_000_000}
_LONGEST_TEXT = 2000
RESERVED_PIECES = 259  # The bytes, the word start and two special tokens.
_LARGEST_ALPHABET = 256
_WORDS_REMEMBERED = 1_000_000
# Unigram's sums depend on how the text is divided among threads, so their number is fixed.
_THREADS = 2


def special_tokens(vocab_size: int) -> Tokens:
    """Of a vocabulary that was learnt here. `vocab_size` is the model's, whose last id is no piece."""
    pad = vocab_size - 1
    return Tokens(pad=pad, end=END, start=pad, unknown=UNKNOWN, banned=(pad,))


def target_tags(directions: Iterable[Languages]) -> dict[str | None, str]:
    """The prompt that asks for each target language, in OPUS-MT's spelling. A lone target needs none."""
    targets = dict.fromkeys(target for _, target in directions)
    return {target: f">>{target}<<" for target in targets if target and len(targets) > 1}


def sample_characters(settings: CorpusSettings) -> int:
    return settings.vocabulary_sample or _SAMPLE_CHARACTERS[settings.pieces]


def with_room_for_characters(texts: Iterable[str], settings: CorpusSettings) -> CorpusSettings:
    """A script such as Chinese needs a piece for each of thousands of characters.

    Half as many again are kept for longer pieces, or the other language would be spelt letter by letter.
    """
    counts, texts = np.zeros(sys.maxunicode + 1, np.int64), iter(texts)
    while batch := [text[:_LONGEST_TEXT] for text in itertools.islice(texts, 5000)]:
        found = np.bincount(np.frombuffer("".join(batch).encode("utf-32-le", "replace"), "<u4"))
        counts[: len(found)] += found
    covered = np.sort(counts[counts > 0])[::-1].cumsum()
    characters = int(np.count_nonzero(covered < settings.character_coverage * counts.sum())) + 1
    size = RESERVED_PIECES + characters * 3 // 2
    if characters <= _LARGEST_ALPHABET or size <= settings.vocab_size:
        return settings
    return dataclasses.replace(settings, vocab_size=size)


def learn_pieces(texts: Iterable[str], settings: CorpusSettings, tags: Sequence[str] = ()) -> bytes:
    """A SentencePiece model that can spell any text. It has fewer pieces than asked if the text runs out.

    Each of the `tags` is one piece.
    """
    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=(text[:_LONGEST_TEXT] for text in texts),
            model_writer=model,
            model_type=settings.pieces,
            vocab_size=settings.vocab_size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=settings.character_coverage,
            normalization_rule_name="identity",  # The default would turn ™ into TM and m² into m2.
            split_by_unicode_script=not settings.mixed_pieces,
            split_by_number=not settings.mixed_pieces,
            max_sentence_length=4 * _LONGEST_TEXT,
            eos_id=END,
            unk_id=UNKNOWN,
            bos_id=-1,
            num_threads=_THREADS,
            minloglevel=2,
            user_defined_symbols=[WORD_START + tag for tag in tags],
        )
    except (RuntimeError, ValueError) as error:
        needed = re.search(r"required_chars\. \d+ vs (\d+)", str(error))
        if needed or settings.vocab_size < 260:
            raise DragomanError(
                f"A vocabulary of {settings.vocab_size} pieces cannot hold the 256 bytes and this text's "
                f"characters. Set the corpus's vocab_size to {needed[1] if needed else 500} or more."
            ) from error
        raise DragomanError(f"Cannot learn a vocabulary from this text: {error}") from error
    return model.getvalue()


class _WordCache(dict[str, bytes]):
    """Remembers the first words it meets, among which are the frequent ones. An LRU's upkeep costs more."""

    def __init__(self, encode: IdEncoder) -> None:
        self._encode = encode

    def __missing__(self, word: str) -> bytes:
        ids = self._encode(word)
        if len(self) < _WORDS_REMEMBERED:
            self[word] = ids
        return ids


def id_encoders(vocabulary: Vocabulary, id_type: np.dtype, by_word: bool) -> tuple[IdEncoder, IdEncoder]:
    """For the source and the target side.

    `by_word` is for byte pairs learnt here. They never cross a space, so a word need be cut only once.
    """

    def encode_source(text: str) -> bytes:
        return array(id_type.char, vocabulary.encode(text)).tobytes()

    def encode_target(text: str) -> bytes:
        return array(id_type.char, vocabulary.encode_target(text)).tobytes()

    encode_word = _WordCache(encode_source).__getitem__

    def encode_words(text: str) -> bytes:
        return b"".join(map(encode_word, text.split()))

    return (encode_words, encode_words) if by_word else (encode_source, encode_target)
