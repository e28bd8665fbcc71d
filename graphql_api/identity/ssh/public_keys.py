"""Reads the one line of an OpenSSH public key, and says what is wrong with anything else."""

import base64
import hashlib
import re
from dataclasses import dataclass
from itertools import pairwise

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

from graphql_api.base.errors import BadInput
from graphql_api.base.names import check_text, shortened

ED25519 = "ssh-ed25519"
LONGEST_TEXT = 16_384

_ALGORITHMS = (
    ED25519,
    "ssh-rsa",
    *(f"ecdsa-sha2-nistp{bits}" for bits in (256, 384, 521)),
    "sk-ssh-ed25519@openssh.com",
    "sk-ecdsa-sha2-nistp256@openssh.com",
)
_FEWEST_RSA_BITS = 2048
# OpenSSH reads no longer one.
_MOST_RSA_BITS = 16_384
_LONGEST_COMMENT = 200
_MAKE_ANOTHER = "make another with 'ssh-keygen -t ed25519'"
# What people send in its place, and what to tell them. No message repeats any of the text.
_MISTAKES = {
    r"-- ?BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|PuTTY-User-Key-File": (
        "is a private key, which must stay with you; send the file that ends in .pub"
    ),
    r"-- BEGIN SSH2 PUBLIC KEY": "is in RFC 4716's format; convert it with 'ssh-keygen -i'",
    r"--BEGIN PUBLIC KEY": "is in PEM format; convert it with 'ssh-keygen -i -m PKCS8'",
    r"--BEGIN RSA PUBLIC KEY": "is in PEM format; convert it with 'ssh-keygen -i -m PEM'",
    r"-cert-v01@openssh\.com\s": "is a certificate; send the key that it was issued for",
    r"ssh-dss\s+AAAA": f"is a DSA key, which is too weak; {_MAKE_ANOTHER}",
}


@dataclass(frozen=True)
class PublicKey:
    algorithm: str
    # The algorithm and the key, which is safe to put in an authorized_keys file.
    line: str
    # As `ssh-keygen -l` shows it.
    fingerprint: str
    comment: str


def parse_public_key(field: str, text: str) -> PublicKey:
    if "A\0A\0A\0A" in text:  # As PowerShell's ">" writes it.
        raise BadInput(field, "is saved as UTF-16; save it as UTF-8")
    text = check_text(field, text, LONGEST_TEXT).removeprefix("\N{BYTE ORDER MARK}")
    try:
        algorithm, encoded, *comment = _words(text)
        blob = _checked_blob(algorithm, encoded)
    except ValueError as error:
        raise BadInput(field, str(error)) from None
    digest = base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")
    return PublicKey(
        algorithm=algorithm,
        line=f"{algorithm} {base64.b64encode(blob).decode()}",
        fingerprint=f"SHA256:{digest}",
        comment=shortened("".join(filter(str.isprintable, " ".join(comment))), _LONGEST_COMMENT),
    )


def _words(text: str) -> list[str]:
    for pattern, problem in _MISTAKES.items():
        if re.search(pattern, text):
            raise ValueError(problem)
    lines = [words for words in map(str.split, text.splitlines()) if words and words[0][0] != "#"]
    if not lines:
        raise ValueError("is empty; send the contents of a file such as ~/.ssh/id_ed25519.pub")
    if len(lines) > 1:
        raise ValueError(f"has {len(lines)} lines; send one key, on one line")
    [words] = lines
    if words[0] not in _ALGORITHMS:
        if set(words).intersection(_ALGORITHMS):
            raise ValueError("has options or other text before the key's type; remove them")
        raise ValueError(f"must start with one of {', '.join(_ALGORITHMS)}, and a space")
    if len(words) == 1:
        raise ValueError("has no key after its type; send the whole line")
    if any(word in _ALGORITHMS and after[:4] == "AAAA" for word, after in pairwise(words[2:])):
        raise ValueError("has a second key after the first; send one at a time")
    return words


def _checked_blob(algorithm: str, encoded: str) -> bytes:
    try:
        blob = base64.b64decode(encoded, validate=True)
        key = serialization.load_ssh_public_key(f"{algorithm} {encoded}".encode())
    except (ValueError, IndexError, NotImplementedError, UnsupportedAlgorithm):
        raise ValueError(f"is not a whole {algorithm} key; copy the line again") from None
    if not isinstance(key, RSAPublicKey):
        return blob
    if not _FEWEST_RSA_BITS <= key.key_size <= _MOST_RSA_BITS:
        raise ValueError(
            f"is an RSA key of {key.key_size} bits, and needs {_FEWEST_RSA_BITS} to "
            f"{_MOST_RSA_BITS}; {_MAKE_ANOTHER}"
        )
    # Its numbers may have leading zeros, which a client leaves out when it offers the key.
    line = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return base64.b64decode(line.split()[1])
