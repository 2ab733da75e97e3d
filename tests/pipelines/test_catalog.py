"""Catalogs on real schedulers, with workers in processes of their own."""

import csv
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import psutil
import pytest
from distributed import WorkerPlugin
from pyarrow import parquet

import jldvideo
from examples.make import scene, write
from jldvideo import JldError
from jldvideo.files import Guard
from jldvideo.folder import open_folder
from jldvideo.pipelines.catalog import run as catalog_module
from jldvideo.pipelines.catalog.cluster import local_client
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
        write(folder / f"{number}.mp4", scene(40, 192, 108, seed=number), crf=10)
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


def test_a_killed_worker(library, client, tmp_path):
    def kill_one(event):
        if event.done == 4:
            os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)

    jldvideo.catalog(library[0], tmp_path, client=client, on_progress=kill_one)
    assert_undisturbed(tmp_path, library[1])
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
    """Makes a file named crash.mp4 kill its worker, and logs every pass."""

    name = "trap"

    def __init__(self, log):
        self.log = log

    def setup(self, worker):
        from jldvideo.pipelines.catalog import worker as work

        self.original = original = work.score_each

        def score_each(reference, encodes, *arguments, **keywords):
            with open(self.log, "a") as file:  # noqa: PTH123
                print(*(os.path.basename(str(name)) for name in encodes), file=file)  # noqa: PTH119
            if any(str(name).endswith("crash.mp4") for name in encodes):
                os.kill(os.getpid(), signal.SIGSEGV)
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


def test_bad_crashing_and_hanging_files_become_error_rows(source, encode, client, passes, visit, tmp_path):
    shutil.copy(encode, tmp_path / "crash.mp4")
    (tmp_path / "=cmd|' <b>bad.mp4").write_text("text")
    os.mkfifo(tmp_path / "hang.mp4")
    rows = [
        (source, "crash.mp4"),
        (source, encode),
        (encode, "=cmd|' <b>bad.mp4"),
        (encode, "gone.mp4"),
        (encode, ""),
        ("hang.mp4", encode),
    ]
    pairs = manifest(tmp_path, [(*row, "@SUM(1)", -5) for row in rows], ("reference", "distorted", "title", "JLD"))
    columns = jldvideo.catalog(pairs, tmp_path / "out", client=client, stall_s=6, vmaf=True)

    assert columns["status"] == ["error", "ok", "error", "error", "error", "error"]
    for error, cause in zip(
        columns["error"], ["crashed", None, "not a video", "No such file", "line 6", "no progress"], strict=True
    ):
        assert error is cause or cause in error
    assert columns["vmaf"][1] == pytest.approx(jldvideo.score(source, encode, vmaf=True).vmaf["vmaf_v0.6.1"])
    row = results(tmp_path / "out")[2]
    assert (row["distorted"], row["title"], row["input_JLD"]) == ("'=cmd|' <b>bad.mp4", "'@SUM(1)", "-5")
    assert parquet.read_table(tmp_path / "out/results.parquet").to_pydict() == columns
    assert "<b>bad.mp4" in visit(tmp_path / "out/report.html", 380).inner_text("main")


def test_only_what_changed_is_scored_again(source, encode, client, passes, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(encode, tmp_path / name)
    pairs = manifest(tmp_path, [(source, "a.mp4"), (source, "b.mp4"), (source, "a.mp4")])

    def run(**options):
        return jldvideo.catalog(pairs, tmp_path / "out", client=client, **options)["jld"], passes()

    first, together = run()
    assert together == ["a.mp4 b.mp4"] and run() == (first, [])
    shutil.copy(source, tmp_path / "b.mp4")
    assert run() == ([first[0], 0, first[0]], ["b.mp4"])
    assert run(seed=1)[1] == ["a.mp4 b.mp4"]


@pytest.mark.parametrize("space_time", [False, True])
def test_an_exact_title_in_parts_equals_one_pass(
    space_time, long_source, video_lens, client, passes, tmp_path, monkeypatch
):
    monkeypatch.setattr(catalog_module, "PART_FRAMES", 512)
    reference = filtered(long_source, "trim=end_frame=1100,scale=64:36", tmp_path / "reference.mp4", "-crf 10 -g 100")
    encode = ffmpeg(reference, "-crf 25 -g 70 -x264-params open-gop=1", tmp_path / "encode.ts")
    slipped = filtered(reference, f"select='not(eq(n,700))',{RETIME}", tmp_path / "slipped.mp4", "-crf 20")
    options = {"exact": True, "lens": shutil.copy(video_lens, tmp_path) if space_time else "dinov2"}
    expected = jldvideo.score_renditions(reference, [encode, slipped], **options)

    def hide_the_lens(event):
        (tmp_path / video_lens.name).unlink(missing_ok=True)

    pairs = manifest(tmp_path, [(reference, encode), (reference, slipped)])
    columns = jldvideo.catalog(pairs, tmp_path / "out", client=client, on_progress=hide_the_lens, **options)
    assert columns["jld"] == pytest.approx([result.jld for result in expected], rel=1e-6)
    assert columns["frames"] == [1100, 1099] and passes() == ["slipped.mp4"]


def test_a_sampled_title_in_parts_equals_score(long_source, client, passes, tmp_path):
    small = filtered(long_source, "scale=96:54", tmp_path / "small.mp4", "-crf 10")
    files = [small, ffmpeg(small, "-crf 25", tmp_path / "worse.mp4")]
    pair = [ffmpeg(path, "-c copy", tmp_path / f"long-{path.name}", before="-stream_loop 10") for path in files]
    columns = jldvideo.catalog(manifest(tmp_path, [pair]), tmp_path / "out", client=client, tolerance=0.05)
    assert passes() == [] and columns["frames"] == [16_500]
    assert columns["jld"][0] == pytest.approx(jldvideo.score(*pair, tolerance=0.05).jld, rel=1e-3)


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
    for path in (source, encode):
        shutil.copy(path, tmp_path / "titles/one")
    columns, alone = (
        jldvideo.catalog(tmp_path / "titles", tmp_path / "out", client=client),
        jldvideo.score(source, encode),
    )
    assert (columns["distorted"], columns["measured_kbps"]) == (["one/encode.mp4"], [alone.bitrate_kbps])
    assert columns["jld"] == pytest.approx([alone.jld], rel=1e-3)
