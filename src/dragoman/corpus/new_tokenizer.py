"""`dragoman.learn_tokenizer`: the vocabulary that training would learn, for a training loop of one's own."""

from collections.abc import Iterable
from pathlib import Path

from dragoman.architecture import Architecture
from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.pieces import learn_pieces, special_tokens, with_room_for_characters
from dragoman.errors import DragomanError
from dragoman.languages.codes import language_tag
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.tokenizer import Tokenizer
from dragoman.model_store.vocabulary import SentencePieceVocabulary, tidy


def learn_tokenizer(
    texts: Iterable[str], vocab_size: int = 8000, *, source: str | None = None, target: str | None = None
) -> Tokenizer:
    """Byte-pair pieces for the lines of both languages, as training sizes them, and an id for padding."""
    if isinstance(texts, str):
        raise DragomanError("learn_tokenizer() takes the lines of a text, not one string or a file's name.")
    direction = Direction(language_tag(source) if source else None, language_tag(target) if target else None)
    lines = [tidy(text) for text in texts]
    pieces = learn_pieces(lines, with_room_for_characters(lines, CorpusSettings(vocab_size=vocab_size)))
    size = SentencePieceVocabulary(pieces).size + 1
    config = ModelConfig(Architecture(vocab_size=size), special_tokens(size), directions=(direction,))
    return Tokenizer(Path("a new vocabulary"), config, {SentencePieceVocabulary.FILES[0]: pieces})
