"""The columns that `predict --reasons` adds."""

from typing import Any

import numpy as np
import pyarrow as pa

from mlcore._input.arrays import Array
from mlcore._input.tables import Table
from mlcore._model.model import Model
from mlcore.cli._texts import TEXT
from mlcore.inspection import shap_values
from mlcore.inspection._values import largest

# A batch has a SHAP value for every feature and class, so it is explained a part at a time.
MOST_VALUES = 1 << 22


def reasons(
    model: Model, table: Table, count: int, label: object, predicted: Array, n_jobs: int | None
) -> dict[str, Any]:
    """Of more than two classes, the `predicted` one is explained, which offsets can change."""
    rows = max(MOST_VALUES // (model.n_features * model.max_n_classes), 64)
    parts = [
        _of_part(
            model, _part(table, start, rows), count, label, predicted[start : start + rows], n_jobs
        )
        for start in range(0, table.rows or 1, rows)
    ]
    return {name: pa.chunked_array(part[name] for part in parts) for name in parts[0]}


def _part(table: Table, start: int, rows: int) -> Table:
    rows = min(rows, table.rows - start)
    return table._replace(rows=rows, stored=lambda place: table.stored(place).slice(start, rows))


def _of_part(
    model: Model, table: Table, count: int, label: object, predicted: Array, n_jobs: int | None
) -> dict[str, Any]:
    explained = shap_values(model, table, n_jobs=n_jobs)
    contributions = (
        explained.values[np.arange(table.rows), :, predicted]
        if model.max_n_classes > 2
        else explained._of_each_row(label)
    )
    features, values = largest(contributions, count)
    names, columns = pa.array(explained.feature_names, TEXT), {}
    for rank, (feature, value) in enumerate(zip(features.T, values.T, strict=True), 1):
        columns[f"reason_{rank}"] = names.take(pa.array(feature, mask=feature < 0))
        columns[f"contribution_{rank}"] = pa.array(value)
    return columns
