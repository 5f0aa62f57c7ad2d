"""The output of a command. Whatever fails, a file holds all of its old text or all of the new."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from polyana.errors import InvalidArgumentError


def check_output(path: Path | None, force: bool) -> None:
    """Refuse an `--output` before any time is spent on its contents."""
    if path and not force and os.path.lexists(path):
        raise InvalidArgumentError(f"{path} exists; give --force to overwrite it")
    if path and not path.parent.is_dir():
        raise InvalidArgumentError(f"cannot write {path}: there is no folder {path.parent}")


def write_output(path: Path | None, contents: bytes) -> None:
    """To the file, or with None to standard output."""
    if path:
        replace_file(path, contents)
        return
    try:
        sys.stdout.buffer.write(contents)
    except OSError as error:
        raise InvalidArgumentError(f"cannot write the output: {error.strerror}") from None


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
    if target.exists() and not os.access(target, os.W_OK):  # a rename would not check this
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
