"""Write image embeddings as Parquet or CSV."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from wetread.errors import require_extra
from wetread.formats.tabular.rows import format_csv_lines
from wetread.records.embeddings import Embedding

_ROW_GROUP_SIZE = 4096  # also the number of vectors in memory


def write_embeddings_parquet(embeddings: Iterable[Embedding], path: Path) -> None:
    """Write the columns `path`, `embedding` (a list of float32, null on failure) and `error` to `path`.

    Raises:
        MissingExtraError: pyarrow is not installed.
    """
    with require_extra("Parquet", "notebook"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter
    schema = pa.schema({"path": pa.string(), "embedding": pa.list_(pa.float32()), "error": pa.string()})
    rows = (_make_row(embedding) | {"embedding": embedding.vector} for embedding in embeddings)
    with path.open("wb") as file, ParquetWriter(file, schema) as writer:
        while row_group := list(islice(rows, _ROW_GROUP_SIZE)):
            writer.write_table(pa.Table.from_pylist(row_group, schema))


def format_embeddings_csv(embeddings: Iterable[Embedding]) -> Iterator[str]:
    """Yield CSV lines with the columns `path`, `error`, and `embedding_0` onward."""
    remaining = iter(embeddings)
    leading, columns = [], []
    for embedding in remaining:  # the first vector gives the number of columns
        leading.append(embedding)
        if embedding.vector is not None:
            columns = [f"embedding_{index}" for index in range(len(embedding.vector))]
            break
    rows = (
        _make_row(each)
        | ({} if each.vector is None else dict(zip(columns, each.vector.tolist(), strict=True)))
        for each in chain(leading, remaining)
    )
    yield from format_csv_lines(("path", "error", *columns), rows)


def _make_row(embedding: Embedding) -> dict[str, object]:
    # A file name may hold bytes that are not UTF-8, which Parquet's strings may not.
    return {
        "path": embedding.image.encode(errors="backslashreplace").decode(),
        "error": embedding.error and embedding.error.cause,
    }
