"""The places on the disk: a folder each, with a JPEG for each view and place.json, which lists them.

Pictures are written first and place.json is replaced last, so a power cut leaves the old place or the new one.
"""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, ValidationError

from ringnavd.common.arrays import Pixels
from ringnavd.common.durable import replace_file, sync_folder
from ringnavd.common.option_files import Section
from ringnavd.common.small_files import read_small_file
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking.picture import MAX_SIDE_PX, MIN_SIDE_PX
from ringnavd.places.jpegs import decoded, encoded
from ringnavd.places.survey import MAX_SIGMA_DEG, MAX_VIEWS, PlaceView, Survey, thumbnail

FORMAT_VERSION = 1
INDEX = "place.json"
MARK = ".set-aside"  # holds its folder's name, so that a folder moved or copied by hand is not marked
NAME = re.compile(r"\w([\w .-]{0,48}\w)?")
CAP_MB = 100  # of all the places together

Row = Annotated[list[Annotated[float, Field(ge=-1.001, le=1.001)]], Field(min_length=3, max_length=3)]


class _Version(Section, extra="ignore"):
    version: int


class _StoredView(Section):
    number: Annotated[int, Field(ge=1, lt=1 << 40)]
    picture: Annotated[str, Field(pattern=r"^[0-9a-f]{8}\.jpg$")]
    heading_deg: Annotated[float, Field(ge=0, le=360)]
    sigma_deg: Annotated[float, Field(ge=0, le=MAX_SIGMA_DEG)]
    level_from_camera: Annotated[list[Row], Field(min_length=3, max_length=3)]
    reported_up: Row | None


class _StoredPlace(Section):
    version: int
    camera: Camera
    mount: Mount
    views: Annotated[list[_StoredView], Field(max_length=MAX_VIEWS)]


class Loaded(NamedTuple):
    survey: Survey
    jpegs: list[bytes]


class Listed(NamedTuple):
    name: str
    views: int
    size_bytes: int


def checked_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise InputError(
            f"{name[:60]!r} cannot name a place: use up to 50 letters and digits, with spaces, dots or hyphens between"
        )
    return name


def why(error: OSError | InputError) -> str:
    return f"{error.strerror} ({error.filename or 'the data folder'})" if isinstance(error, OSError) else str(error)


