"""What every section of the configuration is built on, and how a TOML file becomes one."""

import difflib
import json
import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from ringnavd.errors import InputError

MAX_FILE_BYTES = 64_000
MAX_DOTS_PER_LINE = 100  # tomllib's memory grows with the square of the parts in a dotted key

Model = TypeVar("Model", bound=BaseModel)


class Section(BaseModel):
    """An unknown option, a value of the wrong type and NaN are all errors."""

    model_config = ConfigDict(
        strict=True, frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


def default_data_dir() -> Path:
    if service_folders := os.environ.get("STATE_DIRECTORY"):
        return Path(service_folders.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "ringnavd"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        hint = ". Try again with sudo" if isinstance(error, PermissionError) else ""
        raise InputError(f"cannot read {path}: {error.strerror}{hint}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 1000} kB")
    for number, line in enumerate(text.split("\n"), 1):
        if line.count(".") > MAX_DOTS_PER_LINE:
            raise InputError(f"{path} is over the limit of {MAX_DOTS_PER_LINE} dots in a line, at line {number}")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def validated(model: type[Model], values: dict[str, Any], origin: object) -> Model:
    """Raises InputError with every option that is wrong."""
    try:
        # As JSON, a list may stand for a tuple and a string for a path, while "30" is still no number.
        return model.model_validate_json(json.dumps(values, default=_as_json))
    except ValidationError as error:
        explained = dict.fromkeys(_explain(model, values, fault) for fault in error.errors())
        raise InputError(f"{origin}: {'; '.join(explained)}") from None


def option_names(model: type[BaseModel]) -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        names.append(name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            names += [f"{name}.{inner}" for inner in option_names(field.annotation)]
    return names


def _as_json(value: object) -> object:
    """A TOML date is the right type for no option, and must not pass as a string."""
    return str(value) if isinstance(value, Path) else [type(value).__name__]


def _explain(model: type[BaseModel], values: dict[str, Any], fault: ErrorDetails) -> str:
    """pydantic names the one bound that was broken. A person wants all that the option allows."""
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    name = ".".join(keys)
    if fault["type"] == "json_invalid" and "recursion" in fault["msg"]:
        return "its sections or lists are nested too deeply"
    if fault["type"] == "extra_forbidden":
        return _unknown(model, name)
    if fault["type"] == "value_error" or not keys:
        return f"{name}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    schema = model.model_json_schema()
    sections, given = schema.get("$defs", {}), values
    for depth, key in enumerate(keys):
        if not isinstance(given, dict):  # a fault inside a list is the list's
            name = ".".join(keys[:depth])
            break
        if key not in given:
            return f"{name} is missing"
        schema = schema.get("properties", {}).get(key) or schema["additionalProperties"]
        schema = schema.get("anyOf", [schema])[0]  # the other choice is None, which cannot be typed
        schema, given = sections.get(schema.get("$ref", "").rpartition("/")[2], schema), given[key]
    return f"{name} is {_shown(given)}, but it should be {_in_words(schema) or _as_pydantic_says(fault)}"


def _shown(value: object) -> str:
    """Text inside a section or a list is not quoted, since it may be a stream's key."""
    if isinstance(value, dict):
        return "a section"
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return "a list"
    return json.dumps(value, default=str)[:60]


def _unknown(model: type[BaseModel], name: str) -> str:
    known = option_names(model)
    close = [option for option in known if option.rpartition(".")[2] == name.rpartition(".")[2].lower()]
    close = close or difflib.get_close_matches(name.lower(), known, n=1)
    where = ", above the first section" if "." in name and "." not in "".join(close) else ""
    return f"{name} is not an option" + (f" (did you mean {' or '.join(close)}{where}?)" if close else "")


def _in_words(schema: dict[str, Any]) -> str | None:
    match schema:
        case {"const": only}:
            return str(only)
        case {"enum": choices}:
            return " or ".join(map(str, choices))
        case {"type": "integer" | "number" as kind, "minimum": least, "maximum": most}:
            return f"a {'whole number' if kind == 'integer' else 'number'} from {least:.10g} to {most:.10g}"
        case {"prefixItems": items}:
            return f"a list of {len(items)}, each {_in_words(items[0]) or 'of the right type'}"
        case {"type": "boolean"}:
            return "true or false"
        case {"type": "object"}:
            return "a section"
        case {"type": "string"} if not schema.keys() & {"pattern", "maxLength"}:
            return "text in quotes" + (", and not empty" if "minLength" in schema else "")
    return None


def _as_pydantic_says(fault: ErrorDetails) -> str:
    wanted = fault["msg"].removeprefix("Input should be ")
    return wanted if wanted != fault["msg"] else f"otherwise: {wanted}"
