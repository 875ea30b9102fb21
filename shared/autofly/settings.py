"""YAML files that people write."""

from collections import Counter
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from autofly.errors import InputError, explain


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        """Of a key that stands twice, PyYAML would drop the first without a word."""
        node = super().compose_mapping_node(anchor)
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        for key in (key for key, count in keys.items() if count > 1):
            raise ValueError(f"the key {key!r} stands twice")
        return node


def read(path: Path) -> dict[str, Any]:
    try:
        stated = yaml.load(path.read_bytes(), _Loader)
    except yaml.reader.ReaderError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(stated, dict):
        raise InputError(f"{path} must hold keys and their values")
    return stated


def check[M: BaseModel](model: type[M], stated: dict[str, Any], source: object) -> M:
    try:
        return model.model_validate(stated)
    except ValidationError as error:
        raise InputError(f"{source}: {explain(error)}") from None
