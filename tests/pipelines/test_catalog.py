"""Catalogs on real schedulers, with workers in processes of their own."""

import csv
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress

import dask
import psutil
import pytest
from distributed import LocalCluster, WorkerPlugin
from pyarrow import parquet

import jldvideo
from examples.make import scene, write
from jldvideo import JldError
from jldvideo.files import Guard
from jldvideo.folder import open_folder
from jldvideo.pipelines.catalog import run as catalog_module
from jldvideo.pipelines.catalog.cluster import local_client
from jldvideo.store import Store
from tests.server import serving
from tests.support import COMMAND, RETIME, cli, ffmpeg, filtered


@pytest.fixture(scope="module")
def client():
    with local_client([], 2) as client:
        yield client


def manifest(folder, rows, header=("reference", "distorted")):
    with (folder / "pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return folder / "pairs.csv"


def results(out):
    with (out / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def stored(out):
    if not (out / "jldvideo.sqlite").exists():
        return 0
    with closing(sqlite3.connect(out / "jldvideo.sqlite")) as database:
        tables = database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        return tables and database.execute("SELECT count(*) FROM records WHERE record LIKE '%ci95%'").fetchone()[0]


@pytest.fixture(scope="module")
def library(media):
    """Ten titles of two encodes each, and what `score` says of them."""
    folder, rows = media / "library", []
    folder.mkdir()
    for number in range(10):
        write(folder / f"{number}.mp4", scene(12, 192, 108, seed=number), crf=10)
        rows += [
            (f"{number}.mp4", ffmpeg(folder / f"{number}.mp4", f"-crf {crf}", folder / f"{number}_{crf}.mp4").name)
            for crf in (24, 36)
        ]
    return manifest(folder, rows), {
        encode: jldvideo.score(folder / reference, folder / encode).jld for reference, encode in rows
    }


def assert_undisturbed(out, expected):
    rows = results(out)
    assert [row["distorted"] for row in rows] == list(expected) and stored(out) == len(expected)
    assert [float(row["jld"]) for row in rows] == pytest.approx(list(expected.values()), rel=1e-3)


@pytest.mark.parametrize("seed", range(int(os.environ.get("JLDVIDEO_CHAOS_SEEDS", 1))))
def test_workers_die_and_files_come_and_go(seed, library, client, tmp_path):
    folder = shutil.copytree(library[0].parent, tmp_path / "library")
    chance, dropped, over = random.Random(seed), set(), threading.Event()
    kills_at = sorted(chance.sample(range(1, 15), 2))

    def drop_files():
        files = sorted(folder.glob("*.mp4"))
        while not over.is_set():
            path = chance.choice(files)
            dropped.add(str(path))
            hidden = path.rename(tmp_path / "hidden")
            over.wait(chance.expovariate(3))
            hidden.rename(path)

    def kill_workers(event):
        if kills_at and event.done >= kills_at[0]:
            pid = client.cluster.workers[kills_at.pop(0) % 2].pid
            with suppress(ProcessLookupError, TypeError):  # It is dead already.
                os.kill(pid, signal.SIGKILL)

    (dropper := threading.Thread(target=drop_files)).start()
    try:
        columns = jldvideo.catalog(folder / "pairs.csv", tmp_path / "out", client=client, on_progress=kill_workers)
    finally:
        over.set()
        dropper.join()
    assert not kills_at and "ok" in columns["status"]
    for *pair, jld, error in zip(*map(columns.get, ("reference", "distorted", "jld", "error")), strict=True):
        if error:
            assert jld is None and error.partition(": ")[0] in dropped & {str(folder / name) for name in pair}
            assert "No such file" in error or "changed while" in error
        else:
            assert jld == pytest.approx(library[1][pair[1]], rel=1e-3)
    jldvideo.catalog(folder / "pairs.csv", tmp_path / "out", client=client)
    assert_undisturbed(tmp_path / "out", library[1])
    client.wait_for_workers(2)


def test_a_killed_client_that_listened_on_loopback_only(library, tmp_path):
    with subprocess.Popen([*COMMAND, "catalog", library[0], "--out", tmp_path]) as process:
        while stored(tmp_path) < 2:
            assert process.poll() is None
            time.sleep(0.02)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        addresses = {c.laddr.ip for member in family for c in member.net_connections() if c.status == "LISTEN"}
        process.kill()
    assert addresses == {"127.0.0.1"} and stored(tmp_path) < 20
    run = cli("catalog", library[0], "--out", tmp_path)
    assert (run.returncode, run.stderr) == (0, "")
    assert_undisturbed(tmp_path, library[1])
    assert all(not member.is_running() or member.status() == psutil.STATUS_ZOMBIE for member in family)


def test_a_full_disk(library, client, tmp_path):
    command = ("catalog", library[0], "--out", tmp_path, "--scheduler", client.scheduler.address)
    # Past this limit writes fail, as on a full disk: first the store's, and then the report's.
    for limit, partly in ((30_000, True), (1_000_000, False)):
        run = cli(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))  # noqa: B023
        assert run.returncode == 2 and str(tmp_path) in run.stderr and "Traceback" not in run.stderr
        assert 0 < stored(tmp_path) < 20 if partly else stored(tmp_path) == 20
        assert not list(tmp_path.glob(".part*")) and not (tmp_path / "report.html").exists()
    assert cli(*command).returncode == 0
    assert_undisturbed(tmp_path, library[1])
    gated = cli(*command, "--fail-above", "0.1")
    assert gated.returncode == 1 and gated.stderr.startswith(max(library[1], key=library[1].get))


class Trap(WorkerPlugin):
    """Makes files named crash.mp4, hang.mp4 and raise.mp4 do so, and logs every pass."""

    name = "trap"

    def __init__(self, log):
        self.log = log

    def setup(self, worker):
        from jldvideo.pipelines.catalog import worker as work

        self.original = original = work.score_each

        def score_each(reference, encodes, *arguments, **keywords):
            names = [os.path.basename(getattr(each, "name", each)) for each in encodes]  # noqa: PTH119
            with open(self.log, "a") as file:  # noqa: PTH123
                print(*names, file=file)
            if "crash.mp4" in names:
                os.kill(os.getpid(), signal.SIGKILL)
            if "hang.mp4" in names:
                threading.Event().wait()
            if "raise.mp4" in names:
                raise OverflowError("by a fault of ours")
            return original(reference, encodes, *arguments, **keywords)

        work.score_each = score_each

    def teardown(self, worker):
        from jldvideo.pipelines.catalog import worker as work

        work.score_each = self.original


@pytest.fixture
def passes(client, tmp_path):
    """Returns the encodes of each whole pass since it was last called."""
    log = tmp_path / "passes.log"
    log.touch()
    client.register_plugin(Trap(str(log)))

    def take():
        lines = log.read_text().splitlines()
        log.write_text("")
        return lines

    yield take
    client.wait_for_workers(2)
    client.unregister_worker_plugin("trap")


def test_bad_and_hanging_files_become_error_rows(source, encode, client, passes, visit, tmp_path):
    shutil.copy(source, tmp_path / "raise.mp4")
    shutil.copy(encode, tmp_path / "hang.mp4")
    (tmp_path / "=cmd|' <b>bad.mp4").write_text("text")
    os.mkfifo(tmp_path / "pipe.mp4")
    rows = [
        (source, "raise.mp4"),
        (source, encode),
        (encode, "=cmd|' <b>bad.mp4"),
        (encode, "gone.mp4"),
        (encode, ""),
        ("pipe.mp4", encode),
        ("hang.mp4", "hang.mp4"),
    ]
    pairs = manifest(tmp_path, [(*row, "@SUM(1)", -5) for row in rows], ("reference", "distorted", "title", "JLD"))
    columns = jldvideo.catalog(pairs, tmp_path / "out", client=client, stall_s=6, vmaf=True)

    assert columns["status"] == ["error", "ok", *["error"] * 5]
    causes = ["raise.mp4: scoring", None, "not a video", "No such file", "line 6", "a pipe", "no progress"]
    for error, cause in zip(columns["error"], causes, strict=True):
        assert error is cause or cause in error
    assert columns["vmaf"][1] == pytest.approx(jldvideo.score(source, encode, vmaf=True).vmaf["vmaf_v0.6.1"])
    row = results(tmp_path / "out")[2]
    assert (row["distorted"], row["title"], row["input_JLD"]) == ("'=cmd|' <b>bad.mp4", "'@SUM(1)", "-5")
    assert parquet.read_table(tmp_path / "out/results.parquet").to_pydict() == columns
    assert "<b>bad.mp4" in visit(tmp_path / "out/report.html", 380).inner_text("main")


def test_a_crash_on_the_only_worker_is_blamed_on_its_own_file(library, tmp_path):
    folder = library[0].parent
    rows = [(folder / f"{number}.mp4", folder / f"{number}_24.mp4") for number in range(3)]
    rows.insert(1, (folder / "3.mp4", shutil.copy(folder / "3_24.mp4", tmp_path / "crash.mp4")))
    # As on a busy machine, the worker takes longer to come back than Dask would wait.
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "10ms"}), local_client([], 1) as client:
        client.register_plugin(Trap(str(tmp_path / "passes.log")))
        columns = jldvideo.catalog(manifest(tmp_path, rows), tmp_path / "out", client=client)
    assert columns["status"] == ["ok", "error", "ok", "ok"]
    assert re.match(r".*crash\.mp4: .* crashed its worker", columns["error"][1])


