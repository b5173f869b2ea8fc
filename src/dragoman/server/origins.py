"""Keeps other sites' pages, open in a browser that can reach the server, from using or reading it.

It goes by headers that a browser sets and a page cannot. Other clients send none of them but `Host`.
"""

import functools
import ipaddress
import re
from collections.abc import Mapping

from dragoman.errors import LOGGER
from dragoman.server.settings import ServerSettings

# Other sites may link to these. They do no work, and a download's address is a secret.
_LINKABLE = re.compile(r"/|/health|/openapi\.json|/download_file/.*")
_PORT = re.compile(r":\d*$")
_USUAL_PORT = re.compile(r":(?:80|443)$")


def browser_refusal(settings: ServerSettings, path: str, headers: Mapping[bytes, bytes]) -> str | None:
    """Why a request must be refused, if it must."""
    host, origin, site = (
        headers.get(name, b"").decode("latin-1").strip().lower()
        for name in (b"host", b"origin", b"sec-fetch-site")
    )
    if settings.api_key is None and not _is_own_name(_PORT.sub("", host), settings):
        _tell_operator("for its host name. To allow a name, add --allow-host NAME, or set an API key")
        return (
            f"This server has no API key, so it does not answer to the name {host!r}. Use its IP address, "
            "or have its operator allow the name. The server's log says how."
        )
    if "*" in settings.cors_origins or origin in settings.cors_origins:
        return None
    if _is_from_another_site(host, origin, site) and (origin or not _LINKABLE.fullmatch(path)):
        _tell_operator("because another site's page sent it. To allow a site, add --cors-origin ORIGIN")
        return (
            f"This server does not answer pages of {origin or 'other sites'}. "
            "Its operator can allow a site. The server's log says how."
        )
    return None


@functools.cache
def _tell_operator(reason: str) -> None:
    """Once for each reason, so that no page can fill the log."""
    LOGGER.warning("A request was refused %s.", reason)


def _is_own_name(name: str, settings: ServerSettings) -> bool:
    """A site can point its own name at this machine (DNS rebinding), but such a name has a dot."""
    if "." not in name or name.removesuffix(".") in (
        "localhost",
        settings.host.lower(),
        *settings.allow_hosts,
    ):
        return True
    try:
        ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))
    except ValueError:
        return False
    return True


def _is_from_another_site(host: str, origin: str, site: str) -> bool:
    # The browser's own verdict holds even where a proxy has changed `Host`, and comes with requests that
    # have no `Origin`, such as an image's. It is sent only over TLS and to the browser's own machine.
    if site == "same-origin":
        return False
    if site not in ("", "none"):  # "none" is an address that a person typed.
        return True
    own = _USUAL_PORT.sub("", host)
    return origin not in ("", f"http://{own}", f"https://{own}")
