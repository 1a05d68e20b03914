"""The columns of the table of sentences. A stage declares each once, and all that shows them reads that."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from keyword import iskeyword
from typing import TYPE_CHECKING, Any

from how2.common.errors import How2Error
from how2.workdir.manifest import Manifest

if TYPE_CHECKING:
    import pyarrow

# A list holds numbers, as a box does.
TYPES: dict[str, type] = {each.__name__: each for each in (bool, int, float, str, list)}
# The fields that the exports write beside the columns.
_RESERVED = re.compile(
    r"audio|video|words|title|summary|split|offset|features|audio_filepath|normalised_text|translated_text"
    r"|translation_origins|lang|speech_features|(sentence|video)_vector|sentence_windows|(text|origin)_[a-z]{2}"
)


class UnknownColumn(How2Error):
    """The user has named a column that no stage has."""


@dataclass(frozen=True)
class Column:
    """A column's name, its type (bool, int, float, str or list), its unit and one sentence of meaning."""

    name: str
    type: type
    unit: str = ""
    meaning: str = ""
    # Where its value is: an attribute of the `SentenceEntry` such as "alignment.score", or a field of the
    # row of `manifest` that has the sentence's id. Either has the column's name by default.
    field: str = ""
    manifest: str = ""

    def __post_init__(self) -> None:
        if self.type not in TYPES.values():
            raise How2Error(f"The column {self.name} must be of one of the types {', '.join(TYPES)}.")

    def value(self, source: Any) -> Any:
        """Return the column's value in a `SentenceEntry`, or in a row of its manifest, or None."""
        if not self.manifest:
            for name in (self.field or self.name).split("."):
                source = source.get(name) if isinstance(source, dict) else source and getattr(source, name)
            return source
        value = source.get(self.field or self.name) if source else None
        if value is None or (self.type is list and type_of(value) is list):
            return value
        if self.type is str:
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if type_of(value) is self.type or (self.type is float and type_of(value) is int):
            return self.type(value)
        raise How2Error(
            f"{self.manifest} gave {value!r} for {self.name}, whose type is {self.type.__name__}."
        )

    @property
    def arrow_type(self) -> "pyarrow.DataType":
        """Its type in Arrow and Parquet."""
        import pyarrow

        if self.type is list:
            return pyarrow.list_(pyarrow.float64())
        return pyarrow.type_for_alias(
            {bool: "bool", int: "int64", float: "float64", str: "string"}[self.type]
        )


def type_of(value: Any) -> type:
    """Return the type of column that holds a JSON value. What fits no other is kept as its JSON text."""
    if isinstance(value, list):
        return list if all(type(each) in (int, float) for each in value) else str
    if type(value) is int and not -(2**63) <= value < 2**63:
        return str
    return type(value) if type(value) in TYPES.values() else str


def by_sentence(rows: Iterable[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return the fields of the rows that have a sentence's id, by that id."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in rows:
        if isinstance(row.get("id"), str) and row["id"].startswith(f"{row['video_id']}_"):
            found[row["id"]] |= row
    return found


def field_types(manifest: Manifest[dict[str, Any]]) -> dict[str, type]:
    """Return the type of column for each field of a manifest's rows that have a sentence's id."""

    def scan() -> dict[str, str]:
        seen: dict[str, set[type]] = defaultdict(set)
        for video_id in manifest.blocks():
            for row in by_sentence(manifest.of(video_id)).values():
                for name, value in row.items():
                    seen[name].update([] if value is None else [type_of(value)])
        return {
            name: _common(types).__name__ for name, types in seen.items() if name not in ("id", "video_id")
        }

    return {name: TYPES[kind] for name, kind in manifest.index("types", str, scan).items()}


def with_unique_names(columns: Sequence[Column]) -> list[Column]:
    """Return the columns under names that a condition can hold. A taken one gets its stage's first."""
    named: dict[str, Column] = {}
    for column in columns:
        name = re.sub(r"\W+", "_", column.name)
        while name in named or _RESERVED.fullmatch(name) or iskeyword(name) or not name.isidentifier():
            name = f"{column.manifest.replace('-', '_')}_{name}"
        named[name] = replace(column, name=name, field=column.field or column.name)
    return list(named.values())


def _common(types: set[type]) -> type:
    if len(types) == 1:
        return types.pop()
    return float if types <= {int, float} else str
