"""The one folder for what Dragoman fetches or derives, and can make again."""

import os
from contextlib import suppress
from pathlib import Path


def cache_folder() -> Path:
    """It need not exist yet. A user with no home, as in many containers, gets one that cannot."""
    if chosen := os.environ.get("DRAGOMAN_CACHE"):
        return Path(chosen).expanduser().absolute()
    if (base := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return base / "dragoman"
    from platformdirs import user_cache_path

    with suppress(RuntimeError):
        if (usual := user_cache_path("dragoman")).is_absolute():
            return usual
    return Path(os.devnull, "dragoman")
