"""Files that only their owner may read: the record, and the secret for changing the model."""

import os
import secrets
from pathlib import Path

from platformdirs import user_state_path

from trimtab.files.errors import InputError


def make_private(path: Path) -> None:
    """Creates the file if need be. It is never open to others in between."""
    if not path.exists():
        path.touch(0o600)
    path.chmod(0o600)


def secret_file(record: Path | None) -> Path:
    """Beside the record or, for a service that keeps none, among the user's own files."""
    return record.with_name(f"{record.name}.secret") if record else user_state_path("trimtab") / "secret"


def stored_secret(path: Path) -> str:
    """The one that is there, if nobody else could have read or written it, and else a new one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file() and _is_private(path) and len(secret := path.read_text(errors="replace").strip()) >= 16:
            return secret
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "w") as file:
            file.write(secret := secrets.token_urlsafe(24))
    except OSError as error:
        raise InputError(f"{path}: the secret cannot be stored here: {error.strerror}. Set TRIMTAB_TOKEN.") from None
    return secret


def _is_private(path: Path) -> bool:
    found = path.lstat()
    return os.name != "posix" or (found.st_uid == os.getuid() and not found.st_mode & 0o077)
