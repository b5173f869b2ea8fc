"""Takes over the tokeniser of a Transformers model."""

import dataclasses
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sentencepiece import SentencePieceProcessor

from dragoman.errors import DragomanError
from dragoman.model_store.config import read_json
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.transformers.multilingual import as_nllb, import_m2m
from dragoman.model_store.vocabulary import ImportedVocabulary, import_marian_tables

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def import_vocabulary(checkpoint: Checkpoint, family: str) -> ImportedVocabulary:
    try:
        if family == "m2m_100":
            return _multilingual(checkpoint)
        if family in ("marian", "pegasus") and checkpoint.find("source.spm"):
            return _marian(checkpoint)
        if family == "t5" and checkpoint.find("spiece.model") and not _has_added_words(checkpoint):
            return _sentencepiece(checkpoint.require("spiece.model").read_bytes())
        if path := checkpoint.find("tokenizer.json"):
            return _tokenizers(path.read_bytes())
        if family == "bart" and checkpoint.find("merges.txt"):
            return _tokenizers(_from_merges(checkpoint))
        if checkpoint.find("source.spm"):  # An export of ours, whatever its family.
            return _marian(checkpoint)
    except DragomanError:
        raise
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise DragomanError(
            f"The tokeniser of {checkpoint.name} is damaged ({error}). Copy or download it again."
        ) from error
    raise DragomanError(
        f"{checkpoint.name} has no tokeniser (tokenizer.json, spiece.model or source.spm). "
        "Save it into the same folder with tokenizer.save_pretrained()."
    )


def whisper_tokeniser(checkpoint: Checkpoint) -> bytes:
    """Transformers 4 often saved a tuned model with only the parts of a tokenizer.json."""
    if checkpoint.find("tokenizer.json") or not checkpoint.find("merges.txt"):
        return checkpoint.require("tokenizer.json").read_bytes()
    try:
        tokenizer = _byte_pairs(checkpoint)
    except DragomanError:
        raise
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise ValueError(error) from error
    added = read_json(checkpoint.require("added_tokens.json"))
    tokenizer.add_special_tokens(["<|endoftext|>", *sorted(added, key=added.__getitem__)])
    if any(tokenizer.token_to_id(name) != token for name, token in added.items()):
        raise ValueError("the added tokens do not follow the vocabulary")
    return tokenizer.to_str().encode()


def _multilingual(checkpoint: Checkpoint) -> ImportedVocabulary:
    if checkpoint.find("vocab.json"):
        return import_m2m(checkpoint)
    added = {
        token["content"]: token["id"] for token in checkpoint.json("tokenizer.json").get("added_tokens", ())
    }
    return as_nllb(_tokenizers(checkpoint.require("tokenizer.json").read_bytes()), added)


def _has_added_words(checkpoint: Checkpoint) -> bool:
    """Whether fine-tuning added pieces that only tokenizer.json knows."""
    settings = checkpoint.json("tokenizer_config.json")
    added = list(settings.get("added_tokens_decoder", {}).values())
    if not added and "backend" in settings:  # Transformers 5 lists them in tokenizer.json alone.
        added = checkpoint.json("tokenizer.json").get("added_tokens", [])
    words = [token for token in added if not token.get("special")]
    words += (
        [] if added else [word for word in checkpoint.json("added_tokens.json") if "extra_id" not in word]
    )
    return bool(words and checkpoint.find("tokenizer.json"))


def _sentencepiece(model: bytes) -> ImportedVocabulary:
    pieces = SentencePieceProcessor(model_proto=model)
    size = pieces.get_piece_size()
    text_ids = frozenset(token for token in range(size) if not pieces.is_control(token))
    vocabulary = ImportedVocabulary(
        "sentencepiece", {"vocabulary.spm": model}, pieces.unk_id(), text_ids, size
    )
    return _with_tags(vocabulary, {pieces.id_to_piece(token): token for token in sorted(text_ids)})


def _with_tags(vocabulary: ImportedVocabulary, ids: Mapping[str, int]) -> ImportedVocabulary:
    """MADLAD-400's `<2de>` and its like ask for a language, and are never part of a translation."""
    tags = [piece for piece in ids if re.fullmatch(r"<2\w*>", piece) and ids[piece] in vocabulary.text_ids]
    text_ids = vocabulary.text_ids - {ids[tag] for tag in tags}
    return dataclasses.replace(vocabulary, text_ids=text_ids, language_tags=tags)


def _marian(checkpoint: Checkpoint) -> ImportedVocabulary:
    source = target = read_json(checkpoint.require("vocab.json"))
    if checkpoint.json("tokenizer_config.json").get("separate_vocabs"):
        target = read_json(checkpoint.require("target_vocab.json"))
    source_model, target_model = (
        checkpoint.require(name).read_bytes() for name in ("source.spm", "target.spm")
    )
    return import_marian_tables(source_model, target_model, source, target)


def _tokenizers(description: bytes) -> ImportedVocabulary:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_buffer(description)
    tokenizer.no_padding()
    special = {token for token, added in tokenizer.get_added_tokens_decoder().items() if added.special}
    text_ids = frozenset(tokenizer.get_vocab().values()) - special
    unknown = tokenizer.token_to_id("<unk>")
    if unknown is None:
        raise ValueError("it has no <unk> token")
    prefix = tuple(tokenizer.encode("").ids[:-1])  # What it puts around any text, without the end token.
    files = {"tokenizer.json": description}
    vocabulary = ImportedVocabulary("tokenizers", files, unknown, text_ids, 1 + max(text_ids), prefix)
    return _with_tags(vocabulary, tokenizer.get_vocab())


def _byte_pairs(checkpoint: Checkpoint) -> "Tokenizer":
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    paths = (str(checkpoint.require(name)) for name in ("vocab.json", "merges.txt"))
    tokenizer = Tokenizer(models.BPE.from_file(*paths))
    spaced = bool(checkpoint.json("tokenizer_config.json").get("add_prefix_space"))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=spaced)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _from_merges(checkpoint: Checkpoint) -> bytes:
    """The tokenizer.json of a BART that was saved before that file existed."""
    from tokenizers import processors

    tokenizer = _byte_pairs(checkpoint)
    ids = tokenizer.get_vocab()
    tokenizer.add_special_tokens(
        [name for name in ("<s>", "<pad>", "</s>", "<unk>", "<mask>") if name in ids]
    )
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", ids["</s>"]), ("<s>", ids["<s>"]))
    return tokenizer.to_str().encode()
