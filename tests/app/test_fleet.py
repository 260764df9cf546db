"""Many bundles at once: on this machine's cores, and on a Dask cluster on loopback."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import upheld

GOLDEN = Path(__file__).resolve().parents[2] / "fixtures" / "format-1"


@pytest.fixture
def bundles(tmp_path):
    paths = [shutil.copy(GOLDEN / "golden.upheld", tmp_path / f"{number}.upheld") for number in range(30)]
    paths[1].write_bytes(paths[1].read_bytes()[:-500])
    paths[2].unlink()
    return paths


def test_a_failing_bundle_hides_no_other(bundles, run):
    listed = " ".join(each.name for each in bundles[:4])
    lines = run(f"verify {listed} --key {GOLDEN / 'key.txt'} --json", 5).lines
    assert [(each["source"], each["ok"]) for each in lines] == [(f"{n}.upheld", n in (0, 3)) for n in range(4)]
    lines = run(f"impact {listed} --json", 5).lines
    assert [(bool(each["changes"]), bool(each["error"])) for each in lines] == [
        (n in (0, 3), n in (1, 2)) for n in range(4)
    ]


@contextmanager
def worker(address):
    options = ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
    with subprocess.Popen([sys.executable, "-m", "distributed.cli.dask_worker", address, *options]) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_cluster_gives_every_result_though_a_worker_is_killed(bundles):
    settings = {"n_workers": 0, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(**settings) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        address = cluster.scheduler_address
        with worker(address) as doomed, worker(address):
            client.wait_for_workers(2, timeout=60)
            running = pool.submit(upheld.verify, bundles, key=GOLDEN / "key.txt", scheduler=address)
            while not (all(busy := client.processing().values()) or running.done()):
                time.sleep(0.01)
            doomed.kill()
            assert all(busy) and [each.ok for each in running.result(60)] == [n not in (1, 2) for n in range(30)]
            assert upheld.impact(bundles[:3], scheduler=address) == upheld.impact(bundles[:3])
