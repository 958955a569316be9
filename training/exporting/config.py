"""The `segue.toml` of an export."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from app.engine.feedback import STANDARD_MEANINGS, Meaning
from training.config import Config
from training.data.tables import Tables
from training.exporting.catalogs import Catalog
from training.exporting.folder import EVENTS, HISTORY, SHOWN, USERS, Draft
from training.exporting.sheets import LOWEST_RATING


def config_text(
    draft: Draft,
    catalogs: Mapping[str, Catalog],
    meanings: Mapping[str, Meaning],
    own: Tables | None,
) -> str:
    """The tables are already renamed, scaled and sampled, so those settings are not carried."""
    fields: dict[str, Any] = {
        "domains": {name: _domain(name, catalog, draft, own) for name, catalog in catalogs.items()},
        "interactions": [
            {"path": name} | ({} if name == SHOWN else {"rating_scale": [LOWEST_RATING, 5]})
            for name in (HISTORY, EVENTS, SHOWN)
            if name in draft.rows
        ],
        "events": {n: m.model_dump() for n, m in meanings.items() if m != STANDARD_MEANINGS.get(n)},
        "users": _users(own) if USERS in draft.rows else None,
    }
    if own:
        for name, path in carried_vectors(own.config, catalogs).items():
            fields["domains"][name]["vectors"] = str(path.resolve())
        fields["model"] = own.config.model.model_dump(exclude_unset=True, exclude_none=True)
        if (encoder := Path(own.config.model.encoder)).is_dir():
            fields["model"]["encoder"] = str(encoder.resolve())
        fields["evaluation"] = {
            name: str(value.resolve()) if isinstance(value, Path) else value
            for name, value in own.config.evaluation
            if value is not None
        }
    return tomlkit.dumps({name: value for name, value in fields.items() if value})


def carried_vectors(config: Config, catalogs: Mapping[str, Catalog]) -> dict[str, Path]:
    """The team's files of vectors, by domain. A build needs one for every item, or for none."""
    if any(catalog.has_added_items for catalog in catalogs.values()):
        return {}
    return {name: domain.vectors for name, domain in config.domains.items() if domain.vectors}


def _domain(name: str, catalog: Catalog, draft: Draft, own: Tables | None) -> dict[str, Any]:
    if catalog.file not in draft.rows:
        return {}
    fields: dict[str, Any] = {"items": catalog.file}
    if own and name in own.catalogs and own.config.domains[name].features is not None:
        fields["features"] = own.catalogs[name].features
    return fields | ({"types": catalog.kinds} if catalog.kinds else {})


def _users(own: Tables | None) -> dict[str, Any]:
    fields: dict[str, Any] = {"path": USERS}
    if own and own.config.users:
        fields["segment_by"] = own.users.segment_by
        if own.config.users.features is not None:
            fields["features"] = own.users.features
        fields["types"] = own.users.kinds
    return fields
