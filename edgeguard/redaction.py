"""Keeping passwords out of every output."""

import re
from collections.abc import Iterable

HIDDEN = "***"
# Paths turn :// into :/, and people leave the scheme out.
_ADDRESS = re.compile(r"[A-Za-z][\w+]+:/+\S+|\S+:\S*@\S*")


def redact(address: str) -> str:
    """`address` without its user, password and parameters, however oddly those are spelled."""
    scheme = re.match(r"([A-Za-z][\w+]*:/+)?", address)[0]  # type: ignore[index]
    rest = address[len(scheme) :]
    host = rest.rfind("@") + 1  # a password may hold any character, @ and / too
    parameters = re.search(r"[?#=;]", rest)
    if parameters and parameters.start() < host:  # that @ may be inside a parameter's secret
        return scheme + HIDDEN
    if parameters:
        return scheme + rest[host : parameters.end()] + HIDDEN
    return scheme + rest[host:]


def scrub(text: str, typed: Iterable[str] = ()) -> str:
    """`text` with each address redacted. `typed` are the user's words, which may hold spaces."""
    for word in typed:
        if address := _ADDRESS.search(word):
            whole = word[address.start() :]
            for spelling in (whole, whole.replace("//", "/")):
                text = text.replace(spelling, redact(whole))
    return _ADDRESS.sub(lambda match: redact(match[0]), text)
