"""What every section of the configuration is built on, and how a TOML file becomes one."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import inspect as types

from ringnavd.errors import InputError

MAX_FILE_BYTES = 1 << 20
SURROGATE = re.compile("[\ud800-\udfff]")  # what Python makes of a command line's bytes that are not UTF-8

Model = TypeVar("Model", bound="Section")


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Options, which `validated` checks. Give every number both bounds: they also keep out NaN."""


def default_data_dir() -> Path:
    if service_folders := os.environ.get("STATE_DIRECTORY"):
        return Path(service_folders.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "ringnavd"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) <= MAX_FILE_BYTES:
            return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    raise InputError(f"{path} is over the limit of 1 MB")


def validated(model: type[Model], values: dict[str, Any], origin: object, from_text: bool = False) -> Model:
    """Raises InputError with every option that is wrong. Only `from_text` lets "30" stand for a number."""
    convert = partial(msgspec.convert, strict=not from_text, dec_hook=lambda kind, value: kind(value))

    def faults(section: type[Section], given: dict[str, Any], prefix: str) -> Iterator[str]:
        kinds = {field.name: field.type for field in msgspec.structs.fields(section)}
        for name, value in given.items():
            if name not in kinds:
                if section.__struct_config__.forbid_unknown_fields:
                    yield _unknown(model, prefix + name)
            elif _is_section(kinds[name]) and isinstance(value, dict):
                yield from faults(kinds[name], value, f"{prefix}{name}.")
            else:
                yield from value_faults(kinds[name], value, prefix + name)

    def value_faults(kind: Any, value: object, name: str) -> Iterator[str]:
        if get_origin(kind) is dict and isinstance(value, dict):
            for key, item in value.items():
                yield from value_faults(get_args(kind)[1], item, f"{name}.{key}")
        elif isinstance(value, str) and SURROGATE.search(value):
            yield f"{name} is not UTF-8 text"
        else:
            try:
                convert(value, kind)
            except (msgspec.ValidationError, OverflowError):
                yield f"{name} is {_shown(value)}, but it should be {_in_words(types.type_info(kind))}"

    try:
        if not (found := "; ".join(faults(model, values, ""))):
            result: Model = convert(values, model)
            return result
    except (msgspec.ValidationError, RecursionError) as error:  # an option is missing, or two conflict
        found = str(error)
    raise InputError(f"{origin}: {found}")


def _shown(value: object) -> str:
    """Text inside a section or a list is not quoted, since it may be a stream's key."""
    if isinstance(value, dict):
        return "a section"
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return "a list"
    return json.dumps(value, default=str)[:60]


def _unknown(model: type[Section], name: str) -> str:
    name, known = name.encode(errors="backslashreplace").decode(), option_names(model)
    close = [option for option in known if option.rpartition(".")[2] == name.rpartition(".")[2].lower()]
    close = close or difflib.get_close_matches(name.lower(), known, n=1)
    where = ", above the first section" if "." in name and "." not in "".join(close) else ""
    return f"{name} is not an option" + (f" (did you mean {' or '.join(close)}{where}?)" if close else "")


def _in_words(kind: types.Type) -> str:
    match kind:
        case types.Metadata():
            return _in_words(kind.type)
        case types.UnionType():  # with None, which cannot be typed
            return _in_words(kind.types[0])
        case types.IntType() | types.FloatType():
            noun = "a whole number" if isinstance(kind, types.IntType) else "a number"
            return noun if kind.ge is None else f"{noun} from {kind.ge:.10g} to {kind.le:.10g}"
        case types.BoolType():
            return "true or false"
        case types.LiteralType():
            return " or ".join(map(str, kind.values))
        case types.TupleType():
            return f"a list of {len(kind.item_types)}, each {_in_words(kind.item_types[0])}"
        case types.StructType() | types.DictType():
            return "a section"
        case types.StrType(min_length=1):
            return "text in quotes, and not empty"
    return "text in quotes"


def _is_section(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def option_names(model: type[Section]) -> list[str]:
    names = []
    for field in msgspec.structs.fields(model):
        names.append(field.name)
        if _is_section(field.type):
            names += [f"{field.name}.{inner}" for inner in option_names(field.type)]
    return names
