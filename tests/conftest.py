import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty folder for commands. Batches are made small, so that small files have several."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mlcore.cli._sources._batch_rows", lambda columns: 64)
    monkeypatch.setattr("mlcore.cli._text_files.BLOCK_BYTES", 256)
    monkeypatch.setattr("mlcore.cli._decoding.HEAD_BYTES", 4096)


@pytest.fixture
def held_out_masks(monkeypatch):
    """Collects a mask of the rows that each `mlcore fit` holds out."""
    from mlcore.cli._holdout import split_rows

    masks = []

    def record_split(*arguments):
        split = split_rows(*arguments)
        masks.append(split.validation_weights > 0)
        return split

    monkeypatch.setattr("mlcore.cli._fit.split_rows", record_split)
    return masks


@pytest.fixture(scope="module")
def client():
    """A real cluster of two processes."""
    import dask
    from dask_cases import LOOPBACK_OPTIONS
    from distributed import Client, LocalCluster

    options = LOOPBACK_OPTIONS | {"silence_logs": 50}
    with (
        # Dask would give up on a killed worker that is slow to start again.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def threaded_client():
    """A cluster of two workers in this process, which starts quickly."""
    from dask_cases import LOOPBACK_OPTIONS
    from distributed import Client

    options = LOOPBACK_OPTIONS | {"processes": False, "silence_logs": 50}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


@pytest.fixture
def distributed_fit(monkeypatch):
    """Has `mlcore.dask.fit` distribute data of any size."""
    monkeypatch.setattr("mlcore.dask._sizing.should_use_single_task", lambda *_: False)


@pytest.fixture(params=["single task", "distributed"])
def each_fit_path(request):
    """Runs a test once for each way in which `mlcore.dask.fit` can fit small data."""
    if request.param == "distributed":
        request.getfixturevalue("distributed_fit")
