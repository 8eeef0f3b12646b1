"""Sends a log or a recording as a tar archive, made as it goes. Unlike a zip file it needs no index in memory."""

import os
import tarfile
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from ringnavd.server import limits
from ringnavd.server.files import children

MEDIA_TYPE = "application/x-tar"
CHUNK_BYTES = 256 * 1024


class Download(Response):
    """Each holds a chunk and a few descriptors for as long as its client stalls, so only a few run at once."""

    def __init__(self, path: Path, running: set["Download"]) -> None:
        super().__init__()
        self._path, self._running = path, running

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if len(self._running) >= limits.MAX_DOWNLOADS:
            advice = f"{limits.MAX_DOWNLOADS} downloads are running already. Try again when one has finished."
            raise HTTPException(503, advice)
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(self._path.name, safe='')}.tar"}
        self._running.add(self)
        try:
            with closing(_chunks(self._path)) as chunks:
                await StreamingResponse(chunks, headers=headers, media_type=MEDIA_TYPE)(scope, receive, send)
        except FileNotFoundError:
            pass  # deleted meanwhile. The answer stays unfinished, so that the client reports a failure
        finally:
            self._running.remove(self)


def _chunks(path: Path) -> Generator[bytes, None, None]:
    pieces, size_bytes = [], 0
    for piece in _folder_pieces(path, path.name) if path.is_dir() else _file_pieces(path, path.name):
        pieces.append(piece)
        size_bytes += len(piece)
        if size_bytes >= CHUNK_BYTES:
            chunk, pieces, size_bytes = b"".join(pieces), [], 0
            yield chunk
    yield b"".join(pieces) + bytes(2 * tarfile.BLOCKSIZE)


def _folder_pieces(folder: Path | str, name: str) -> Iterator[bytes]:
    """The recorder writes frames.csv last, so whatever it names is there when the rest is listed after it."""
    index = "frames.csv"
    if (path := Path(folder, index)).is_file() and not path.is_symlink():
        yield from _file_pieces(path, f"{name}/{index}")
    for entry in children(folder):
        if entry.name != index:
            yield from (_folder_pieces if entry.is_dir() else _file_pieces)(entry.path, f"{name}/{entry.name}")
    os.lstat(folder)  # if it has been deleted, the listing may have ended early


def _file_pieces(path: Path | str, name: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (no Path is made for each frame)
        stat = os.fstat(file.fileno())
        header = tarfile.TarInfo(name)
        header.size, header.mtime = stat.st_size, int(stat.st_mtime)
        yield header.tobuf()
        # This run's log grows meanwhile, so send just as much as the header promised.
        for offset in range(0, header.size, CHUNK_BYTES):
            wanted = min(CHUNK_BYTES, header.size - offset)
            yield file.read(wanted).ljust(wanted, b"\0")
    yield bytes(-header.size % tarfile.BLOCKSIZE)
