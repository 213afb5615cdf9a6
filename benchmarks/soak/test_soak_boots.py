"""Many boots, and boots that are cut short."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from testbench import Testbench

SIGNALS = [signal.SIGKILL, signal.SIGINT]
PHASES = ["creating the network", "starting 5 hosts", "waiting for the nodes"]


def read_until(stream, text):
    assert any(text in line for line in stream), f"{text!r} never came"


def test_100_boots_four_at_a_time_leave_nothing(bench):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: bench.step(), range(100)))
    bench.assert_clean()


def test_20_boots_of_a_thousand_nodes_leave_nothing(bench):
    look = "sinfo -h -o '%D %t'; srun -w n1,n500,n1000 hostname | sort"
    for _ in range(20):
        done = bench.finish(bench.start("run", "--nodes", "1000", "--", "sh", "-c", look))
        assert (done.returncode, done.stdout) == (0, "1000 idle\nn1\nn1000\nn500\n"), done
    bench.assert_clean()


@pytest.mark.parametrize("sent", SIGNALS)
@pytest.mark.parametrize(
    ("phase", "delay"), [(phase, 0) for phase in PHASES] + [(PHASES[1], 0.15), (PHASES[1], 0.5)]
)
def test_a_signal_in_any_phase_of_a_boot(bench, sent, phase, delay):
    process = bench.start("run", "--name", "again", "--", "sleep", "600")
    read_until(process.stderr, phase)
    time.sleep(delay)
    os.killpg(process.pid, sent)
    assert bench.finish(process).returncode in (-signal.SIGKILL, 130)
    bench.step("--name", "again")
    bench.assert_clean()


@pytest.mark.parametrize("sent", SIGNALS)
@pytest.mark.parametrize("delay", [0, 0.2])
def test_a_signal_during_the_removal(bench, sent, delay):
    process = bench.start("run", "--name", "again", "--", "echo", "done")
    read_until(process.stdout, "done")
    time.sleep(delay)
    os.killpg(process.pid, sent)
    bench.finish(process)
    bench.step("--name", "again")
    bench.assert_clean()


@pytest.mark.parametrize("sent", SIGNALS)
def test_a_signal_during_an_image_build(bench, sent):
    for layer in bench.layers[:0:-1]:
        bench.engine.api.remove_image(layer)
    process = bench.start("run", "--", "true")
    read_until(process.stderr, "building the bridge layer")
    time.sleep(1.5)
    os.killpg(process.pid, sent)
    assert bench.finish(process).returncode in (-signal.SIGKILL, 130)
    bench.step()
    bench.assert_clean()


@pytest.mark.parametrize("moment", ["starting 5 hosts", "running"])
def test_the_engine_dies(bench, moment):
    process = bench.start("run", "--", "echo running >&2; sleep 600")
    read_until(process.stderr, moment)
    os.kill(bench.private.pid(), signal.SIGKILL)
    done = bench.finish(process)
    print(done.stderr)
    assert done.returncode == 3 and "does not answer" in done.stderr
    bench.step()
    bench.assert_clean()


def test_the_address_pool_runs_out(bench, monkeypatch):
    monkeypatch.setitem(bench.env, "SLURMBED_ADDRESS_POOL", "198.19.252.0/23")
    assert bench.finish(bench.start("up")).returncode == 0
    done = bench.finish(bench.start("run", "true"))
    assert done.returncode == 3 and "has no free subnet" in done.stderr
    assert bench.finish(bench.start("down")).returncode == 0
    bench.step()
    bench.assert_clean()


def test_the_disk_fills(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3g", "soak", tmp_path], check=True)
    try:
        with Testbench(tmp_path).running() as bench:
            for room in (0, 200, 400, 600, 800):
                disk = os.statvfs(tmp_path)
                with (tmp_path / "filler").open("wb") as filler:
                    size = disk.f_bavail * disk.f_frsize - room * 1024
                    os.posix_fallocate(filler.fileno(), 0, size)
                done = bench.finish(bench.start("run", "true"))
                print(f"{room} kB free: {done.stderr}")
                assert (done.returncode == 0 and room) or "disk is full" in done.stderr
                (tmp_path / "filler").unlink()
                bench.step()
                bench.assert_clean()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
