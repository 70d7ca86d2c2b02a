"""The API and admin keys. There is no way to run without them."""

import hashlib
import hmac
import json
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal

from crossrec.errors import InvalidInputError
from crossrec.settings import Settings

Role = Literal["api", "admin"]
KEY_FILE = "keys.json"


@dataclass(frozen=True)
class Keys:
    api: list[str] = field(repr=False)
    admin: list[str] = field(repr=False)

    def role_of(self, key: bytes) -> Role | None:
        """Compares digests, and all of them, so that the time taken tells nothing about any key."""
        given, found = hashlib.sha256(key).digest(), None
        for digest, role in self._digests:
            if hmac.compare_digest(given, digest):
                found = role
        return found

    @cached_property
    def _digests(self) -> list[tuple[bytes, Role]]:
        roles: dict[Role, list[str]] = {"api": self.api, "admin": self.admin}
        return [(hashlib.sha256(key.encode()).digest(), role) for role, keys in roles.items() for key in keys]


def resolve_keys(settings: Settings) -> Keys:
    """The configured keys. With the embedded database, missing ones are generated once and kept in the home folder."""
    given = {"api_key": settings.api_key, "admin_key": settings.admin_key}
    found = {name: [key.get_secret_value() for key in keys] for name, keys in given.items() if keys}
    if missing := [name for name in given if name not in found]:
        if not settings.resolved_database_url().startswith("sqlite"):
            names = " and ".join(f"CROSSREC_{name.upper()}" for name in missing)
            raise InvalidInputError(f"with Postgres, {names} must be set; `openssl rand -hex 24` makes a good key")
        generated = _generated_keys(settings.private_home() / KEY_FILE)
        found |= {name: [generated[name]] for name in missing}
    if set(found["api_key"]) & set(found["admin_key"]):
        raise InvalidInputError("an API key is an admin key too, which would open the admin routes to every client")
    return Keys(found["api_key"], found["admin_key"])


def _generated_keys(path: Path) -> dict[str, str]:
    if not path.exists():
        # A temporary file has mode 0600, and linking it fails if another process was first.
        with NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
            json.dump({"api_key": secrets.token_hex(24), "admin_key": secrets.token_hex(24)}, file, indent=2)
            file.flush()
            os.fsync(file.fileno())
            path.hardlink_to(file.name)
    with suppress(ValueError, KeyError, TypeError):
        keys: dict[str, str] = json.loads(path.read_bytes())
        if keys["api_key"].strip() and keys["admin_key"].strip():
            return keys
    raise InvalidInputError(f"{path} is damaged; delete it to have new keys generated")
