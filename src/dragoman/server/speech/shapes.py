"""A transcript in the shapes that other servers' clients expect."""

import zlib
from collections.abc import Collection
from typing import Any

from dragoman.languages.codes import language_name
from dragoman.server.messages import for_client
from dragoman.speech.transcript import Transcript, Utterance, Word


def openai_json(transcript: Transcript) -> dict[str, Any]:
    usage = {"type": "duration", "seconds": round(transcript.duration, 3)}
    return {"text": transcript.text, "usage": usage, "warnings": warnings_of(transcript)}


def openai_verbose(transcript: Transcript, task: str, granularities: Collection[str]) -> dict[str, Any]:
    language = language_name(transcript.language).lower() if transcript.language else "unknown"
    content = {"task": task, "language": language, "duration": round(transcript.duration, 3)}
    content |= openai_json(transcript)
    if "segment" in granularities:
        content["segments"] = [_segment(*each) for each in enumerate(transcript.segments)]
    if "word" in granularities:
        content["words"] = [_word(word) for segment in transcript.segments for word in segment.words]
    return content


def whisper_json(transcript: Transcript) -> dict[str, Any]:
    """As Whisper's own program writes it."""
    segments = [
        _segment(number, each) | {"words": [_word(w) | {"probability": w.confidence} for w in each.words]}
        for number, each in enumerate(transcript.segments)
    ]
    return {"text": transcript.text, "segments": segments, "language": transcript.language}


def whisper_tsv(transcript: Transcript) -> str:
    """Times are in milliseconds. A space before a text keeps a spreadsheet from taking it for a formula."""
    rows = ["start\tend\ttext\n"]
    for each in transcript.segments:
        text = " " * each.text.startswith(tuple('=+-@"')) + " ".join(each.text.split())
        rows.append(f"{round(1000 * each.start)}\t{round(1000 * each.end)}\t{text}\n")
    return "".join(rows)


def warnings_of(transcript: Transcript) -> list[str]:
    return [for_client(each[0].upper() + each[1:]).text for each in transcript.warnings]


def _segment(number: int, utterance: Utterance) -> dict[str, Any]:
    """`seek` counts the spectrogram's frames. A translation has the scores of its source, and no tokens."""
    text = utterance.text.encode()
    return {
        "id": number,
        "seek": round(100 * utterance.start),
        "start": round(utterance.start, 3),
        "end": round(utterance.end, 3),
        "text": utterance.text,
        "tokens": utterance.tokens,
        "temperature": 0.0,
        "avg_logprob": utterance.log_probability,
        "compression_ratio": len(text) / len(zlib.compress(text)),
        "no_speech_prob": utterance.no_speech,
    }


def _word(word: Word) -> dict[str, Any]:
    return {"word": word.text, "start": round(word.start, 3), "end": round(word.end, 3)}
