"""What Whisper's tokeniser and generation settings say about its special tokens."""

import json
from collections.abc import Mapping
from typing import Any

from dragoman.architecture import Architecture
from dragoman.languages.codes import known_language
from dragoman.model_store.config import Head, LanguageToken, Speech, Tokens

_MISSPELT = {"jw": "jv"}  # Javanese.
_BLANK = "Ġ"


def read_tokens(
    tokeniser: bytes, settings: Mapping[str, Any], architecture: Architecture
) -> tuple[Tokens, Speech]:
    """Ids differ between the English models, the multilingual ones and large-v3, so they go by name."""
    description = json.loads(tokeniser)
    ids = {token["content"]: token["id"] for token in description["added_tokens"]}
    end, start, translate = ids["<|endoftext|>"], ids["<|startoftranscript|>"], ids["<|translate|>"]
    # An English model has the languages' tokens too, but was never given one. Its text has one piece fewer.
    is_multilingual = settings.get("is_multilingual", architecture.vocab_size >= 51_865)
    codes = {
        name[2:-2]: token for name, token in ids.items() if is_multilingual and start < token < translate
    }
    heads = settings.get("alignment_heads") or [
        (layer, head)
        for layer in range(architecture.decoder_layers // 2, architecture.decoder_layers)
        for head in range(architecture.heads)
    ]
    speech = Speech(
        languages=tuple(
            LanguageToken(known_language(_MISSPELT.get(code, code)) or code, token)
            for code, token in codes.items()
        ),
        transcribe=ids["<|transcribe|>"],
        translate=translate,
        previous=ids["<|startofprev|>"],
        no_speech=ids["<|nospeech|>" if "<|nospeech|>" in ids else "<|nocaptions|>"],
        no_timestamps=ids["<|notimestamps|>"],
        blank=description["model"]["vocab"][_BLANK],
        alignment_heads=tuple(Head(*each) for each in dict.fromkeys(map(tuple, heads))),
    )
    # Those from the end token on stay in the softmax that tells the language, and no search writes them.
    banned = sorted({token for token in settings.get("suppress_tokens", ()) if 0 <= token < end})
    return Tokens(pad=end, end=end, start=start, unknown=end, banned=tuple(banned)), speech
