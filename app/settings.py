"""Settings, from `SEGUE_*` variables."""

from pathlib import Path

from platformdirs import user_cache_path, user_state_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SEGUE_", env_ignore_empty=True)

    models: Path = Path("models")
    state_dir: Path = Field(default_factory=lambda: user_state_path("segue"))
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("segue"))
    redis_url: SecretStr | None = None
    profile_ttl: int = Field(default=3600, gt=0)
    api_key: SecretStr = SecretStr("")

    @property
    def api_keys(self) -> list[str]:
        keys = (key.strip() for key in self.api_key.get_secret_value().split(","))
        return [key for key in keys if key]
