"""What is taken as an SSH public key, and what its sender is told otherwise."""

import base64
import random

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from graphql_api.base.errors import BadInput
from graphql_api.identity.ssh.public_keys import parse_public_key
from graphql_api.identity.ssh.server_keys import new_key_pair

# Both were printed by ssh-keygen.
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJE7VdZYWH7SPvn6wujJf9R1aseQ/P1wPieulwmskb6s"
FINGERPRINT = "SHA256:SLyE6nrGUYLHqFPO09EbIDa4MDtoaUGfou7vcl0eAIo"
ENCODED = KEY.split()[1]
PRIVATE = new_key_pair().private


def written(key):
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def rsa_key(bits):
    return rsa.RSAPublicNumbers(65537, 2 ** (bits - 1) + 1).public_key()


def packed(algorithm, *fields):
    blob = b"".join(len(each).to_bytes(4) + each for each in (algorithm.encode(), *fields))
    return f"{algorithm} {base64.b64encode(blob).decode()}"


@pytest.mark.parametrize(
    ("text", "comment"),
    [
        (KEY, ""),
        (f"{KEY} alice@my laptop\n", "alice@my laptop"),
        (f"\ufeff{KEY} zoë\r\n\r\n", "zoë"),
        (f"# My key\n  ssh-ed25519\t{ENCODED}\xa0 work ", "work"),
        (f"{KEY} \x1b[2Jnot my PRIVATE KEY", "[2Jnot my PRIVATE KEY"),
    ],
)
def test_one_key_however_it_was_saved(text, comment):
    key = parse_public_key("key", text)
    assert (key.line, key.fingerprint, key.comment) == (KEY, FINGERPRINT, comment)


def test_every_type_that_openssh_makes():
    curves = (ec.SECP256R1(), ec.SECP384R1(), ec.SECP521R1())
    keys = [ec.generate_private_key(curve).public_key() for curve in curves]
    point = keys[0].public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    for line in (
        *map(written, (*keys, rsa_key(2048), rsa_key(16384))),
        packed("sk-ssh-ed25519@openssh.com", bytes(32), b"ssh:"),
        packed("sk-ecdsa-sha2-nistp256@openssh.com", b"nistp256", point, b"ssh:work"),
    ):
        assert parse_public_key("key", line).line == line


def test_padded_numbers_are_the_same_key():
    padded = packed("ssh-rsa", (65537).to_bytes(5), (2**2047 + 1).to_bytes(260))
    assert parse_public_key("key", padded) == parse_public_key("key", written(rsa_key(2048)))


REFUSED = {
    "nothing": (" \n", "is empty"),
    "a private key": (PRIVATE, "is a private key"),
    "both halves": (f"{KEY}\n{PRIVATE}", "is a private key"),
    "a private key on one line": (PRIVATE.replace("\n", " "), "is a private key"),
    "both halves on one line": (f"{KEY} {' '.join(PRIVATE.split())}", "is a private key"),
    "PuTTY's private key": ("PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none", "is a private"),
    "PuTTY's public key": (f"---- BEGIN SSH2 PUBLIC KEY ----\n{ENCODED}", "'ssh-keygen -i'"),
    "PEM": (f"-----BEGIN PUBLIC KEY-----\n{ENCODED}", "-m PKCS8"),
    "a forced command": (f'command="echo a b",no-pty {KEY}', "has options"),
    "an authority": (f"cert-authority {KEY}", "has options"),
    "a certificate": (f"ssh-ed25519-cert-v01@openssh.com {ENCODED}", "is a certificate"),
    "two keys": (f"{KEY}\n{KEY}", "has 2 lines"),
    "two keys on one line": (f"{KEY} alice {KEY}", "has a second key"),
    "a wrapped line": (f"{KEY[:40]}\n{KEY[40:]}", "has 2 lines"),
    "a file's name": ("~/.ssh/id_rsa.pub", "must start with one of ssh-ed25519, ssh-rsa"),
    "a fingerprint": (FINGERPRINT, "must start with"),
    "only a type": ("ssh-rsa", "has no key after its type"),
    "cut short": (KEY[:-4], "is not a whole ssh-ed25519 key"),
    "too long": (KEY + "AAAA", "is not a whole ssh-ed25519 key"),
    "another type's key": (f"ssh-rsa {ENCODED}", "is not a whole ssh-rsa key"),
    "no base64": (f'{KEY[:30]}"{KEY[30:]}', "is not a whole"),
    "off the curve": (packed("ecdsa-sha2-nistp256", b"nistp256", b"\4" * 65), "is not a whole"),
    "no point": (packed("ecdsa-sha2-nistp256", b"nistp256", b""), "is not a whole"),
    "DSA": (f"ssh-dss {ENCODED}", "too weak"),
    "a short RSA key": (written(rsa_key(2047)), "RSA key of 2047 bits, and needs 2048"),
    "a huge RSA key": (written(rsa_key(16385)), "RSA key of 16385 bits"),
    "PowerShell's output": (KEY.encode("utf-16").decode(errors="replace"), "is saved as UTF-16"),
    "a NUL": (f"{KEY} a\0", "has a NUL"),
    "a book": ("a" * 20_000, "use at most 16384"),
}


@pytest.mark.parametrize(("text", "words"), REFUSED.values(), ids=REFUSED)
def test_what_is_refused(text, words):
    with pytest.raises(BadInput, match=rf"^key: .*{words}") as caught:
        parse_public_key("key", text)
    assert "AAAA" not in str(caught.value)


def test_a_damaged_key_is_refused_or_stays_one_harmless_line():
    chance, taken = random.Random(1), 0
    lines = (KEY, written(rsa_key(2048)), packed("sk-ssh-ed25519@openssh.com", bytes(32), b"ssh:"))
    for _ in range(2000):
        text = chance.choice(lines)
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice('AB/= \n",é') + text[at + chance.randrange(3) :]
        try:
            key = parse_public_key("key", text)
        except BadInput:
            continue
        taken += 1
        assert parse_public_key("key", key.line).fingerprint == key.fingerprint
        assert key.line.isascii()
        assert len(key.line.split()) == 2
    assert 0 < taken < 2000
