"""Fetches a model's files from the Hugging Face hub, one by one as the importer asks for them."""

import functools
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from dragoman.model_store.folder import CONFIG
from dragoman.model_store.sources import FetchError, announce
from dragoman.model_store.transformers.checkpoint import Checkpoint

_REFUSED = (401, 403)
_ABSENT = 404


def hub_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """`revision` is a branch, tag or commit. Offline, a copy in huggingface_hub's own cache serves."""
    model = _HubModel(name, revision)
    try:
        model.metadata(CONFIG)
    except Exception as error:  # Its HTTP library, and so its errors, differ between versions.
        cached = huggingface_hub.try_to_load_from_cache(name, CONFIG, revision=revision)
        if isinstance(cached, str):
            copy = Checkpoint(model.label, Checkpoint.in_folder(Path(cached).parent).find)
            if copy.has_weights():
                return copy
        raise _explain(model.label, error) from error
    return Checkpoint(model.label, functools.cache(model.download), model.explain_absence)


def is_commit(name: str, digits: str) -> bool:
    """Whether the model has a commit that begins so. A mirror may answer for any revision, with another."""
    try:
        return (_HubModel(name, digits).metadata(CONFIG).commit_hash or "").startswith(digits)
    except Exception:  # Its HTTP library, and so its errors, differ between versions.
        return False


class _HubModel:
    def __init__(self, name: str, revision: str | None) -> None:
        self._name, self._revision = name, revision
        self.label = f"{name}@{revision}" if revision else name
        self._announced = False
        self._refusals: dict[str, Exception] = {}

    def metadata(self, file: str) -> huggingface_hub.HfFileMetadata:
        """One request with no retries, so that a mistake is reported at once."""
        url = huggingface_hub.hf_hub_url(self._name, file, revision=self._revision)
        return huggingface_hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)

    def download(self, file: str) -> Path | None:
        try:
            if file.endswith((".safetensors", ".bin")) and not self._announced:
                is_shard = "-of-" in file  # Its size would not be the model's.
                announce(self.label, None if is_shard else self.metadata(file).size)
                self._announced = True
            return Path(huggingface_hub.hf_hub_download(self._name, file, revision=self._revision))
        except Exception as error:
            if _status(error) in _REFUSED:  # Some mirrors say this of a file that does not exist.
                self._refusals[file] = error
            elif _status(error) != _ABSENT:
                raise self._broke_off(file, error) from error
        return None

    def explain_absence(self, files: tuple[str, ...]) -> FetchError | None:
        """A file that the importer cannot do without may exist, and have been refused."""
        for file in files:
            if file in self._refusals:
                return _refusal(self.label, self._refusals[file], file)
        return None

    def _broke_off(self, file: str, error: Exception) -> FetchError:
        if isinstance(error, OSError) and error.filename:
            return FetchError(
                f"Cannot save {error.filename}: {error.strerror}. Free some space, or set HF_HOME elsewhere.",
                f"it could not be saved ({error.strerror})",
            )
        return FetchError(
            f"The download of {file} from {self.label} broke off ({_reason(error)}). Run the command again.",
            "its download broke off",
        )


def _status(error: BaseException | None) -> int | None:
    while error is not None:
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return status
        error = error.__cause__
    return None


def _reason(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:120]


def _explain(name: str, error: Exception) -> FetchError:
    status = _status(error)
    if isinstance(error, errors.GatedRepoError):
        return FetchError(
            f"The model {name} is gated. Accept its terms on the hub, and set HF_TOKEN.", "it is gated"
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return FetchError(
            f"Unknown revision in '{name}': the model has no such branch, tag or commit. Check the name.",
            "the Hugging Face hub has no such revision",
        )
    if _says_absent(error):
        return FetchError(
            f"Unknown model '{name}': there is no such folder, and the Hugging Face hub does not offer it. "
            "Check the name, choose another with --model, or set HF_TOKEN if it is private.",
            "the Hugging Face hub does not offer it",
        )
    if status in _REFUSED:
        return _refusal(name, error, CONFIG)
    offline = isinstance(error, errors.OfflineModeIsEnabled)
    cause = "HF_HUB_OFFLINE is set" if offline else f"HTTP {status}" if status else _reason(error)
    reason = f"the Hugging Face hub cannot be reached ({cause})"
    return FetchError(
        f"'{name}' is neither a folder nor cached, and {reason}. "
        f"Connect to the network once and run `dragoman info {name}`, or give a model folder.",
        reason,
    )


def _says_absent(error: Exception) -> bool:
    """To hide its private models, the hub answers 401 for one that does not exist, but adds the cause."""
    headers = getattr(getattr(error, "response", None), "headers", {})
    return (
        _status(error) == _ABSENT
        or isinstance(error, errors.HFValidationError)
        or headers.get("X-Error-Code") == "RepoNotFound"
        or (
            headers.get("X-Error-Message") == "Invalid username or password."
            and not huggingface_hub.get_token()
        )
    )


def _refusal(name: str, error: Exception, file: str) -> FetchError:
    status = _status(error)
    if status == 403:
        cause = "A proxy or mirror may not allow it, or the token may lack the right to read it."
    elif huggingface_hub.get_token():
        cause = "The token was not accepted: renew or remove HF_TOKEN, or the one that `hf auth login` saved."
    else:
        cause = "It is private or does not exist, or a proxy wants a login. Check the name, or set HF_TOKEN."
    return FetchError(
        f"The Hugging Face hub refused {file} of '{name}' (HTTP {status}). {cause}",
        f"the Hugging Face hub refused it (HTTP {status})",
    )
