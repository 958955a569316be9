"""Users' histories and attributes: one store protocol, kept in SQLite or in Redis."""

from app.profiles.redis_store import RedisStore
from app.profiles.sqlite_store import SqliteStore
from app.profiles.store import ProfileStore
from app.settings import Settings


def store_for(settings: Settings) -> ProfileStore:
    if settings.redis_url is None:
        return SqliteStore(settings.state_dir)
    url = settings.redis_url.get_secret_value()
    return RedisStore(url, settings.profile_ttl, settings.redis_timeout)
