"""Settings, from the environment and then from `nextlabel.toml`."""

import logging
import os
import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from nextlabel.errors import NextlabelError
from nextlabel_model.acquisition.amount import Amount
from nextlabel_model.acquisition.batch import Quota
from nextlabel_model.acquisition.sifting import Limits
from nextlabel_model.acquisition.strategy import Strategy

log = logging.getLogger(__name__)

BACKEND_URL = "http://127.0.0.1:9090"
MAX_MINUTES, MAX_BATCH, MAX_PER_HOUR = 600, 500, 36_000


class Tuning(BaseModel):
    """The settings that may differ by project."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    strategy: str = "default"
    budget: int | None = Field(None, ge=1)
    batch_size: int | str = Quota.size
    random_share: float = Field(Quota.random_share, ge=0, le=1)
    kind_share: float = Field(Quota.kind_share, gt=0, le=1)
    retrain_labels: int | None = Field(None, ge=1)
    train_steps: int | None = Field(None, ge=1)
    train_minutes: float | None = Field(None, gt=0, le=MAX_MINUTES)
    architecture: str | None = None
    encoder: str | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    agreement: float = Field(0.5, gt=0, le=1)
    keep_versions: int = Field(10, ge=1)
    owner: str | None = Field(None, max_length=200)
    notify: SecretStr | None = None
    idle_hours: float = Field(24, gt=0)
    review_backlog: int = Field(100, ge=1)
    frames_per_hour: int = Field(Limits.per_hour, ge=0, le=MAX_PER_HOUR)
    frames_per_kind: int = Field(Limits.per_kind, ge=1)
    time_zone: ZoneInfo | None = None
    phrases: dict[str, str] = Field(default_factory=dict)
    synthetic: str | None = None
    synthetic_count: int | None = Field(None, ge=5, le=10**9)
    synthetic_minutes: float = Field(30, gt=0, le=MAX_MINUTES)
    validation_images: str = ""

    @field_validator("strategy")
    @classmethod
    def _known_strategy(cls, name: str) -> str:
        Strategy.parse(name)
        return name

    @field_validator("batch_size", mode="before")
    @classmethod
    def _amount(cls, written: object) -> object:
        amount = Amount.parse(written)
        if amount.of(0) > MAX_BATCH:
            raise ValueError(f"give at most {MAX_BATCH}")
        return written if amount.percent else amount.of(0)

    @field_validator("validation_images", mode="before")
    @classmethod
    def _patterns(cls, written: object) -> object:
        return ",".join(map(str, written)) if isinstance(written, list) else str(written)

    def reserves(self, *names: str) -> bool:
        """Whether an image of that path, or a task of that number, is for validation alone."""
        patterns = filter(None, map(str.strip, re.split("[,;]", self.validation_images.casefold())))
        return any(PurePosixPath(name.casefold()).match(one) for one in patterns for name in names)

    def limits(self) -> Limits:
        return Limits(self.frames_per_hour, self.frames_per_kind, self.random_share)

    def quota(self, size: int, start: int = 0) -> Quota:
        return Quota(size, self.random_share, self.kind_share, start)


class Settings(BaseSettings, Tuning):
    model_config = SettingsConfigDict(
        env_prefix="NEXTLABEL_", env_ignore_empty=True, populate_by_name=True, extra="forbid"
    )

    label_studio_url: str | None = Field(None, validation_alias="label_studio_url")
    label_studio_api_key: SecretStr | None = Field(None, validation_alias="label_studio_api_key")
    label_studio_link: str | None = None
    basic_auth_user: str = Field("nextlabel", validation_alias="basic_auth_user")
    basic_auth_pass: SecretStr | None = Field(None, validation_alias="basic_auth_pass")
    redis_url: SecretStr | None = Field(None, validation_alias="redis_url")

    data_dir: Path = Field(Path("~/.local/share/nextlabel"), validate_default=True)
    weights_dir: Path | None = None
    device: str = "auto"
    half_precision: bool = True
    threads: int | None = Field(None, ge=1)
    sync_seconds: int = Field(30, ge=1)
    project: dict[int, Tuning] = Field(default_factory=dict)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings, file_secret_settings

    @field_validator("data_dir", "weights_dir")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @field_validator("label_studio_url", "label_studio_link")
    @classmethod
    def _address(cls, url: str | None) -> str | None:
        return url and base_url(url)

    @field_validator("redis_url")
    @classmethod
    def _redis_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("give an address such as redis://localhost:6379")
        return url

    def tuning(self, project: int) -> Tuning:
        own = (
            self.project[project].model_dump(exclude_unset=True) if project in self.project else {}
        )
        return Tuning(**self.model_dump(include=set(Tuning.model_fields)) | own)

    @property
    def password_file(self) -> Path:
        return self.data_dir / "password"

    def password(self) -> str | None:
        """The one that is set, or else the one that `serve` made."""
        if self.basic_auth_pass:
            return self.basic_auth_pass.get_secret_value()
        if self.password_file.exists():
            return self.password_file.read_text(encoding="utf-8").strip() or None
        return None


def base_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("give an address that starts with http:// or https://")
    if parts.username or parts.query or parts.fragment:
        raise ValueError("give the address alone, with no login and no query")
    return parts.geturl().rstrip("/")


def load_settings() -> Settings:
    named = os.environ.get("NEXTLABEL_CONFIG")
    path = Path(named or "nextlabel.toml")
    written: dict[str, Any] = {}
    try:
        if named or path.exists():
            written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise NextlabelError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise NextlabelError(f"{path} cannot be read as UTF-8 TOML: {error}") from None
    secrets = os.environ.get("NEXTLABEL_SECRETS_DIR") or None
    if secrets and not Path(secrets).is_dir():
        raise NextlabelError(f"NEXTLABEL_SECRETS_DIR names {secrets}, which is no folder. Mend it.")
    own = {
        f"NEXTLABEL_{name.upper()}" for name in (*Settings.model_fields, "config", "secrets_dir")
    }
    # Only a warning: Kubernetes gives a service called nextlabel variables of this form.
    for name in os.environ:
        if name.upper().startswith("NEXTLABEL_") and name.upper() not in own:
            log.warning("%s is ignored: there is no such setting.%s", name, _nearest(name, own))
    try:
        return Settings(_secrets_dir=secrets, **written)
    except ValidationError as error:
        faults = "; ".join(map(_describe, error.errors()))
        raise NextlabelError(
            f"A setting is wrong ({faults}). Mend it in the environment or in {path}."
        ) from None


def _describe(fault: ErrorDetails) -> str:
    """Without the value, which may be a secret."""
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] != "extra_forbidden":
        return f"{name}: {fault['msg'].removeprefix('Value error, ')}"
    typed = str(fault["loc"][-1]).lower().removeprefix("nextlabel_")
    fields = Tuning.model_fields if len(fault["loc"]) > 1 else Settings.model_fields
    return f"{name}: no such setting.{_nearest(typed, fields)}"


def _nearest(name: str, names: Iterable[str]) -> str:
    return "".join(f" Is it {near}?" for near in get_close_matches(name, list(names), 1, 0.8))
