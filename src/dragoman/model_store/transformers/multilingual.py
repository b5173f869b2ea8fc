"""The tokenisers of NLLB and M2M-100, which have a token for each language."""

import dataclasses
import re
from collections.abc import Mapping

from dragoman.languages.codes import language_tag
from dragoman.model_store.config import read_json
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.vocabulary import ImportedVocabulary, import_marian_tables

# M2M-100's files need not list these. Their ids follow those of vocab.json, in this order.
_M2M_LANGUAGES = {
    "m2m100": """
        af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi
        hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns
        oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh
        zu
    """,
    "wmt21": "en ha is ja cs ru zh de",
}
_NOT_STANDARD = {"ns": "nso", "kor_Hang": "ko"}


def import_m2m(checkpoint: Checkpoint) -> ImportedVocabulary:
    pieces = read_json(checkpoint.require("vocab.json"))
    codes = _M2M_LANGUAGES[checkpoint.json("tokenizer_config.json").get("language_codes", "m2m100")].split()
    tokens = {code: len(pieces) + index for index, code in enumerate(codes)}
    ids = pieces | {f"__{code}__": token for code, token in tokens.items()}
    model = checkpoint.require("sentencepiece.bpe.model").read_bytes()
    return dataclasses.replace(
        import_marian_tables(model, model, ids, ids),
        text_ids=frozenset(token for piece, token in pieces.items() if piece != "<s>"),
        language_ids=_by_tag(tokens),
        licence="MIT",
    )


def as_nllb(vocabulary: ImportedVocabulary, added: Mapping[str, int]) -> ImportedVocabulary:
    """Its tokenizer.json puts the language that it was saved with around every text, which `Framing` does."""
    tokens = {code: token for code, token in added.items() if re.fullmatch("[a-z]{3}_[A-Z][a-z]{3}", code)}
    if len(tokens) < 2:
        raise ValueError("it has no language tokens such as eng_Latn")
    return dataclasses.replace(
        vocabulary, source_prefix=(), language_ids=_by_tag(tokens), licence="CC-BY-NC-4.0"
    )


def tag_of(code: str) -> str:
    """The standard tag for one of these models' own codes."""
    return language_tag(_NOT_STANDARD.get(code, code))


def _by_tag(tokens: Mapping[str, int]) -> dict[str, int]:
    return {tag_of(code): token for code, token in tokens.items()}
