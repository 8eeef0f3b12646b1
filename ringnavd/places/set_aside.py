"""What a place held before it started afresh: NAME.old, NAME.old2 and so on, each a place like any other."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from ringnavd.places.store import Listed, PlaceStore

MOST_KEPT = 3  # of one place, or a few weeks of flying would reach the cap
FULL_VIEWS = 24  # most of a circle
USEFUL_VIEWS = 12
LONGEST_STEM = 42  # leaves room in a name for the ending


def set_aside(store: PlaceStore, name: str) -> Iterator[str]:
    """Empties the place, and yields a sentence for each thing done."""
    if not store.has(name):
        store.delete(name)  # pictures that a power cut left without an index
        return
    numbers = count(max(_numbered(store, name), default=0) + 1)
    new_name = next(filter(store.is_free, (f"{_stem(name)}.old{number if number > 1 else ''}" for number in numbers)))
    store.rename(name, new_name)
    with suppress(OSError):  # on a full disk it is merely kept for good
        store.mark(new_name)
    yield f'The place "{name}" starts afresh. What it held is kept as "{new_name}".'
    for place in kept(store, name)[MOST_KEPT:]:
        if place.name == new_name:  # it stays as an extra, so that a tiny one costs no full one
            continue
        store.delete(place.name)
        views = f"{place.views} view{'' if place.views == 1 else 's'}"
        yield f'Deleted "{place.name}", with {views}: only {MOST_KEPT} earlier surveys of a place are kept.'


def kept(store: PlaceStore, name: str) -> list[Listed]:
    """The worthiest first: the latest useful one, the full ones from the latest back, then the others by size."""
    places = _numbered(store, name)
    # The norths of those before it may have been corrected since.
    latest = max((number for number, place in places.items() if place.views >= USEFUL_VIEWS), default=None)
    numbers = sorted(places, key=lambda number: (number == latest, min(places[number].views, FULL_VIEWS), number))
    return [places[number] for number in reversed(numbers)]


def _numbered(store: PlaceStore, name: str) -> dict[int, Listed]:
    pattern = re.compile(rf"{re.escape(_stem(name))}\.old([2-9]|[1-9][0-9]+)?")
    return {
        int(match[1] or 1): place
        for place in store.listing()
        if (match := pattern.fullmatch(place.name)) and store.is_marked(place.name)
    }


def _stem(name: str) -> str:
    """Long names that begin alike must not share one."""
    return name if len(name) <= LONGEST_STEM else f"{name[: LONGEST_STEM - 9]}-{zlib.crc32(name.encode()):08x}"
