"""Writes new subtitle files, and keeps what is said from being taken for markup in any."""

import html
import re
from collections.abc import Callable, Sequence

from dragoman.documents.subtitles.layout import Subtitle

ASS_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_ASS_HEAD = f"""[Script Info]
ScriptType: v4.00+
PlayResX: 1920
PlayResY: 1080
ScaledBorderAndShadow: yes

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, Bold, Italic, \
Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, Alignment, MarginL, \
MarginR, MarginV, Encoding
Style: Default,Arial,64,&H00FFFFFF,&H000000FF,&H00000000,&H80000000,0,0,0,0,100,100,0,0,1,3,1,2,60,60,54,1

[Events]
Format: {ASS_FIELDS}
"""
_SRT_MARKUP = re.compile(r"<(?=/?[a-zA-Z])|<$|\{(?=\\|[a-zA-Z]:|$)|\\(?=[Nnh]|$)|(?<=-)>|(?<=- )>|^ ?>")
_LOOSE_MARKUP = re.compile(r"<(?=[ /]*+[a-zA-Z])|(?<=\d):(?=\d\d?:\d\d?[,.]\d.*\d:\d\d?:\d)")
_ASS_MARKUP = re.compile(r"[{}]|\\(?=[Nnh]|$)")


def escape_srt(text: str) -> str:
    """SubRip has no escapes, so what would start markup or a timing becomes its full-width twin."""
    return _SRT_MARKUP.sub(_full_width, text)


def escape_ass(text: str) -> str:
    """The same, since players disagree on the escapes of ASS."""
    return _ASS_MARKUP.sub(_full_width, text)


def escape_vtt(text: str) -> str:
    return html.escape(text, quote=False)


def _full_width(found: re.Match[str]) -> str:
    return found[0][:-1] + chr(ord(found[0][-1]) + 0xFEE0)


def write_srt(cues: Sequence[Subtitle]) -> str:
    def escape(line: str) -> str:
        """Some players hide whatever is in brackets, and take any line with two times for a timing."""
        return _LOOSE_MARKUP.sub(_full_width, escape_ass(escape_srt(line)))

    return "".join(f"{number}\n{_timed(cue, ',', escape)}" for number, cue in enumerate(cues, 1))


def write_vtt(cues: Sequence[Subtitle]) -> str:
    return "WEBVTT\n\n" + "".join(_timed(cue, ".", escape_vtt) for cue in cues)


def write_ass(cues: Sequence[Subtitle]) -> str:
    def event(cue: Subtitle) -> str:
        start, end = (_clock(time, ".").removeprefix("0")[:-1] for time in (cue.start, cue.end))
        return f"Dialogue: 0,{start},{end},Default,,0,0,0,," + "\\N".join(map(escape_ass, cue.lines)) + "\n"

    return _ASS_HEAD + "".join(map(event, cues))


def _timed(cue: Subtitle, point: str, escape: Callable[[str], str]) -> str:
    lines = "\n".join(map(escape, cue.lines))
    return f"{_clock(cue.start, point)} --> {_clock(cue.end, point)}\n{lines}\n\n"


def _clock(seconds: float, point: str) -> str:
    whole, thousandths = divmod(round(1000 * seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{thousandths:03}"
