"""A model as one SQL expression."""

from collections.abc import Sequence

from mlcore._errors import check_choice, invalid, is_int
from mlcore._export.description import Description, Names, labels_of
from mlcore._export.dialects import DIALECTS
from mlcore._export.sql_cases import Cases, write_constant
from mlcore._export.sql_conditions import ConditionWriter
from mlcore._export.sql_ensembles import NESTING_AROUND, EnsembleWriter
from mlcore._export.sql_size import SizeEstimate
from mlcore._import import as_model
from mlcore._input.coded_schema import CodedSchema
from mlcore._model.model import Model


def export_sql(
    decision_tree: object,
    *,
    dialect: str,
    feature_names: Names = None,
    class_names: Names = None,
    output: int | None = None,
    probability_of: object = None,
    offset: str | Sequence[str] | None = None,
) -> str:
    """An expression that equals `predict`, or else the probability of one class.

    It takes a tree, a forest or a boosted model. One with several outputs needs `output`, the index
    of the one to predict. `offset` names a column of offsets for each raw score of a boosted model.
    """
    check_choice("dialect", dialect, list(DIALECTS))
    model, literal = as_model(decision_tree), DIALECTS[dialect].literal
    output = _check_output(model, output)
    labels = labels_of(model, class_names)[output] if model.classes else []
    if probability_of is not None and probability_of not in labels:
        raise invalid("probability_of", "one of the model's classes", probability_of)
    class_index = None if probability_of is None else labels.index(probability_of)
    offset_columns = _check_offset_columns(model, offset)
    if isinstance(model.schema, CodedSchema):
        model.schema.require_categories("SQL", model.tested_features, has_rows=False)
    if len(labels) == 1:
        return write_constant(literal(labels[0] if class_index is None else 1.0))

    names = None if feature_names is None else tuple(feature_names)
    if model.combination:
        ensemble = EnsembleWriter(model, dialect, output, class_index, offset_columns)
        trees = [Description(model.member(index), names) for index in range(model.n_trees)]
        size = SizeEstimate(trees, ensemble.count_copies(), label_length=0)
    else:
        trees = [Description(model, names, class_names)]
        label_lengths = [len(str(label)) for label in labels if class_index is None]
        size = SizeEstimate(trees, copy_count=1, label_length=min(label_lengths, default=0))
    conditions = ConditionWriter(
        trees[0], model.tested_features, size.encoded_features, offset_columns, dialect
    )
    cases = [Cases(tree, conditions) for tree in trees]
    outer_nesting = NESTING_AROUND * bool(model.combination) + bool(offset_columns)
    _check_nesting(cases, outer_nesting + conditions.nesting, dialect)

    def write_leaf(leaf: int) -> str:
        return literal(trees[0].get_value(leaf, output, class_index))

    body = ensemble.text(cases, labels) if model.combination else cases[0].text(write_leaf)
    sql = conditions.bind_category_indices(body)
    size.check_length(len(sql))
    return sql


def _check_output(model: Model, output: int | None) -> int:
    count = model.n_outputs
    if not (count == 1 if output is None else is_int(output) and 0 <= output < count):
        raise invalid("output", f"the index of one of the model's {count} outputs", output)
    return output or 0


def _check_offset_columns(model: Model, offset: str | Sequence[str] | None) -> list[str]:
    if offset is None:
        return []
    score_count = len(model._require_base_scores())
    columns = list(offset) if isinstance(offset, list | tuple) else [offset]
    if len(columns) != score_count or not all(isinstance(name, str) for name in columns):
        raise invalid("offset", f"{score_count} column name(s), one for each raw score", offset)
    return list(map(str, columns))


def _check_nesting(trees: list[Cases], outer_nesting: int, dialect: str) -> None:
    nesting = max(tree.nesting for tree in trees)
    if nesting > (limit := DIALECTS[dialect].deepest_nesting - outer_nesting):
        raise ValueError(
            f"A tree needs {nesting} nested CASEs, too many for {dialect}: fit it with "
            f"max_leaf_nodes={2**limit} or fewer"
        )
