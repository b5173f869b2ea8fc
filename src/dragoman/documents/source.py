"""What every reader is given."""

from dataclasses import dataclass

from dragoman.documents.formats import MOST_UNPACKED
from dragoman.files.encodings import decode
from dragoman.files.lines import Layout, laid_out


@dataclass(frozen=True)
class Source:
    """A file's bytes, its name for messages, and the encoding if the user chose one."""

    data: bytes
    name: str
    encoding: str | None = None
    most_unpacked: int = MOST_UNPACKED

    def text(self, declared: str | None = None) -> tuple[str, Layout]:
        """The text with LF for its line ends. `declared` is the encoding that the file itself names."""
        return laid_out(decode(self.data, self.name, self.encoding, declared))
