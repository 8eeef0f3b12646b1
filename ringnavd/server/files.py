"""Lists and deletes logs and recordings. A name is only ever matched against a listing, never joined on."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

DELETED_PREFIX = ".deleted-"


def entries(folder: Path) -> dict[str, Path]:
    """What may be served from this folder, by name, last first. Links are left out: they could lead anywhere."""
    found = sorted((Path(entry.path) for entry in children(folder)), reverse=True)
    return {path.name: path for path in found if not path.name.startswith(".") and path.name.isprintable()}


def size_bytes(path: Path) -> int:
    with suppress(FileNotFoundError):
        if not path.is_dir():
            return path.stat().st_size
        return sum(
            _settled_size_bytes(entry.path, entry.stat().st_mtime_ns) if entry.is_dir() else entry.stat().st_size
            for entry in children(path)
        )
    return 0


@lru_cache(maxsize=1024)
def _settled_size_bytes(folder: str, _changed_ns: int) -> int:
    """A recording's folder of frames has tens of thousands of files, which a Pi takes seconds to add up."""
    return size_bytes(Path(folder))


def written_unix_s(path: Path) -> float:
    """When it was last added to, by this machine's clock."""
    return max((entry.stat().st_mtime for entry in children(path) if entry.is_file()), default=path.stat().st_mtime)


def delete(path: Path) -> None:
    """All of it or, with an OSError, none of it. What a power cut leaves behind goes with the next deletion."""
    if not path.is_dir():
        return path.unlink()
    for folder, _, _ in os.walk(path, onerror=_raise):
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, f"{folder} is read-only")
    path.rename(path.with_name(DELETED_PREFIX + secrets.token_hex(4)))
    for deleted in path.parent.glob(f"{DELETED_PREFIX}*"):
        shutil.rmtree(deleted, ignore_errors=True)


def children(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as listing:
        yield from (e for e in listing if e.is_dir(follow_symlinks=False) or e.is_file(follow_symlinks=False))


def _raise(error: OSError) -> None:
    raise error
