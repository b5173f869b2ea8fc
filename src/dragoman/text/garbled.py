"""Garbled text (mojibake): UTF-8 that some program took for Windows-1252 or Latin-1, as in `fÃ¼r`.

Real words can look the same where a capital meets punctuation (`IRMÃ…`, `„PÅ“`), and those always pass.
"""

import re
from collections.abc import Iterable, Iterator

from dragoman.errors import DragomanError

# What the bytes 0x80 to 0xBF, which continue a character in UTF-8, are in those two encodings.
_NEXT = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
_AFTER_WORD = "[\xa0\xad’‘“”«»‹›…–—™®·•†‡°¹²³´]"
_GARBLED = rf"""(?x)
      (?: [Â-ß]{_NEXT} | [à-ï]{_NEXT}{{2}} ){{3}}  # Three characters of any script.
    | â[€‚„\x80\x82\x84]{_NEXT}                    # Punctuation, or a symbol such as the euro.
    | ð[Ÿ\x9f]{_NEXT}{{2}}                         # An emoji.
    | [ÂÃÅ](?!{_AFTER_WORD}){_NEXT}                # A Latin letter, where no real word ends so,
    | (?<=[a-z]) [Â-Å]{_NEXT}                      # or in the middle of a word,
    | \b[ÂÃ]{_NEXT}(?=[a-z]) | \bÃ\xa0(?=[ ])      # or at its start.
"""
# How every match of `_GARBLED` begins, in UTF-8. Real text seldom has it, and it is far faster to look for.
_SUSPECT = re.compile(rb"\xc3[\x82-\xb0][\xc2\xc5\xc6\xcb\xe2]")


def find_garbled(text: str) -> str | None:
    """The first garbled characters, with a few of their neighbours to find them by."""
    if text.isascii():
        return None
    data, position = text.encode(errors="surrogatepass"), 0
    while suspect := _SUSPECT.search(data, position):
        start, position = suspect.span()
        before = data[max(start - 12, 0) : start].decode(errors="ignore")
        excerpt = before + data[start : start + 30].decode(errors="ignore")
        if re.compile(_GARBLED).match(excerpt, len(before)):  # Compiled here, since that takes 2 ms.
            return excerpt
    return None


def refuse_garbled(text: str, place: str, option: str = "--encoding") -> None:
    """For a file whose encoding the user has not named. Naming it with `option` vouches for its text."""
    if excerpt := find_garbled(text):
        raise DragomanError(
            f"{place} has garbled text, {excerpt!r}, as when UTF-8 is read in another encoding. "
            f"Fix it, or name the file's encoding ({option} utf-8) to take the text as it is."
        )


def refusing_garbled(texts: Iterable[str], place: str) -> Iterator[str]:
    """The same texts. `place` lacks only their number, as in "notes.txt, line"."""
    for number, text in enumerate(texts, 1):
        if find_garbled(text):
            refuse_garbled(text, f"{place} {number}")
        yield text
