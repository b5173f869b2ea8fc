"""A row of a review, which is the same in XLIFF and in a workbook."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.workflows.sync.records import digest

# Neither file can hold control characters, so a row shows Unicode's pictures of them.
_CONTROLS = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}
_PICTURES = {picture: code for code, picture in _CONTROLS.items()}
_UNWRITABLE = re.compile("[\ud800-\udfff\ufffe\uffff]")
# The version stands in each ID, since a reviewer's tool may drop anything else. An ID without one has 1.
FORMAT = 1
_VERSION = re.compile(r"\bv(\d{1,3})-r[0-9a-f]")
_ID = re.compile(rf"(?:v{FORMAT}-)?r([0-9a-f]{{12}})-([0-9a-f]{{12}})?-([0-9a-f]{{12}})?")


class RowId(NamedTuple):
    """Digests, so that a row says by itself what it was made from, wherever it is sorted to."""

    passage: str
    source: str
    translation: str

    def __str__(self) -> str:
        return f"v{FORMAT}-r" + "-".join(self)

    @classmethod
    def parse(cls, text: str) -> "RowId | None":
        found = _ID.fullmatch(text.strip())
        return cls(*found.groups("")) if found else None


@dataclass(frozen=True)
class ReviewRow:
    id: str
    language: str
    place: str
    source: str
    translation: str
    reason: str = ""
    earlier: str = ""
    """A person's translation of an earlier source."""
    is_approved: bool = False
    remark: str = ""
    """What a reviewer has typed over the reason or the earlier translation."""

    @property
    def is_of_later_format(self) -> bool:
        found = _VERSION.search(self.id)
        return found is not None and int(found[1]) > FORMAT

    @property
    def is_edited(self) -> bool:
        """Whether it may hold words that the export did not write."""
        id = RowId.parse(self.id)
        if id is None:
            return True
        is_source_edited = source_digest(self.source) not in (id.source, "")
        return is_source_edited or translation_digest(self.translation) not in (id.translation, "")


def shown(text: str) -> str:
    return _UNWRITABLE.sub("\ufffd", text.translate(_CONTROLS))


def typed(text: str, source: str) -> str:
    """What a reviewer means by a text. White space at its ends cannot be seen, so it is the source's."""
    own = {picture: code for picture, code in _PICTURES.items() if chr(picture) not in source}
    words = text.replace("\r\n", "\n").translate(own).strip()
    return source[: len(source) - len(source.lstrip())] + words + source[len(source.rstrip()) :]


def source_digest(text: str) -> str:
    """Translators' tools may wrap a source anew."""
    return digest(" ".join(text.split()))


def translation_digest(text: str) -> str:
    return digest(text.replace("\r\n", "\n").strip())