def test_a_cluster_with_no_worker_ends_the_run(library, tmp_path, monkeypatch):
    monkeypatch.setattr(catalog_module, "RESTART_S", 1, raising=False)
    empty = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with empty, pytest.raises(JldError, match="no worker"):
        jldvideo.catalog(library[0], tmp_path, client=empty.scheduler_address, stall_s=1)


def test_scores_outlive_an_absent_drive_a_copy_and_an_upgrade(source, encode, client, passes, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    (out := tmp_path / "out").mkdir()
    for path in (source, encode):
        shutil.copy(path, drive)
    earlier = {"a key of 0.2.0": {"stamp": "size and time", "result": {"jld": 9.0}}}
    with closing(Store(out / "jldvideo.sqlite")) as store:
        store.put(earlier)

    def run(where):
        pairs = manifest(tmp_path, [(f"{where}/source.mp4", f"{where}/encode.mp4")])
        return jldvideo.catalog(pairs, out, client=client)["jld"], passes()

    first, _ = run("drive")
    shutil.copytree(drive.rename(tmp_path / "away"), tmp_path / "copy", copy_function=shutil.copy)
    assert run("drive") == ([None], [])
    (tmp_path / "away").rename(drive)
    assert run("drive") == run("copy") == (first, [])
    with closing(Store(out / "jldvideo.sqlite")) as store:
        assert {key: store.get(key) for key in earlier} == earlier


def test_new_content_under_an_old_size_and_time_is_scored_again(source, encode, client, tmp_path):
    whole = ffmpeg(encode, "", tmp_path / "take::2.y4m")
    for name, filters in (("hls", "null"), ("worse", "boxblur=2")):
        (tmp_path / name).mkdir()
        how = f"-vf {filters} -g 25 -preset ultrafast -hls_time 1 -hls_segment_type fmp4"
        ffmpeg(source, how, tmp_path / name / "a.m3u8")
    pairs = manifest(tmp_path, [(source, whole.name), (source, "hls/a.m3u8")])
    first = jldvideo.catalog(pairs, tmp_path / "out", client=client)["jld"]
    status = whole.stat()
    ffmpeg(encode, "-vf \"drawbox=8:8:64:64:t=fill:enable='eq(n,41)'\"", whole)
    os.utime(whole, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert whole.stat().st_size == status.st_size
    shutil.copy(tmp_path / "worse/a1.m4s", tmp_path / "hls")
    second = jldvideo.catalog(pairs, tmp_path / "out", client=client)["jld"]
    expected = jldvideo.score_renditions(source, [whole, tmp_path / "hls/a.m3u8"])
    assert second == pytest.approx([result.jld for result in expected], rel=1e-3)
    assert all(after > 1.01 * before for before, after in zip(first, second, strict=True))


def test_a_web_server_that_stumbles(source, encode, client, tmp_path):
    large = ffmpeg(encode, "-pix_fmt yuv444p10le -strict -1", tmp_path / "large.y4m")  # Over two blocks.
    files = {"clip@2x.mp4": encode.read_bytes(), "large.y4m": large.read_bytes(), "denied.y4m": large.read_bytes()}
    seen = set()

    def fault(method, name, start):
        if name == "denied.y4m":
            return 403 if 0.5 < start / len(files[name]) < 0.99 else None  # Where only the decoder reads.
        if (method, name, start) not in seen:
            seen.add((method, name, start))
            return ("cut", "drop", 503)[len(seen) % 3]
        return None

    with serving(files, fault, {"ETag": "1"}) as address:
        names = [f"{address}/{name}" for name in files]
        columns = jldvideo.catalog(manifest(tmp_path, [(source, n) for n in names]), tmp_path / "out", client=client)
    assert columns["distorted"] == names
    assert columns["error"] == [None, None, f"{names[2]}: its server answers with status 403"]
    expected = jldvideo.score_renditions(source, [encode, large])
    assert columns["jld"][:2] == pytest.approx([result.jld for result in expected], rel=1e-3)


def test_columns_describe_raw_video_and_replace_tags(source, encode, client, tmp_path):
    raw = ffmpeg(source, "-f rawvideo", tmp_path / "source.yuv")
    shutil.copy(raw, tmp_path / "bare.yuv")
    shutil.copy(raw, tmp_path / "wrong.yuv")
    header = ("reference", "distorted", "Resolution", "pix_fmt", "FPS", "size", "ref_as", "dist_as")
    rows = [
        ("source.yuv", encode, "256x144", "yuv420p", 25, 4423680, "matrix=bt709", ""),
        (source, encode, "64x36", "", 1, 1234, "", "matrix=bt601"),
        ("bare.yuv", encode),
        ("wrong.yuv", encode, "144x256", "yuv420p", 25),
    ]
    columns = jldvideo.catalog(manifest(tmp_path, rows, header), tmp_path / "out", client=client)
    expected = [jldvideo.score(source, encode, dist_as=tags).jld for tags in ("", "matrix=bt601")]
    assert columns["jld"][:2] == pytest.approx(expected, rel=0.01) and expected[1] > 1.05 * expected[0]
    assert columns["size"][:2] == ["4423680", "1234"]
    assert all("column" in error and "--size" not in error for error in columns["error"][2:])


def test_an_output_that_is_an_input_is_left_alone(source, encode, client, tmp_path):
    jldvideo.catalog(manifest(tmp_path, [(source, "gone.mp4")]), out := tmp_path / "out", client=client)
    (tmp_path / "a.m3u8").write_text("#EXTM3U\n#EXTINF:1,\nout/report.html\n")
    before = {path: path.read_bytes() for path in out.glob("re*")}
    for pairs in (out / "results.csv", manifest(tmp_path, [(source, "a.m3u8")])):
        with pytest.raises(JldError, match="is also an input"):
            jldvideo.catalog(pairs, out, client=client)
    assert before == {path: path.read_bytes() for path in before}


def test_only_what_changed_is_scored_again(source, encode, client, passes, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(encode, tmp_path / name)
    pairs = manifest(tmp_path, [(source, "a.mp4"), (source, "b.mp4"), (source, "a.mp4")])

    def run(**options):
        return jldvideo.catalog(pairs, tmp_path / "out", client=client, **options)["jld"], passes()

    first, together = run()
    assert first == pytest.approx([first[1]] * 3, rel=1e-6)
    first = [first[1]] * 3  # Equal files have one record.
    assert together == ["a.mp4 b.mp4"] and run() == (first, [])
    shutil.copy(source, tmp_path / "b.mp4")
    assert run() == ([first[0], 0, first[0]], ["b.mp4"])
    assert run(seed=1)[1] == ["a.mp4 b.mp4"] and run()[1] == []


@pytest.mark.parametrize("space_time", [False, True])
def test_an_exact_title_in_parts_equals_one_pass(
    space_time, long_source, video_lens, client, passes, tmp_path, monkeypatch
):
    monkeypatch.setattr(catalog_module, "PART_FRAMES", 128)
    reference = filtered(long_source, "trim=end_frame=300,scale=64:36", tmp_path / "reference.mp4", "-crf 10 -g 100")
    encode = ffmpeg(reference, "-crf 25 -g 70 -x264-params open-gop=1", tmp_path / "encode.ts")
    slipped = filtered(reference, f"select='not(eq(n,200))',{RETIME}", tmp_path / "slipped.mp4", "-crf 20")
    options = {"exact": True, "lens": shutil.copy(video_lens, tmp_path) if space_time else "dinov2"}
    expected = jldvideo.score_renditions(reference, [encode, slipped], **options)

    def hide_the_lens(event):
        (tmp_path / video_lens.name).unlink(missing_ok=True)

    pairs = manifest(tmp_path, [(reference, encode), (reference, slipped)])
    columns = jldvideo.catalog(pairs, tmp_path / "out", client=client, on_progress=hide_the_lens, **options)
    assert columns["jld"] == pytest.approx([result.jld for result in expected], rel=1e-6)
    assert columns["frames"] == [300, 299] and passes() == ["slipped.mp4"]


def test_a_sampled_title_in_parts_equals_score(long_source, long_encode, client, passes, tmp_path, monkeypatch):
    monkeypatch.setattr(catalog_module, "PART_FRAMES", 384)
    pair, options = (long_source, long_encode), {"tolerance": 0.04, "vmaf": True}
    columns = jldvideo.catalog(manifest(tmp_path, [pair]), tmp_path / "out", client=client, **options)
    assert passes() == [] and columns["frames"] == [1500]
    whole = jldvideo.score(*pair, **options)
    assert [*columns["jld"], *columns["flicker"], *columns["vmaf"]] == pytest.approx(
        [whole.jld, whole.parts.flicker, *whole.vmaf.values()], rel=1e-5
    )


def test_s3_with_credentials_that_stay_secret(source, encode, client, tmp_path):
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    client.run(lambda: os.environ.update(AWS_ENDPOINT_URL=endpoint, AWS_EC2_METADATA_DISABLED="true"))
    files = s3fs.S3FileSystem(key="a", secret="b", endpoint_url=endpoint)
    files.mkdir("titles")
    for path in (source, encode):
        files.put(str(path), f"titles/{path.name}")
    s3, signed = "s3://AKIAKEY:top/secret@titles", files.url("titles/encode.mp4").replace("encode", "gone")
    rows = [(f"{s3}/source.mp4", name, f"{s3}/x") for name in (f"{s3}/encode.mp4", f"{s3}/gone.mp4", signed)]
    run = cli(
        "catalog",
        manifest(tmp_path, rows, ("reference", "distorted", "link")),
        "--out",
        tmp_path / "out",
        "--scheduler",
        client.scheduler.address,
    )
    server.stop()

    good, *bad = results(tmp_path / "out")
    assert float(good["jld"]) == pytest.approx(jldvideo.score(source, encode).jld, rel=1e-3)
    assert good["distorted"] == "s3://titles/encode.mp4" and all(
        "gone.mp4: no such file" in row["error"] for row in bad
    )
    written = b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir())
    written += f"{run.stdout}{run.stderr}{client.get_worker_logs()}{client.get_scheduler_logs()}".encode()
    assert not any(secret in written for secret in (b"AKIAKEY", b"top/secret", b"Signature="))


def test_one_run_at_a_time_and_no_users_file_replaced(library, tmp_path):
    with open_folder(tmp_path, Guard([])):
        run = cli("catalog", library[0], "--out", tmp_path)
    assert run.returncode == 2 and "another run" in run.stderr
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(JldError, match="not written by jldvideo"):
        jldvideo.catalog(library[0], tmp_path)


def test_missing_weights_stop_the_run_rather_than_fail_every_row(library, client, tmp_path):
    with pytest.raises(JldError, match=r"config\.json"):
        jldvideo.catalog(library[0], tmp_path / "out", client=client, weights=tmp_path)


def test_each_gpu_gets_one_worker(monkeypatch):
    from jldvideo.pipelines.catalog.cluster import visible_gpus

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 5,GPU-abc")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    assert (visible_gpus("cuda:1"), visible_gpus("cpu")) == (["5"], [])
    with local_client(visible_gpus("auto"), None) as client:
        assert sorted(client.run(lambda: os.environ["CUDA_VISIBLE_DEVICES"]).values()) == ["3", "5", "GPU-abc"]


def test_a_folder_of_titles(source, encode, client, tmp_path):
    (tmp_path / "titles/one").mkdir(parents=True)
    shutil.copy(encode, os.fsdecode(bytes(tmp_path) + b"/titles/one/z\xe9.mp4"))  # In Latin-1.
    for path in (source, encode):
        shutil.copy(path, tmp_path / "titles/one")
    columns, alone = (
        jldvideo.catalog(tmp_path / "titles", tmp_path / "out", client=client),
        jldvideo.score(source, encode),
    )
    assert (columns["distorted"][0], columns["measured_kbps"]) == ("one/encode.mp4", [alone.bitrate_kbps] * 2)
    assert columns["jld"] == pytest.approx([alone.jld] * 2, rel=1e-3)
