"""Made-up secrets in their providers' shapes, assembled at run time so that none is in git."""

import base64
import json
import string
import uuid
import zlib
from collections.abc import Callable
from random import Random

ALNUM = string.ascii_letters + string.digits
URLSAFE = ALNUM + "-_"
HEX = "0123456789abcdef"
WORDS = ("maple", "otter", "violet", "cactus", "harbor", "pepper", "falcon", "quartz", "tundra")


def draw(random: Random, alphabet: str, length: int) -> str:
    return "".join(random.choices(alphabet, k=length))


def _checksummed(random: Random, prefix: str) -> str:
    body = draw(random, ALNUM, 30)
    digits = string.digits + string.ascii_uppercase + string.ascii_lowercase
    check = zlib.crc32(body.encode())
    return prefix + body + "".join(digits[check // 62**place % 62] for place in range(5, -1, -1))


def _jwt(random: Random) -> str:
    claims = {"sub": draw(random, HEX, 12), "iat": random.randrange(10**9, 2 * 10**9)}
    parts = (json.dumps({"alg": "HS256", "typ": "JWT"}).encode(), json.dumps(claims).encode())
    encoded = (base64.urlsafe_b64encode(part) for part in (*parts, random.randbytes(32)))
    return b".".join(part.rstrip(b"=") for part in encoded).decode()


def _pem(random: Random) -> str:
    label = " ".join(("RSA", "PRIVATE", "KEY"))
    body = base64.encodebytes(random.randbytes(600)).decode()
    return f"-----BEGIN {label}-----\n{body}-----END {label}-----"


def _digits(random: Random, length: int) -> str:
    return str(random.randrange(10 ** (length - 1), 10**length))


SHAPES: dict[str, Callable[[Random], str]] = {
    "anthropic": lambda r: "sk-" + "ant-api03-" + draw(r, URLSAFE, 93) + "AA",
    "openai": lambda r: "sk-" + f"proj-{draw(r, URLSAFE, 74)}T3Blb" + f"kFJ{draw(r, URLSAFE, 74)}",
    "openai_old": lambda r: "sk-" + draw(r, ALNUM, 48),
    "github": lambda r: _checksummed(r, "gh" + "p_"),
    "github_oauth": lambda r: _checksummed(r, "gh" + "o_"),
    "github_fine": lambda r: "github" + f"_pat_11{draw(r, ALNUM, 20)}_{draw(r, ALNUM, 59)}",
    "gitlab": lambda r: "gl" + "pat-" + draw(r, ALNUM, 20),
    "slack": lambda r: "xo" + f"xb-{_digits(r, 12)}-{_digits(r, 13)}-{draw(r, ALNUM, 24)}",
    "google": lambda r: "AI" + "zaSy" + draw(r, ALNUM, 33),
    "google_oauth": lambda r: "ya" + "29.a0" + draw(r, URLSAFE, 120) + "x",
    "facebook": lambda r: "EA" + "AG" + draw(r, ALNUM, 150),
    "stripe": lambda r: "sk" + "_live_" + draw(r, ALNUM, 32),
    "sendgrid": lambda r: "SG" + f".{draw(r, ALNUM, 22)}.{draw(r, ALNUM, 43)}",
    "npm": lambda r: _checksummed(r, "np" + "m_"),
    "huggingface": lambda r: "hf" + "_" + draw(r, string.ascii_letters, 34),
    "digitalocean": lambda r: "dop" + "_v1_" + draw(r, HEX, 64),
    "shopify": lambda r: "shp" + "at_" + draw(r, HEX, 32),
    "linear": lambda r: "lin" + "_api_" + draw(r, ALNUM, 40),
    "groq": lambda r: "gs" + "k_" + draw(r, ALNUM, 52),
    "supabase": lambda r: "sb" + f"_secret_{draw(r, ALNUM, 22)}_{draw(r, ALNUM, 8)}",
    "telegram": lambda r: f"{_digits(r, 10)}:AA{draw(r, ALNUM, 33)}",
    "aws_secret": lambda r: base64.b64encode(r.randbytes(30)).decode(),
    "jwt": _jwt,
    "pem": _pem,
    "basic": lambda r: base64.b64encode(f"deploy:{draw(r, ALNUM, 14)}".encode()).decode(),
    "password": lambda r: r.choice(WORDS).title() + r.choice("!#%-") + _digits(r, 3) + "zQ",
    "weak": lambda r: r.choice(WORDS) + _digits(r, 2),
    "phrase": lambda r: "-".join(r.sample(WORDS, 4)),
    "alnum16": lambda r: draw(r, ALNUM, 16),
    "alnum32": lambda r: draw(r, ALNUM, 32),
    "base64": lambda r: base64.b64encode(r.randbytes(32)).decode(),
    "hex32": lambda r: draw(r, HEX, 32),
    "hex40": lambda r: draw(r, HEX, 40),
    "hex64": lambda r: draw(r, HEX, 64),
    "uuid": lambda r: str(uuid.UUID(int=r.getrandbits(128), version=4)),
}


def fake(shape: str, seed: int = 0) -> str:
    return SHAPES[shape](Random(f"{shape}{seed}"))
