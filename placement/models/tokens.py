"""What the service and its clients accept as a bearer token."""

import re

from placement.models.errors import InputError


def clean_token(text: str, source: str) -> str:
    """Without the line end that a file leaves on it. An error never quotes it."""
    if not re.fullmatch(r"[!-~]+", token := text.strip()):
        remedy = "Use one word of visible ASCII, such as `openssl rand -hex 32` prints"
        raise InputError(source, "the token is empty, or has a character that a header cannot carry", remedy)
    return token
