"""The routes for places, and for confirming a north that was restored from one. No route serves their pictures."""

from typing import Annotated

from fastapi import FastAPI, Response
from pydantic import BaseModel, Field

from ringnavd.common.option_files import Section
from ringnavd.daemon.controls import RefusedError
from ringnavd.server import schemas
from ringnavd.server.responses import Json
from ringnavd.server.services import Places, Services


class PlaceInUse(BaseModel):
    name: str
    phase: Annotated[str, Field(description="empty, loading, searching, unusable, restored, remembering or idle")]
    views: int
    problem: Annotated[str | None, Field(description="Why it cannot be searched for, or saved")]
    summary: Annotated[str, Field(description="All of this as a sentence")]


class StoredPlace(BaseModel):
    name: str
    views: int
    size_bytes: int
    in_use: bool


class PlaceList(BaseModel):
    place: PlaceInUse
    stored: list[StoredPlace]


class PlaceChoice(Section, defer_build=False):
    name: str


class PlaceRenaming(Section, defer_build=False):
    name: str
    new_name: str


class Confirmation(Section, defer_build=False):
    serial: Annotated[int | None, Field(description="`north.serial` of the estimate that was checked")] = None


def add_place_routes(app: FastAPI, services: Services) -> None:
    def kept() -> Places:
        if services.places is None:
            raise RefusedError("An AI-deck sends no pictures, so it has no places.")
        return services.places

    @app.get("/api/places", response_model=PlaceList)
    def list_places() -> Response:
        """The place in use, and those that are stored."""
        return Json({"stored": kept().listing(), "place": kept().status()})

    @app.post("/api/places/choose", response_model=PlaceList)
    def choose_place(body: PlaceChoice) -> Response:
        """Uses this place, stored or new, from now on. North stays as it is."""
        kept().choose(body.name)
        return list_places()

    @app.post("/api/places/rename", response_model=PlaceList)
    def rename_place(body: PlaceRenaming) -> Response:
        """409 if the new name is taken."""
        kept().rename(body.name, body.new_name)
        return list_places()

    @app.delete("/api/places/{name:path}", response_model=PlaceList)
    def delete_place(name: str) -> Response:
        """Deletes it for good. If it is in use, nothing more is remembered until the heading is set again."""
        kept().delete(name)
        return list_places()

    @app.post("/api/heading/confirm", response_model=schemas.Status)
    def confirm_north(body: Confirmation) -> Response:
        """Agrees with a restored heading. 409 unless it is tracking, and while a vehicle is or may be armed."""
        services.controls.confirm_north(body.serial)
        return Json(services.controls.status())
