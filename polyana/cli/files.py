"""Writing a file so that, whatever fails, it holds either all of the old text or all of the new."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from polyana.errors import InvalidArgumentError


def replace_file(path: Path, contents: bytes) -> None:
    """Write beside the file, then rename. A symbolic link stays one, and the mode is kept."""
    try:
        if path.exists() and not path.is_file():  # a device or a pipe must not be renamed over
            path.write_bytes(contents)
        else:
            _replace(Path(os.path.realpath(path)), contents)
    except OSError as error:
        kept = "; the file is unchanged" if os.path.isfile(path) else ""
        raise InvalidArgumentError(f"cannot write {path}: {error.strerror}{kept}") from None


def _replace(target: Path, contents: bytes) -> None:
    if target.exists() and not os.access(target, os.W_OK):  # a rename would not mind
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.with_name(f".polyana-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as stream:
            with suppress(FileNotFoundError):
                old = target.stat()
                with suppress(PermissionError):  # only root can give a file away
                    os.chown(draft, -1, old.st_gid)
                    os.chown(draft, old.st_uid, -1)
                shutil.copymode(target, draft)
            stream.write(contents)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
