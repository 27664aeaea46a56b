"""`mlcore.dask.fit`."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from mlcore.dask._cluster_job import ClusterJob, find_current_worker
from mlcore.dask._job import Job
from mlcore.dask._local_job import LocalJob
from mlcore.dask._outcome import issue_attached_warnings
from mlcore.dask._pairing import pair_partitions


def fit[Estimator](
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
) -> Estimator:
    """Fits a boosted model or a forest on a Dask frame or array, and returns the same estimator.

    A boosted model equals that of a local fit, bit for bit. So does a forest, if the data fits in
    one worker. A fit that fails or is interrupted leaves the estimator as it was. `groups` is for
    `BoostedTrees*`.
    """
    # These import scikit-learn, which scoring need not wait for.
    from mlcore.dask._boosting import fit_boosting
    from mlcore.dask._forest import fit_forest
    from mlcore.dask._single_task import fit_in_single_task
    from mlcore.dask._sizing import should_use_single_task
    from mlcore.ensemble._base import BaseForest
    from mlcore.ensemble._boosting.base import BaseBoosting
    from mlcore.tree._base import BaseDecisionTree

    if isinstance(estimator, BaseDecisionTree):
        raise TypeError(
            "A single tree needs all its rows in one process. Fit it locally, on X.compute() or a "
            "sample. On Dask, fit a forest or a boosted model from mlcore.ensemble"
        )
    if not isinstance(estimator, BaseBoosting | BaseForest):
        raise TypeError(
            "Expected a forest or a boosted model from mlcore.ensemble, but got "
            f"{type(estimator).__name__}"
        )
    if getattr(estimator, "warm_start", False) and hasattr(estimator, "model_"):
        raise ValueError("mlcore.dask.fit cannot add to a fitted model: set warm_start=False")
    estimator._require_y(y)
    if groups is not None and not hasattr(estimator, "cv"):
        raise TypeError(
            f"groups is for BoostedTrees*, but the estimator is {type(estimator).__name__}"
        )
    if getattr(estimator, "scoring", "loss") != "loss" and vars(estimator)["early_stopping"]:
        raise ValueError("mlcore.dask.fit stops early by the loss alone: set scoring='loss'")
    with _open_job() as job:
        partitions = pair_partitions(X, y=y, sample_weight=sample_weight, groups=groups)
        try:
            if should_use_single_task(job, estimator, partitions):
                fit_in_single_task(job, estimator, partitions)
            elif isinstance(estimator, BaseForest):
                fit_forest(job, estimator, partitions)
            else:
                fit_boosting(job, estimator, partitions, groups is not None)
        except Exception as error:
            issue_attached_warnings(error)
            raise
    return estimator


@contextmanager
def _open_job() -> Iterator[Job]:
    """On the current client, or else on threads of this process."""
    from distributed import get_client, worker_client

    with ExitStack() as stack:
        if find_current_worker():
            # This frees the calling task's thread, which the fit's own tasks may need.
            job: Job = ClusterJob(stack.enter_context(worker_client()))
        else:
            try:
                job = ClusterJob(get_client())
            except ValueError:
                job = LocalJob()
        yield stack.enter_context(closing(job))
