"""The fields of a schematic, and what each accepts (siderolabs/image-factory v1.5.0, pkg/schematic)."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from . import go_scalars, go_writer
from .go_reader import MAX_DEPTH, Bare

# Takes a value and where it is. Given None, it returns the field's empty value.
Reader = Callable[[Any, str], Any]
BOOTLOADERS = ("none", "dual-boot", "sd-boot", "grub")


class SchematicError(ValueError):
    """Its text says what was found and what to do."""


def _typed(value: Any) -> Any:
    return go_scalars.resolve(str(value)) if isinstance(value, Bare) else value


def _wrong(where: str, wanted: str) -> SchematicError:
    """The value is left out: kernel arguments and embedded configuration can hold secrets."""
    return SchematicError(f"{_place(where)} must be {wanted}.")


def _place(where: str) -> str:
    return f"{where.removeprefix('.')} in the schematic" if where else "The schematic"


def _text(value: Any, where: str) -> str:
    if _typed(value) is None:
        return ""
    # Another reader has already turned `off` into false, or 1.10 into 1.1, and what was written is lost.
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise _wrong(where, "text; put it in quotes")
    if re.search("[\ud800-\udfff]", str(value)):
        raise _wrong(where, "valid UTF-8")
    return "".join(["", str(value)])


def _flag(value: Any, where: str) -> bool:
    value = _typed(value)
    if isinstance(value, str):
        value = go_scalars.OLD_BOOLEANS.get(value, value)
    if not isinstance(value, bool | None):
        raise _wrong(where, "true or false, without quotes")
    return bool(value)


def _unsigned(bits: int) -> Reader:
    def read(value: Any, where: str) -> int:
        number = 0 if _typed(value) is None else _typed(value)
        if isinstance(number, bool) or not isinstance(number, int | float) or not 0 <= number < 1 << bits or number % 1:
            raise _wrong(where, f"a whole number from 0 to {(1 << bits) - 1}, without quotes")
        return int(number)

    return read


def _bootloader(value: Any, where: str) -> str:
    name = "none" if _typed(value) is None else _text(value, where).lower()
    if name not in BOOTLOADERS:
        raise _wrong(where, f"one of {', '.join(BOOTLOADERS)}")
    return "" if name == "none" else name


def _list_of(item: Reader) -> Reader:
    def read(value: Any, where: str) -> list[Any]:
        if not isinstance(_typed(value), list | tuple | None):
            raise _wrong(where, "a list")
        entries = enumerate(_typed(value) or ())
        return [item(entry, f"{where}[{index}]") for index, entry in entries if _typed(entry) is not None]

    return read


def _mapping(value: Any, where: str) -> Mapping[Any, Any]:
    if not isinstance(_typed(value), Mapping | None):
        raise _wrong(where, "a mapping")
    return {key: item for key, item in (_typed(value) or {}).items() if _typed(key) is not None}


def _options(value: Any, where: str) -> dict[str, Any]:
    options = _mapping(value, where).items()
    return go_writer.in_map_order({_text(key, f"A key of {where[1:]}"): _any(item, where, 0) for key, item in options})


def _any(value: Any, where: str, depth: int) -> Any:
    value = _typed(value)
    if depth > MAX_DEPTH:
        raise _wrong(where, f"nested at most {MAX_DEPTH} levels deep")
    if isinstance(value, Mapping):
        pairs = {_scalar(key, where): _any(item, where, depth + 1) for key, item in value.items()}
        return go_writer.in_map_order(pairs)
    if isinstance(value, list | tuple):
        return [_any(item, where, depth + 1) for item in value]
    return _scalar(value, where)


def _scalar(value: Any, where: str) -> go_scalars.Scalar:
    value = _typed(value)
    if isinstance(value, bool | date | None):
        return value
    if isinstance(value, int):
        return go_scalars.resolve(str(int(value)))
    if isinstance(value, float):
        return float(value)
    if isinstance(value, str):
        return _text(value, where)
    raise _wrong(where, "made of text, numbers, booleans, lists and mappings")


@dataclass(frozen=True)
class _Struct:
    """The order of the fields is part of the id. Empty ones are left out, but for those in `always`."""

    fields: dict[str, Reader]
    always: tuple[str, ...] = ()

    def __call__(self, value: Any, where: str) -> dict[str, Any]:
        given = _mapping(value, where)
        for key in given:
            if key not in self.fields:
                close = difflib.get_close_matches(str(key), self.fields, 1)
                fix = f"Did you mean {close[0]}?" if close else f"Its keys are {', '.join(self.fields)}."
                raise SchematicError(f"{_place(where)} has the key {key}, which the Image Factory refuses. {fix}")
        found = {name: read(given.get(name), f"{where}.{name}") for name, read in self.fields.items()}
        return {name: item for name, item in found.items() if name in self.always or self._is_set(name, item)}

    def _is_set(self, name: str, item: Any) -> bool:
        return any(item.values()) if isinstance(self.fields[name], _Struct) else bool(item)


_CUSTOMIZATION = _Struct(
    {
        "embeddedMachineConfiguration": _text,
        "extraKernelArgs": _list_of(_text),
        "meta": _list_of(_Struct({"key": _unsigned(8), "value": _text}, always=("key", "value"))),
        "systemExtensions": _Struct({"officialExtensions": _list_of(_text)}),
        "bootloader": _bootloader,
        "secureboot": _Struct({"enrollKeys": _text, "includeWellKnownCertificates": _flag}),
        "diskImage": _Struct({"sectorSize": _unsigned(64)}),
    }
)
_OVERLAY = _Struct({"image": _text, "name": _text, "options": _options}, always=("image", "name"))
_SCHEMATIC = _Struct({"owner": _text, "overlay": _OVERLAY, "customization": _CUSTOMIZATION}, always=("customization",))


def normalised(document: Any) -> dict[str, Any]:
    return _SCHEMATIC(document, "")
