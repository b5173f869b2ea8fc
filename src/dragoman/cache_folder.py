"""The one folder for what Dragoman fetches or derives, and can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """It need not exist yet."""
    if chosen := os.environ.get("DRAGOMAN_CACHE"):
        return Path(chosen).expanduser().absolute()
    if (base := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return base / "dragoman"
    from platformdirs import user_cache_path

    return user_cache_path("dragoman")
