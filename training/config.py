"""`segue.toml`."""

import tomllib
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from app.engine.feedback import STANDARD_MEANINGS, Meaning
from app.engine.items import Kind
from app.engine.manifest import POPULAR
from app.errors import SegueError, shown, unknown
from app.schema import Strict, describe
from training.encoders.fetch import DEFAULT_ENCODER
from training.signals import SIGNALS
from training.signals.base import Signal

MOST_DOMAINS = 16


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "") / path.expanduser()


def _beside_config_if_there(name: str, info: ValidationInfo) -> str:
    folder = _beside_config(Path(name), info)
    return str(folder) if folder.is_dir() else name


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"Unknown encoding {shown(name)}. Try utf-8 or cp1252") from None
    return name


File = Annotated[Path, AfterValidator(_beside_config)]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class TableConfig(Strict):
    columns: dict[str, str] = {}
    ignore: Names = []
    header: list[str] | None = Field(None, min_length=1)
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    quoted: bool = True
    sheet: str | None = None


class AttributesConfig(TableConfig):
    features: list[str] | None = None
    types: dict[str, Kind] = {}


class DomainConfig(AttributesConfig):
    items: File | None = None
    vectors: File | None = None


class WithUsers(TableConfig):
    path: File
    user_space: str | None = None

    @property
    def prefix(self) -> str:
        """What stands before each of its user ids."""
        return f"{self.user_space}:" if self.user_space else ""


class UsersConfig(WithUsers, AttributesConfig):
    segment_by: Names = []


class InteractionsConfig(WithUsers):
    domain: str | None = None
    type: str = "like"
    """Of the rows that give none."""
    rating_scale: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _scale_rises(self) -> Self:
        if self.rating_scale and self.rating_scale[0] >= self.rating_scale[1]:
            raise ValueError("rating_scale is [lowest, highest]")
        return self


class ModelConfig(Strict):
    """Any further key is a signal's name, and holds that signal's settings."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Any]

    signals: list[str] | None = None
    encoder: Annotated[str, AfterValidator(_beside_config_if_there)] = DEFAULT_ENCODER
    seed: int = Field(0, ge=0, lt=2**31)
    tuning_seconds: float = Field(60, ge=0)

    @model_validator(mode="after")
    def _names_signals(self, info: ValidationInfo) -> Self:
        for name in self.signals or []:
            if name not in SIGNALS:
                raise ValueError(unknown("signal", name, SIGNALS))
        for name in self.__pydantic_extra__:
            if name not in SIGNALS:
                raise ValueError(unknown("field", name, [*type(self).model_fields, *SIGNALS]))
            try:
                self.signal(name)
            except ValidationError as error:
                raise ValueError(f"{name}: {describe(error, SIGNALS[name])}") from None
            own = self.__pydantic_extra__[name]
            if "backbone" in own:
                own["backbone"] = _beside_config_if_there(str(own["backbone"]), info)
            if own.get("word_vectors"):
                own["word_vectors"] = str(_beside_config(Path(str(own["word_vectors"])), info))
        return self

    def wants(self, name: str) -> bool:
        """Whether a build is to fit this signal, if the data supports it."""
        if self.signals is None:
            return not SIGNALS[name].only_if_listed
        return name in (*self.signals, POPULAR)

    def signal(self, name: str) -> Signal:
        return SIGNALS[name].model_validate(self.__pydantic_extra__.get(name, {}))


class EvaluationConfig(Strict):
    cold_users: File | None = None
    valid: File | None = None
    test: File | None = None
    split_at: datetime | date | None = None

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if sum(map(bool, (self.cold_users, self.valid or self.test, self.split_at))) > 1:
            raise ValueError("Give only one of cold_users, valid and test, or split_at")
        return self


class SampleConfig(Strict):
    items: int | None = Field(None, ge=1)
    """In each domain."""
    users: int | None = Field(None, ge=1)


class Config(Strict):
    domains: dict[str, DomainConfig] = Field({}, max_length=MOST_DOMAINS)
    interactions: list[InteractionsConfig] = []
    events: dict[str, Meaning] = {}
    users: UsersConfig | None = None
    sample: SampleConfig | None = None
    model: ModelConfig = ModelConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @model_validator(mode="after")
    def _names_domains(self) -> Self:
        if not self.domains:
            raise ValueError(
                'There is no domain. Add one, such as [domains.books] with items = "..."'
            )
        for table in self.interactions:
            if table.domain is not None and table.domain not in self.domains:
                raise ValueError(f"interactions: {unknown('domain', table.domain, self.domains)}")
            if table.type not in self.meanings:
                raise ValueError(f"interactions: {unknown('type', table.type, self.meanings)}")
        return self

    @model_validator(mode="after")
    def _vectors_of_one_space(self) -> Self:
        if any(domain.vectors for domain in self.domains.values()):
            for name, domain in self.domains.items():
                if domain.vectors and not domain.items:
                    raise ValueError(f"domains.{name} has vectors, so it needs items too")
                if domain.items and not domain.vectors:
                    raise ValueError(
                        f"domains.{name} needs vectors too, from the same model as the other "
                        "domains', since items are compared across domains"
                    )
        return self

    @property
    def meanings(self) -> dict[str, Meaning]:
        return STANDARD_MEANINGS | self.events


def load_config(path: Path) -> Config:
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Config.model_validate(fields, context=path.parent)
    except OSError as error:
        raise SegueError(f"{path}: {error.strerror}.") from error
    except ValidationError as error:
        raise SegueError(f"{path}: {describe(error, Config)}") from error
    except UnicodeError as error:
        raise SegueError(f"{path}: a TOML file must be saved as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SegueError(f"{path}: {error}.") from error
