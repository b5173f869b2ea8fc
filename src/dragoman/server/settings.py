"""What the operator decides."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.paths import PathLike

KEY_VARIABLE = "DRAGOMAN_API_KEY"
DATA_VARIABLE = "DRAGOMAN_DATA"
LIMITS = {
    "queue": (int, "N", "the most requests waiting or in flight"),
    "max_bytes": (int, "N", "the largest request body, in bytes"),
    "max_file_bytes": (int, "N", "the largest uploaded file, in bytes"),
    "max_audio_bytes": (int, "N", "the largest recording, in bytes"),
    "max_audio_seconds": (float, "SECONDS", "the longest recording"),
    "keep_files": (float, "SECONDS", "how long a translated file can be downloaded"),
    "model_memory": (int, "N", "bytes for loaded models; past that, unused ones are unloaded"),
    "shutdown_timeout": (float, "SECONDS", "how long requests may go on after SIGTERM"),
}
"""The settings that must be positive: each one's type, unit and meaning."""
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/\s*]+")
_HOST_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 5000
    api_key: str | None = field(default=None, repr=False)
    cors_origins: tuple[str, ...] = ()
    queue: int = 256
    max_bytes: int = 1 << 20
    max_file_bytes: int = 20 << 20
    keep_files: float = 1800
    model_memory: int = 2 << 30
    shutdown_timeout: float = 25
    data: Path | None = None
    """The folder for stored glossaries. None is the user's folder for data."""
    allow_hosts: tuple[str, ...] = ()
    max_audio_bytes: int = 500_000_000
    max_audio_seconds: float = 4 * 3600
    speech_model: PathLike | None = None
    """None is the default one, which is fetched when the first recording comes."""
    font: Path | None = None
    """For translated PDFs. None leaves the choice to the system's fonts."""

    def __post_init__(self) -> None:
        if not self.host.strip():  # Sockets would take it for "every address".
            raise DragomanError("The host is empty. Give an address, such as 127.0.0.1 or 0.0.0.0.")
        if not 0 <= self.port <= 65535:
            raise DragomanError(f"The port must be from 0 to 65535, not {self.port}.")
        # An empty key is most often an unset shell variable, and must not open the server.
        if self.api_key is not None and not re.fullmatch(r"[!-~]+", self.api_key):
            raise DragomanError(
                "The API key must be one or more ASCII letters, digits or symbols, with no spaces. "
                f"Check --api-key and {KEY_VARIABLE}."
            )
        for origin in self.cors_origins:
            if not _ORIGIN.fullmatch(origin):
                raise DragomanError(f"{origin!r} is not an origin. Write it as https://example.org, or as *.")
        for name in self.allow_hosts:
            if not _HOST_NAME.fullmatch(name):
                raise DragomanError(
                    f"{name!r} is not a host name. Give --allow-host one name in ASCII, such as "
                    "translate.example.org, with no scheme or port."
                )
        if self.font and not self.font.is_file():
            raise DragomanError(f"There is no font file {self.font}. Give --font a .ttf, .otf or .ttc file.")
        for name in LIMITS:
            if not 0 < getattr(self, name) < 1 << 40:
                raise DragomanError(
                    f"--{name.replace('_', '-')} must be positive, not {getattr(self, name)}."
                )
