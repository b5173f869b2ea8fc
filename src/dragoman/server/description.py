"""Describes routes for OpenAPI. FastAPI cannot infer parameters that may come in three ways."""

from typing import Any

from pydantic import BaseModel

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

SECURITY_SCHEMES = {
    "key": {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "`Bearer KEY` or `DeepL-Auth-Key KEY`, if the server has a key. "
        "The parameters `api_key` and `auth_key` do the same.",
    }
}
_REFUSALS = {
    400: "A parameter is missing or wrong, or no model has this language pair.",
    403: "The API key is missing or wrong.",
    408: "The body stalled.",
    413: "The body is over the limit.",
    429: "The queue is full. Retry-After gives the seconds to wait.",
}


class Error(BaseModel):
    error: str


def described(
    parameters: type[BaseModel] | None,
    answer: Any,
    *,
    error: type[BaseModel] = Error,
    bodies: tuple[str, ...] = (JSON, FORM),
) -> dict[str, Any]:
    """Keyword arguments for the decorator of a guarded route. No `bodies` means the query string."""
    extra: dict[str, Any] = {"security": [{"key": []}, {}]}
    schema = parameters.model_json_schema() if parameters else {"properties": {}}
    if parameters and bodies:
        extra["requestBody"] = {"required": True, "content": {body: {"schema": schema} for body in bodies}}
    else:
        fields = schema["properties"].items()
        extra["parameters"] = [{"name": name, "in": "query", "schema": field} for name, field in fields]
    refusals = {status: {"model": error, "description": reason} for status, reason in _REFUSALS.items()}
    return {"response_model": answer, "responses": refusals, "openapi_extra": extra}
