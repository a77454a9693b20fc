"""The base of every part of a manifest: strict about keys, and plain about what is wrong."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from atss.errors import AtssError, suggestion


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # `type: 717`
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in sorted(given.keys() - set(cls.known_keys()), key=str):
                raise ValueError(f"unknown key '{key}'. {suggestion(str(key), cls.known_keys())}")
        return given

    @classmethod
    def parse(cls, given: Any, **context: Any) -> Self:
        try:
            return cls.model_validate(given, context=context)
        except ValidationError as error:
            problem = error.errors()[0]
            key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
            key = key.replace("placements.rows", "placements").replace("placements.table", "placements")
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "missing":
                message = "this key is required"
            elif problem["type"] == "model_type":
                message = f"expected keys and values, not {problem['input']!r:.60}"
            elif problem["type"] != "value_error" and not isinstance(problem["input"], dict | list):
                message += f" (got {problem['input']!r:.60})"
            raise AtssError(f"{key}: {message}" if key else message) from None
