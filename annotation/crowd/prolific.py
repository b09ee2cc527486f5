"""Prolific's signed links, which carry a JSON Web Token.

The checks are those of https://docs.prolific.com/api-reference/well-known-endpoints/get-study-jwks.
"""

from functools import cache
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.translation import gettext

from annotation.crowd.options import PROLIFIC_ID, Crowd
from projects import web_slots
from projects.accounts.invitations import NotInvited
from projects.middleware import ServiceDown

TOKEN = "prolific_token"
MAX_TOKEN = 8000
KEYS_SECONDS = 3600


def _try_again(cause: str) -> str:
    return cause + " " + gettext("Open the study again from Prolific.")


@cache
def _keys(address: str) -> Any:
    import jwt

    return jwt.PyJWKClient(address, lifespan=KEYS_SECONDS, timeout=5)


def signed_parameters(crowd: Crowd, token: str, host: str) -> dict[str, str]:
    """The link's parameters, as Prolific signed them for this host and one of the crowd's studies."""
    import jwt

    if not token or len(token) > MAX_TOKEN:
        raise NotInvited(_try_again(gettext("This link has no signature from Prolific.")))
    try:
        with web_slots.aside():
            key = _keys(settings.PROLIFIC_KEYS_URL).get_signing_key_from_jwt(token)
        options: Any = {"require": ["exp", "aud", "prolific"], "verify_aud": False}
        claims = jwt.decode(token, key, algorithms=["RS256"], options=options, leeway=30)
    except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, OSError, ValueError):
        raise ServiceDown(
            _try_again(gettext("Prolific’s keys could not be read, so your link was not checked."))
        ) from None
    except jwt.ExpiredSignatureError:
        raise NotInvited(_try_again(gettext("This link has expired."))) from None
    except jwt.PyJWTError:
        raise NotInvited(_try_again(gettext("This link’s signature is not Prolific’s."))) from None
    audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
    signed = claims["prolific"] if isinstance(claims["prolific"], dict) else {}
    if _domain(host) not in map(_domain, audiences) or signed.get("STUDY_ID") not in crowd.signed_for:
        raise NotInvited(_try_again(gettext("This link was signed for another study.")))
    return {name: str(signed[name]) for name in (PROLIFIC_ID, *crowd.kept_parameters) if name in signed}


def _domain(address: object) -> str | None:
    try:
        return urlsplit(str(address) if "//" in str(address) else f"//{address}").hostname
    except ValueError:
        return None
