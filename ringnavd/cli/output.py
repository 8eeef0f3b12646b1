"""An output file that appears only when it is whole, and destroys nothing unasked."""

import io
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from ringnavd.errors import InputError


@contextmanager
def output_file(path: Path, force: bool) -> Iterator[IO[str]]:
    """`binary_output_file` for UTF-8 text."""
    with binary_output_file(path, force) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()


@contextmanager
def binary_output_file(path: Path, force: bool) -> Iterator[IO[bytes]]:
    """`-` is standard output. If the block fails, what it wrote is kept under another name, which the user is told."""
    with naming_failures(path):
        opened = click.open_file(str(path), "wb") if _is_stream(path) else _replaced_at_the_end(path, force)
        with opened as file:
            yield file


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly, as a command piped into `head` should
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _replaced_at_the_end(path: Path, force: bool) -> Iterator[IO[bytes]]:
    check_free(path, force)
    target = Path(os.path.realpath(path))
    names = (target.with_name(f"{target.name}.partial{number or ''}") for number in itertools.count())
    partial = next(name for name in names if not os.path.lexists(name))
    file = partial.open("xb")
    try:
        with file:
            yield file
        check_free(path, force)
        partial.replace(target)
    except BaseException:
        if partial.stat().st_size:
            click.echo(f"What was written so far is in {partial}", err=True)
        else:
            partial.unlink()
        raise


def check_free(path: Path, force: bool) -> None:
    with naming_failures(path):
        if _is_stream(path):
            return
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.exists() and path.stat().st_size and not force:
            raise InputError(f"{path} exists already: choose another name, or give --force to replace it")
        path.parent.stat()


def _is_stream(path: Path) -> bool:
    return str(path) == "-" or path.is_char_device() or path.is_fifo()
