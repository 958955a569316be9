"""A config's interactions in the terms of the profile store."""

import polars as pl


def stored_rows(events: pl.DataFrame) -> pl.DataFrame:
    """Each row's user, then the fields of its `Event`."""
    rated = pl.col("rating").is_not_nan()
    return events.select(
        "user",
        pl.col("time").fill_nan(None),
        "domain",
        "item",
        # By way of text, or a single-precision 4.2 would be stored as 4.199999809.
        pl.when(rated).then(pl.col("rating").cast(pl.String).cast(pl.Float64)),
        # `like` is also what a row without a type is read as, and would misname a low rating.
        pl.when(~rated | (pl.col("type") != "like")).then("type"),
    )
