"""Fetches a model's files from the Hugging Face hub, one by one as the importer asks for them."""

import functools
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from dragoman.errors import DragomanError
from dragoman.model_store.folder import CONFIG
from dragoman.model_store.transformers.checkpoint import Checkpoint

_REFUSED = (401, 403, 404)


def hub_checkpoint(name: str) -> Checkpoint:
    """With no network, a copy in huggingface_hub's own cache serves."""
    failure = _probe(name)
    if failure is None:
        return Checkpoint(name, functools.cache(functools.partial(_download, name)))
    cached = huggingface_hub.try_to_load_from_cache(name, CONFIG)
    if isinstance(cached, str):
        copy = Checkpoint(name, Checkpoint.in_folder(Path(cached).parent).find)
        if copy.has_weights():
            return copy
    raise _explain(name, failure) from failure


def _probe(name: str) -> Exception | None:
    """One request with no retries, so that a mistake is reported at once."""
    try:
        url = huggingface_hub.hf_hub_url(name, CONFIG)
        huggingface_hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # Its HTTP library, and so its errors, differ between versions.
        return error
    return None


def _download(name: str, file: str) -> Path | None:
    try:
        return Path(huggingface_hub.hf_hub_download(name, file))
    except Exception as error:
        if _status(error) in _REFUSED:  # The probe was let in, so this is about the one file.
            return None
        if isinstance(error, OSError) and error.filename:
            raise DragomanError(
                f"Cannot save {error.filename}: {error.strerror}. Free some space, or set HF_HOME elsewhere."
            ) from error
        raise DragomanError(
            f"The download of {file} from {name} broke off ({_reason(error)}). Run the command again."
        ) from error


def _status(error: BaseException | None) -> int | None:
    while error is not None:
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return status
        error = error.__cause__
    return None


def _reason(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:120]


def _explain(name: str, error: Exception) -> DragomanError:
    status = _status(error)
    if isinstance(error, errors.GatedRepoError):
        return DragomanError(f"The model {name} is gated. Accept its terms on the hub, and set HF_TOKEN.")
    if status in _REFUSED or isinstance(error, errors.HFValidationError):
        return DragomanError(
            f"Unknown model '{name}': there is no such folder, and the Hugging Face hub does not offer it. "
            "Check the name, choose another with --model, or set HF_TOKEN if it is private."
        )
    offline = isinstance(error, errors.OfflineModeIsEnabled)
    reason = "HF_HUB_OFFLINE is set" if offline else f"HTTP {status}" if status else _reason(error)
    return DragomanError(
        f"'{name}' is neither a folder nor cached, and the Hugging Face hub cannot be reached ({reason}). "
        f"Connect to the network once and run `dragoman info {name}`, or give a model folder."
    )
