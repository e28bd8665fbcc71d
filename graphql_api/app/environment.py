"""How each of Moorage's processes reads its settings from variables that start with MOORAGE_."""

import difflib
import os
from enum import StrEnum
from typing import Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from graphql_api.base.errors import BadInput

PREFIX = "MOORAGE_"
URL = r"^https?://[^/\s]+"


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


class ProcessSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    log_format: LogFormat = LogFormat.JSON
    log_level: str = Field("info", pattern="^(?i:debug|info|warning|error)$")

    @property
    def secrets(self) -> list[str]:
        return [value.get_secret_value() for _name, value in self if isinstance(value, SecretStr)]

    @field_validator("*", mode="before")
    @classmethod
    def _without_line_end(cls, given: object) -> object:
        """A Secret that was made from a file keeps its last line's end."""
        return given.rstrip("\r\n") if isinstance(given, str) else given

    @classmethod
    def from_environment(cls) -> Self:
        cls._refuse_misspellings()
        try:
            return cls()
        except SettingsError as error:
            name = next((each for each in cls.model_fields if f'"{each}"' in str(error)), "*")
            raise BadInput(PREFIX + name.upper(), "is not valid JSON") from None
        except ValidationError as error:
            # Pydantic's own text would quote the values, and some are secrets.
            first = error.errors()[0]
            problem = "is not set" if first["type"] == "missing" else first["msg"]
            raise BadInput(PREFIX + str(first["loc"][0]).upper(), problem) from None

    @classmethod
    def _refuse_misspellings(cls) -> None:
        """Only near misses: clients and Kubernetes set variables with this prefix too."""
        for variable in os.environ:
            name = variable.removeprefix(PREFIX).lower()
            if variable.startswith(PREFIX) and name not in cls.model_fields:
                for meant in difflib.get_close_matches(name, cls.model_fields, 1, cutoff=0.88):
                    raise BadInput(
                        variable, f"is no setting; did you mean {PREFIX}{meant.upper()}?"
                    )