class PlaceStore:
    """For one thread at a time. Its methods raise OSError if the disk does."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def listing(self) -> list[Listed]:
        """Links are left out: they could lead anywhere."""
        paths = sorted(self.folder.iterdir()) if self.folder.is_dir() else []
        return [
            Listed(path.name, len(list(path.glob("*.jpg"))), sum(file.lstat().st_size for file in path.iterdir()))
            for path in paths
            if NAME.fullmatch(path.name) and path.is_dir() and not path.is_symlink()
        ]

    def has(self, name: str) -> bool:
        return (self._path(name) / INDEX).exists()

    def is_free(self, name: str) -> bool:
        return not os.path.lexists(self.folder / name)

    def mark(self, name: str) -> None:
        """As set aside by ringnavd, which may delete no other place unasked."""
        replace_file(self._path(name) / MARK, name.encode())

    def is_marked(self, name: str) -> bool:
        with suppress(InputError):
            return read_small_file(self._path(name) / MARK, "a mark", max_mb=1) == name.encode()
        return False

    def unmark(self, name: str) -> None:
        if (mark := self._path(name) / MARK).exists():
            mark.unlink(missing_ok=True)
            sync_folder(mark.parent)

    def load(self, name: str) -> Loaded | None:
        """None if nothing is stored. A view whose picture is lost is left out. Raises InputError if it is damaged."""
        if not self.has(name):
            return None
        path = self._path(name) / INDEX
        stored, views, jpegs = _read_index(path), [], []
        for one in stored.views:
            with suppress(InputError, ValueError):
                jpeg = read_small_file(path.with_name(one.picture), "a view's picture", max_mb=1)
                grey = decoded(jpeg, stored.camera.width, stored.camera.height)
                level, checksum = np.array(one.level_from_camera), int(one.picture[:8], 16)
                known = one.heading_deg, one.sigma_deg, level, np.array(one.reported_up) if one.reported_up else None
                views.append(PlaceView(one.number, checksum, *known, thumbnail(grey)))
                jpegs.append(jpeg)
        if not views:
            raise InputError(f"none of the pictures in {path.parent} can be read")
        return Loaded(Survey(stored.camera, stored.mount, tuple(views)), jpegs)

    def save(self, name: str, survey: Survey, new_pictures: Mapping[int, Pixels | bytes]) -> None:
        """The pictures go by their checksums, and may be JPEGs already.

        Raises InputError, and changes nothing, if the places would then be over their cap.
        """
        path = self._path(name)
        wanted = {_file_name(view) for view in survey.views}
        new = {_file_name(view): new_pictures[view.checksum] for view in survey.views if view.checksum in new_pictures}
        jpegs = {
            file_name: picture if isinstance(picture, bytes) else encoded(picture)
            for file_name, picture in new.items()
            if not (path / file_name).exists()
        }
        dropped = [file for file in path.glob("*.jpg") if file.name not in wanted]
        growth_bytes = sum(map(len, jpegs.values())) - sum(file.lstat().st_size for file in dropped)
        if sum(place.size_bytes for place in self.listing()) + growth_bytes > CAP_MB * 1e6:
            raise InputError(f"the places have reached their cap of {CAP_MB} MB: delete one")
        self._make(path)
        self.unmark(name)
        for file_name, jpeg in jpegs.items():
            replace_file(path / file_name, jpeg)
        views = [
            _StoredView(
                number=view.number,
                picture=_file_name(view),
                heading_deg=round(view.heading_deg, 3),
                sigma_deg=round(view.sigma_deg, 3),
                level_from_camera=view.level_from_camera.round(6).tolist(),
                reported_up=None if view.reported_up is None else view.reported_up.round(6).tolist(),
            )
            for view in survey.views
        ]
        mount = float(survey.mount[0]), float(survey.mount[1]), float(survey.mount[2])
        index = _StoredPlace(version=FORMAT_VERSION, camera=survey.camera, mount=mount, views=views)
        replace_file(path / INDEX, index.model_dump_json().encode())
        for file in [*dropped, *path.glob(".*.new")]:
            file.unlink(missing_ok=True)

    def rename(self, name: str, new_name: str) -> None:
        self.unmark(name)
        self._path(name).rename(self._path(new_name))
        sync_folder(self.folder)

    def delete(self, name: str) -> None:
        if (path := self._path(name)).exists():
            shutil.rmtree(path)
            sync_folder(self.folder)

    def chosen(self, default: str) -> str:
        """The place that was chosen instead of this one, if any was."""
        with suppress(InputError):
            return checked_name(read_small_file(self.folder / f".{default}", "a name", 1).decode(errors="replace"))
        return default

    def choose(self, name: str, default: str) -> None:
        self._make(self.folder)
        self.unmark(name)
        replace_file(self.folder / f".{default}", checked_name(name).encode())

    def _path(self, name: str) -> Path:
        if (path := self.folder / checked_name(name)).is_symlink():
            raise InputError(f"{path} is a link, and a place must be a folder")
        return path

    def _make(self, path: Path) -> None:
        """Pictures of a home or a workplace are not for other users of the machine."""
        for folder in (self.folder, path):
            if not folder.exists():
                folder.mkdir(mode=0o750, parents=True, exist_ok=True)
                sync_folder(folder.parent)


def _file_name(view: PlaceView) -> str:
    return f"{view.checksum:08x}.jpg"


def _read_index(path: Path) -> _StoredPlace:
    text = read_small_file(path, "a place's index", max_mb=1)
    try:
        if (version := _Version.model_validate_json(text).version) != FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, and this ringnavd reads {FORMAT_VERSION}: upgrade")
        stored = _StoredPlace.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{path} is damaged ({'.'.join(map(str, fault['loc'])) or 'JSON'}: {fault['msg']})") from None
    if not all(MIN_SIDE_PX <= side <= MAX_SIDE_PX for side in (stored.camera.width, stored.camera.height)):
        raise InputError(f"{path} is damaged (no picture has its camera's size)")
    return stored
