"""The one folder for what Dragoman fetches or derives, and can make again."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def cache_folder() -> Path:
    """It need not exist yet."""
    if chosen := os.environ.get("DRAGOMAN_CACHE"):
        return Path(chosen).expanduser().absolute()
    if (base := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return base / "dragoman"
    from platformdirs import user_cache_path

    return user_folder(user_cache_path)


def records_folder() -> Path:
    """For the records of finished outputs: the cache, unless that is a read-only store of models."""
    cache = cache_folder()
    if os.access(next(filter(os.path.exists, (cache, *cache.parents))), os.W_OK):
        return cache
    from platformdirs import user_state_path

    return user_folder(user_state_path)


def user_folder(find: Callable[[str], Path]) -> Path:
    """By a function of platformdirs. A user with no home, as in a container, gets one that cannot exist."""
    with suppress(RuntimeError):
        if (usual := find("dragoman")).is_absolute():
            return usual
    return Path(os.devnull, "dragoman")
