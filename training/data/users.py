"""Reads the users and their attributes."""

from app.errors import SegueError, unknown
from app.tables.reader import column_name, read_table
from training.config import UsersConfig
from training.data.attributes import feature_columns, one_row_each, read_attributes
from training.data.dataset import Users
from training.data.notes import Notes


def read_users(config: UsersConfig) -> tuple[Users, Notes]:
    table = read_table(config.path, ["user_id"], config.columns, config.encoding)
    notes = Notes.of(table)
    table = one_row_each(table, "user_id", notes)
    kinds, rows = read_attributes(table, ["user_id"], {}, config.types, notes)
    segment_by = [column_name(name) for name in config.segment_by]
    for name in segment_by:
        if name not in kinds:
            raise SegueError(f"{table.name}: segment_by: {unknown('column', name, kinds)}")
    space = f"{config.user_space}:" if config.user_space else ""
    values = {space + user: row for user, row in zip(table.frame["user_id"], rows, strict=True)}
    notes.kept = f"{len(rows):,} users, {sum(map(bool, rows)):,} with attributes"
    features = feature_columns(table, kinds, config.features, notes)
    return Users(values, kinds, features, segment_by), notes
