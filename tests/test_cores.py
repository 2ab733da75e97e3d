import os

import pytest
from dask import system

import jldvideo
from jldvideo import cores as module
from jldvideo.cores import cores
from tests.support import filtered

V1 = "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n0::/"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.skipif(not system.LINUX, reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("memberships", "files", "expected", "dask_knows"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2, True),
        ("0::/", {"cpu.max": "50000 100000"}, 1, True),
        ("0::/", {"cpu.max": "max 100000"}, 64, True),
        ("0::/", {"cpu.max": "9900000 100000"}, 64, True),
        ("0::/pods/a", {"pods/a/cpu.max": "250000 100000"}, 3, True),
        (V1, v1("cpu,cpuacct", "400000"), 4, True),
        (V1, v1("cpuacct,cpu", "-1"), 64, True),
        ("", {}, 64, True),
        ("0::/pods/a", {"pods/a/cpu.max": "max 100000", "pods/cpu.max": "200000 100000"}, 2, False),
        ("0::/pods.slice:cri:a", {"pods.slice:cri:a/cpu.max": "200000 100000"}, 2, False),
        (V1, v1("cpu/docker/a", "300000"), 3, False),
    ],
)
def test_a_containers_quota_on_a_large_host(memberships, files, expected, dask_knows, tmp_path, monkeypatch):
    for name, text in (
        {f"sys/fs/cgroup/{name}": files[name] for name in files} | {"proc/self/cgroup": memberships}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text and f"{text}\n")
    monkeypatch.setattr(module, "_MEMBERSHIPS", tmp_path / "proc/self/cgroup")
    monkeypatch.setattr(module, "_CGROUP", tmp_path / "sys/fs/cgroup")
    monkeypatch.setattr(system, "open", lambda name: (tmp_path / name[1:]).open(), raising=False)
    monkeypatch.setattr(system, "psutil", None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64, raising=False)
    assert (cores(), cores(5)) == (expected, 5)
    assert not dask_knows or system.cpu_count() == expected


def test_this_machine():
    assert 1 <= cores() <= system.CPU_COUNT


@pytest.mark.skipif(not hasattr(os, "sched_getscheduler"), reason="Linux's scheduler")
def test_an_av1_search_leaves_its_caller_at_ordinary_priority(source, tmp_path):
    before = os.sched_getscheduler(0)
    jldvideo.search(filtered(source, "trim=end_frame=8", tmp_path / "a.mp4"), target=0.1, codec="svt-av1", preset="11")
    assert os.sched_getscheduler(0) == before
