"""Reading YAML and JSON that users write, within limits."""

from pathlib import Path
from typing import Any

import yaml

from atss.errors import AtssError
from atss.storage.files import read_text, stamp

MOST_BYTES = 4 * 2**20
MOST_DEPTH = 20
MOST_VALUES = 500_000  # with aliases expanded


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:  # YAML would keep the last and lose the first
                    raise yaml.MarkedYAMLError(
                        problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int:
    """YAML 1.1 would read `heading: 045` as octal."""
    return int(node.value) if node.value.lstrip("+-").isdigit() else loader.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _integer)


def _check_size(text: str) -> None:
    """Count what the document would expand to, without building it."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
            sizes[event.anchor] = MOST_VALUES  # until it closes, an alias to it is a loop
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_nodes) > MOST_DEPTH:
            raise ValueError(f"nested more than {MOST_DEPTH} deep")
        if count > MOST_VALUES:
            raise ValueError(f"holds more than {MOST_VALUES:,} values once its aliases are expanded")


def read_document(path: Path) -> Any:
    if stamp(path)[1] > MOST_BYTES:
        raise AtssError(f"{path}: larger than {MOST_BYTES >> 20} MB. Put long lists of placements in a CSV file.")
    text = read_text(path)
    try:
        _check_size(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " (indent with spaces, not tabs)" if "\t" in text else ""
        raise AtssError(f"{path}: {line}{error.problem}{hint}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise AtssError(f"{path}: {error}") from error
