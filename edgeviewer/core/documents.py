"""JSON, YAML, TOML and XML files, parsed with errors that name the file."""

import re
import tomllib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

import msgspec
import yaml
from defusedxml import DefusedXmlException, ElementTree

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes, read_text

MAX_YAML_BYTES, MAX_TOML_BYTES = 4 << 20, 16 << 20
MAX_DEPTH = 100  # XML is held to it; the other parsers give up somewhere past it
_TOO_DEEP = f"nests more than {MAX_DEPTH} levels deep"
_BATCH = 2000
_TOP_LEVEL: Any = dict[str, msgspec.Raw] | list[msgspec.Raw]
_FIX = "Correct the file, or export it again."

T = TypeVar("T")


@contextmanager
def _not_too_deep(path: Path) -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise EdgeviewerError(path, _TOO_DEEP, _FIX) from error


def read_json(path: Path, shape: type[T]) -> T:
    with _parsing_json(path):
        return msgspec.json.decode(
            read_bytes(path).removeprefix(BOM_UTF8), type=shape, strict=False
        )


def is_other_json(path: Path, key: str) -> bool:
    """Say whether a file is valid JSON that lacks `key` at its top."""
    try:
        document: Any = read_json(path, _TOP_LEVEL)
    except EdgeviewerError:
        return False
    return isinstance(document, list) or key not in document


def json_batches(path: Path, rows: list[msgspec.Raw], shape: type[T]) -> Iterator[list[T]]:
    """The rows of a long list in `path`. Few at a time, they stay in the processor's cache."""
    decode = msgspec.json.Decoder(shape, strict=False).decode
    for start in range(0, len(rows), _BATCH):
        batch: list[T] = []
        with _parsing_json(path, lambda: f" in row {start + len(batch) + 1}"):  # noqa: B023
            batch.extend(map(decode, rows[start : start + _BATCH]))
        yield batch


@contextmanager
def _parsing_json(path: Path, where: Callable[[], str] = str) -> Iterator[None]:
    try:
        with _not_too_deep(path):
            yield
    except msgspec.ValidationError as error:
        raise EdgeviewerError(path, f"has unexpected content{where()}: {error}", _FIX) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        read_text(path)  # another encoding is the better explanation
        raise EdgeviewerError(path, f"is not valid JSON: {error}", _FIX) from error


class _TextLoader(yaml.BaseLoader):
    """Keeps scalars as text, so a class named `no` or `007` survives, and refuses alias bombs."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            target = self.anchors.get(self.peek_event().anchor)  # type: ignore[no-untyped-call]
            if not isinstance(target, yaml.ScalarNode):
                raise yaml.YAMLError("aliases of lists and maps are not read; write the value out")
        return super().compose_node(parent, index)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with _not_too_deep(path):
            document = yaml.load(read_text(path, MAX_YAML_BYTES), _TextLoader)
    except yaml.YAMLError as error:
        cause = re.sub(r'\s+(in "<unicode string>",)?\s*', " ", str(error))
        raise EdgeviewerError(path, f"is not valid YAML: {cause}", _FIX) from error
    if not isinstance(document, dict):
        raise EdgeviewerError(path, "holds no `key: value` entries", _FIX)
    return {key.casefold(): value for key, value in document.items()}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with _not_too_deep(path):
            return tomllib.loads(read_text(path, MAX_TOML_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise EdgeviewerError(path, f"is not valid TOML: {error}", "Correct that line.") from error


def read_xml(path: Path) -> Element:
    """Tags come back in lower case and without their namespace."""
    try:
        root = ElementTree.fromstring(read_bytes(path).lstrip())
    except DefusedXmlException as error:
        raise EdgeviewerError(path, "declares XML entities", "Remove its DOCTYPE.") from error
    except (ParseError, ValueError, LookupError) as error:
        raise EdgeviewerError(path, f"is not valid XML: {error}", _FIX) from error
    level = [root]
    for _ in range(MAX_DEPTH):
        for element in level:
            element.tag = element.tag.rpartition("}")[2].lower()
        if not (level := [child for element in level for child in element]):
            return root
    raise EdgeviewerError(path, _TOO_DEEP, _FIX)
