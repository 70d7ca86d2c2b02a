"""Settings, from `CROSSREC_*` variables and then from `crossrec.toml` in the working folder."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from crossrec.data.event_types import EventType, with_defaults
from crossrec.errors import InvalidInputError


def _split_at_commas(value: object) -> object:
    return [each.strip() for each in value.split(",")] if isinstance(value, str) else value


Keys = Annotated[list[Annotated[SecretStr, Field(min_length=1)]] | None, NoDecode, BeforeValidator(_split_at_commas)]
Origin = Annotated[str, Field(pattern=r"^https?://[a-z0-9.-]+(:\d+)?$")]


class Settings(BaseSettings):
    """docs/configuration.md describes each one."""

    model_config = SettingsConfigDict(env_prefix="CROSSREC_", toml_file="crossrec.toml", extra="forbid", frozen=True)

    home: Path = Path(".crossrec")
    database_url: Annotated[SecretStr, Field(min_length=1)] | None = None
    model_store: Annotated[str, Field(min_length=1)] | None = None
    api_key: Keys = None
    admin_key: Keys = None

    event_types: dict[str, EventType] = Field(default={}, validate_default=True)
    recent_days: float = Field(default=7, gt=0, le=3_650)
    retention_days: float | None = Field(default=None, ge=1, le=36_500)
    list_retention_days: float = Field(default=90, ge=8, le=36_500)

    max_concurrent_requests: int = Field(default=256, ge=1)
    access_log: bool = True
    image_hosts: Annotated[list[Origin], NoDecode, BeforeValidator(_split_at_commas)] = []

    retrain_every_hours: float | None = Field(default=None, gt=0)
    retrain_after_events: int | None = Field(default=None, ge=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    keep_versions: int = Field(default=10, ge=2)
    job_lease_seconds: float = Field(default=60, ge=1)

    @field_validator("event_types")
    @classmethod
    def _extend_defaults(cls, given: dict[str, EventType]) -> dict[str, EventType]:
        if not all(0 <= kind.weight <= 100 for kind in given.values()):
            raise ValueError("a weight lies between 0 and 100")
        return with_defaults({name.lower(): kind for name, kind in given.items()})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls)

    def private_home(self) -> Path:
        """The home folder, made if need be. It may hold keys and events, so only its owner can open it."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.home.resolve()

    def resolved_database_url(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.private_home() / 'crossrec.db'}"


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        # Pydantic's own text would repeat the values, and some of them are secrets.
        causes = (
            f"{'.'.join(map(str, cause['loc']))}: "
            + ("unknown setting" if cause["type"] == "extra_forbidden" else cause["msg"])
            for cause in error.errors()
        )
        raise InvalidInputError(f"bad settings: {'; '.join(causes)}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"crossrec.toml is not valid TOML: {error}") from None
    except ValueError as error:
        raise InvalidInputError(f"bad settings: {error}") from None
