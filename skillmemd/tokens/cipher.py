"""The vault key: sealing tokens with AES-256-GCM, and hashes that only its holder can make."""

import base64
import hmac
import os

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from skillmemd.tokens.record import Token

_PREFIX = "skillmem-key-1:"
_KEY_BYTES = 32
_NONCE_BYTES = 12
#: Records are padded to a multiple of this, so that their size does not give a password's length.
_BLOCK = 256
_decode_token = msgspec.json.Decoder(Token).decode


class BrokenSeal(Exception):
    """The record was changed, or sealed with another key."""


class VaultKey:
    def __init__(self, material: bytes) -> None:
        self._material = material
        self._aead = AESGCM(self._derive(b"seal"))
        self._hash_key = self._derive(b"hash")
        #: Names the key without revealing it.
        self.id = self._derive(b"id")[:8].hex()

    @classmethod
    def generate(cls) -> "VaultKey":
        return cls(os.urandom(_KEY_BYTES))

    @classmethod
    def parse(cls, text: str) -> "VaultKey | None":
        """Read what `export` wrote. The id at its end exposes a typing mistake."""
        encoded, _, key_id = text.strip().removeprefix(_PREFIX).partition(":")
        try:
            key = cls(base64.urlsafe_b64decode(encoded))
        except ValueError:
            return None
        return key if key.id == key_id else None

    def export(self) -> str:
        return f"{_PREFIX}{base64.urlsafe_b64encode(self._material).decode()}:{self.id}"

    def seal(self, token: Token) -> bytes:
        record = msgspec.json.encode(token)
        record += b" " * (-len(record) % _BLOCK)
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aead.encrypt(nonce, record, token.id.encode())

    def unseal(self, token_id: str, sealed: bytes) -> Token:
        nonce, record = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return _decode_token(self._aead.decrypt(nonce, record, token_id.encode()))
        except (InvalidTag, ValueError, msgspec.DecodeError):
            raise BrokenSeal from None

    def blind(self, *parts: str) -> str:
        """A hash that a server can index but cannot test guesses against."""
        return hmac.digest(self._hash_key, msgspec.json.encode(parts), "sha256")[:16].hex()

    def _derive(self, purpose: bytes) -> bytes:
        return HKDF(SHA256(), _KEY_BYTES, None, b"skillmem " + purpose).derive(self._material)
