"""The tables of other libraries."""

from typing import Any

from pyepi.errors import InputError, import_extra


def is_frame(table: Any) -> bool:
    """Of pandas, polars or Arrow. A lazy table is one too, though it cannot be read."""
    return any(hasattr(table, name) for name in ("collect_schema", "__arrow_c_stream__", "columns"))


def as_pandas(table: Any) -> Any:
    """A polars or Arrow table as a DataFrame. Anything else is returned as it is."""
    if hasattr(table, "collect_schema") and hasattr(table, "collect"):
        raise InputError("This table is lazy. Call its collect() first.")
    if hasattr(table, "iloc") or not hasattr(table, "__arrow_c_stream__"):
        return table
    arrow = import_extra("pyarrow", "parquet", "Reading a polars or Arrow table")
    try:
        # A float cannot hold a long ID, so whole numbers beside missing ones stay as they are.
        return arrow.table(table).to_pandas(integer_object_nulls=True)
    except arrow.ArrowException as error:
        raise InputError(f"This is not a table that can be read: {error}") from error
