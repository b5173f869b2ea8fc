"""Translated files, held in memory under unguessable names until they expire."""

import asyncio
import secrets
from dataclasses import dataclass

from starlette.exceptions import HTTPException

MOST_HELD = 256 << 20
_LEAST_COST = 4096  # So that empty files cannot pile up without limit.


@dataclass(frozen=True)
class Download:
    name: str
    content: bytes

    @property
    def cost(self) -> int:
        return max(len(self.content), _LEAST_COST)


class Downloads:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._files: dict[str, Download] = {}
        self.held = 0

    def check_room(self) -> None:
        """Asked before the work is done, so that no finished translation is ever thrown away."""
        if self.held >= MOST_HELD:
            message = "Too many translated files are waiting for download. Try again later."
            raise HTTPException(429, message, {"Retry-After": "60"})

    def add(self, download: Download) -> str:
        """The last part of its address. As at LibreTranslate, the file's name follows the first dot."""
        address = f"{secrets.token_hex(16)}.{download.name}"
        self._files[address] = download
        self.held += download.cost
        asyncio.get_running_loop().call_later(self._seconds, self._expire, address)
        return address

    def get(self, address: str) -> Download:
        if address not in self._files:
            raise HTTPException(404, "There is no such file, or it has expired. Upload it again.")
        return self._files[address]

    def _expire(self, address: str) -> None:
        self.held -= self._files.pop(address).cost
