"""Nothing listens beyond loopback. These run in a network namespace of their own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
MANUAL = (TESTS.parent / "docs/clusters.md").read_text(encoding="utf-8")

# Prints, for each scenario, the addresses that were listening while its data was being read.
PROGRAM = """
import json, sys
import dask.array as da, numpy as np, psutil
import mlcore.dask, mlcore.dask._sizing
from dask_cases import LOOPBACK_OPTIONS, hist_regressor
from distributed import Client
from mlcore.ensemble import RandomForestRegressor

def list_listeners():
    return [each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN"]

def list_listeners_of_cluster(client):
    with client:
        return list_listeners()

def list_listeners_of_fit(estimator):
    listeners, X = [], np.arange(200.0).reshape(-1, 2)
    def read_block(block):
        listeners.append(list_listeners())
        return block
    mlcore.dask.fit(estimator, da.from_array(X, (50, 2)).map_blocks(read_block, meta=X), X[:, 0])
    assert listeners
    return sum(listeners, [])

sockets = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and sockets.append(event))
results = {"small fit": list_listeners_of_fit(hist_regressor())}
mlcore.dask._sizing.should_use_single_task = lambda *_: False
results["large fit"] = list_listeners_of_fit(hist_regressor())
results["large forest"] = list_listeners_of_fit(RandomForestRegressor(2))
results["sockets"] = sockets.copy()
results["manual"] = list_listeners_of_cluster(eval(sys.argv[1]))
results["processes"] = list_listeners_of_cluster(Client(n_workers=1, **LOOPBACK_OPTIONS))
results["threads"] = list_listeners_of_cluster(Client(processes=False, **LOOPBACK_OPTIONS))
results["default"] = list_listeners_of_cluster(Client(processes=False, dashboard_address=None))
print(json.dumps(results))
"""

pytestmark = pytest.mark.xdist_group("network namespace")


def find_namespace_command():
    """A prefix that runs a command in a new network namespace. Only root can do without `-r`."""
    for flags in ("-n", "-rn"):
        prefix = ["unshare", flags, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        try:
            subprocess.run([*prefix, "true"], check=True, capture_output=True)
        except OSError, subprocess.CalledProcessError:
            continue
        return prefix
    pytest.skip("network namespaces are not available")


@pytest.fixture(scope="module")
def listeners():
    (recipe,) = re.findall(r"^with (Client\(.*\)) ?:", MANUAL, re.MULTILINE)
    command = [*find_namespace_command(), sys.executable, "-c", PROGRAM, recipe]
    return json.loads(subprocess.check_output(command, cwd=TESTS, timeout=300))


@pytest.mark.parametrize("scenario", ["small fit", "large fit", "large forest", "sockets"])
def test_a_fit_without_a_client_opens_no_socket(listeners, scenario):
    assert listeners[scenario] == []


@pytest.mark.parametrize("scenario", ["manual", "processes", "threads"])
def test_our_clusters_listen_only_on_loopback(listeners, scenario):
    assert set(listeners[scenario]) == {"127.0.0.1"}


def test_a_listener_on_all_interfaces_is_detected(listeners):
    assert "0.0.0.0" in listeners["default"]
