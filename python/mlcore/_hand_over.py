"""scikit-learn's own objects, under the names that mlcore does not implement."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# Without scikit-learn, only a list can tell these names from typing errors.
NAMES = {
    "ensemble": """
        AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor BaseEnsemble
        GradientBoostingClassifier GradientBoostingRegressor IsolationForest RandomTreesEmbedding
        StackingClassifier StackingRegressor VotingClassifier VotingRegressor
    """,
    "metrics": """
        ConfusionMatrixDisplay DetCurveDisplay DistanceMetric PrecisionRecallDisplay
        PredictionErrorDisplay RocCurveDisplay adjusted_mutual_info_score adjusted_rand_score
        calinski_harabasz_score check_scoring class_likelihood_ratios cluster completeness_score
        consensus_score coverage_error d2_brier_score d2_log_loss_score davies_bouldin_score
        dcg_score euclidean_distances fowlkes_mallows_score get_scorer get_scorer_names hinge_loss
        homogeneity_completeness_v_measure homogeneity_score label_ranking_average_precision_score
        label_ranking_loss make_scorer metric_at_thresholds mutual_info_score
        nan_euclidean_distances ndcg_score normalized_mutual_info_score pair_confusion_matrix
        pairwise pairwise_distances pairwise_distances_argmin pairwise_distances_argmin_min
        pairwise_distances_chunked pairwise_kernels rand_score silhouette_samples silhouette_score
        v_measure_score
    """,
    "tree": "",
}


def their_module(ours: str, wanted: str | None = None) -> ModuleType:
    """The counterpart of one of our modules. `wanted` is the full name that the user asked for."""
    if not find_spec("sklearn"):
        # `from ... import` would replace the message of an AttributeError with its own.
        raise ImportError(f"{wanted or ours} comes from scikit-learn: pip install scikit-learn")
    return import_module(ours.replace("mlcore", "sklearn", 1))


def their_name(ours: str, name: str) -> Any:
    """For the `__getattr__` of the module `ours`. It also finds names that the lists lack."""
    if name in NAMES[ours.removeprefix("mlcore.")].split():
        return getattr(their_module(ours, f"{ours}.{name}"), name)
    if not name.startswith("_") and find_spec("sklearn") and name in their_module(ours).__all__:
        return getattr(their_module(ours), name)
    raise AttributeError(f"module {ours!r} has no attribute {name!r}")
