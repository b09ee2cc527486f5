"""Parquet packs a repeated value into a few bytes, so lists and texts are measured before they are unpacked."""

from collections.abc import Iterator
from typing import Any

from projects.errors import Invalid
from projects.tables import limits

PASSES = 20  # each batch of a measurement copies the texts met so far, so a row group gets few batches


def check_value_counts(file: Any) -> None:
    """From the file's footer alone. A wide value of fixed length counts once for each eight bytes."""
    lists = [(at, column) for at, column in enumerate(file.schema) if column.max_repetition_level]
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        values = sum(group.column(at).num_values * max(column.length // 8, 1) for at, column in lists)
        if values > limits.LISTED_VALUES:
            raise Invalid(
                f"The lists in a row group hold more than the limit of {limits.LISTED_VALUES:,} values. "
                "Write smaller groups."
            )


def longest_delta_texts(file: Any, group: int) -> int:
    """The most that one row's delta-encoded texts can unpack to. Refuses lists of them that could be too large.

    Such a text may repeat the one before it at no cost, and pyarrow cannot measure it without unpacking it. All that
    is known is that none is longer than its whole column.
    """
    chunks, size = file.metadata.row_group(group), 0
    for at, column in enumerate(file.schema):
        chunk = chunks.column(at)
        repeats = set(chunk.encodings) & {"DELTA_BYTE_ARRAY", "RLE_DICTIONARY", "PLAIN_DICTIONARY"}
        if is_delta_text(chunk) and repeats:
            size += chunk.total_uncompressed_size * (chunk.num_values if column.max_repetition_level else 1)
            if size > limits.UNPACKED_BYTES:
                raise Invalid(
                    f"The lists in {column.path!r} hold text in a delta encoding, which could unpack to more than the "
                    f"limit of {limits.UNPACKED_BYTES // limits.MEGABYTE} MB. "
                    "Write it with pyarrow's defaults, or as JSONL."
                )
    return size


def is_delta_text(chunk: Any) -> bool:
    return chunk.physical_type == "BYTE_ARRAY" and any(name.startswith("DELTA") for name in chunk.encodings)


def row_sizes(packed: Any, group: int) -> Iterator[int]:
    """The least size of each row's lists, in characters. `packed` reads texts as dictionaries."""
    if lists := [column.path for column in packed.schema if column.max_repetition_level]:
        rows = packed.metadata.row_group(group).num_rows // PASSES + 1
        for batch in packed.iter_batches(rows, [group], lists, use_threads=False):
            yield from _sizes(batch.to_struct_array()).tolist()


def _sizes(array: Any) -> Any:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _sizes(array.storage)
    if pa.types.is_dictionary(kind):
        measure = pc.utf8_length if pa.types.is_string(kind.value_type) else pc.binary_length
        return measure(array.dictionary).take(array.indices).fill_null(0).to_numpy()
    if pa.types.is_struct(kind):
        return sum(map(_sizes, array.flatten()), np.zeros(len(array), np.int64))
    if pa.types.is_map(kind):
        return _sizes(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if not pa.types.is_nested(kind):
        return np.zeros(len(array), np.int8)
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    if lengths.max(initial=0) > limits.ROW_CHARACTERS:
        return lengths
    totals = np.concatenate([[0], np.cumsum(_sizes(pc.list_flatten(array)), dtype=np.int64)])
    return lengths + np.diff(totals[np.cumsum(lengths)], prepend=0)
