from dataclasses import replace

import pytest

from jldvideo import JldError
from jldvideo.options import Options
from jldvideo.pipelines.encodes import labelled
from jldvideo.pipelines.gates import Gates, with_rivals
from jldvideo.results import Bandwidth
from tests.made import result


def test_each_gate_tests_its_own_value():
    made = result(0.04, worst=0.1, added=6)
    assert Gates(0.04, 0.1, 6).failures(made) == []
    above, worst, banding = Gates(0.039, 0.099, 5.9).failures(made)
    assert "JLD 0.0400" in above and "0:07.00, scores 0.1000" in worst and "6.00 at 0:03.00" in banding


def test_what_was_not_measured_does_not_pass():
    made = result(0.01, worst_second=None, banding=None)
    assert len(Gates(worst=1, banding=20).failures(made)) == 2 and Gates(above=1).failures(made) == []


@pytest.mark.parametrize(
    ("gates", "options", "cause"),
    [
        (Gates(worst=80), {}, "could never fail"),
        (Gates(above=90), {"variant": "fast"}, "could never fail.*lower is better$"),
        (Gates(above=90), {"lens": "fitted.safetensors", "variant": "pyramid"}, "goes with VMAF"),
        (Gates(worst=float("nan")), {}, "not a distance"),
        (Gates(banding=-1), {}, "not a rise in CAMBI"),
        (Gates(worst=0.1), {"skim": True}, "must see every frame"),
        (Gates(banding=5), {"skim": True}, "must see every frame"),
        (Gates(worst=0.1), {"paper_protocol": True}, "must see every frame"),
    ],
)
def test_a_gate_that_could_not_work_is_refused(gates, options, cause):
    with pytest.raises(JldError, match=cause):
        gates.check(Options.of(**options))


@pytest.mark.parametrize(
    ("cheap", "dear", "said"),
    [
        ({}, {"jld": 0.06}, "costs 100% more than #low (1280x720), and looks no better"),
        ({}, {"jld": 0.05}, "looks no better"),
        ({}, {"jld": 0.04}, None),
        ({"margin": 0.2}, {"jld": 0.05, "margin": 0.2}, "may look no better"),
        ({}, {"jld": 0.06, "kbps": 1050}, None),
        ({"codec": "av1"}, {"jld": 0.06}, None),
        ({"name": "other.m3u8#low"}, {"jld": 0.06}, None),
        ({"worst": 0.2}, {"jld": 0.05}, None),
        ({"added": 9}, {"jld": 0.05}, None),
    ],
)
def test_a_rendition_that_costs_more_and_looks_no_better(cheap, dear, said):
    both = {"jld": 0.05, "name": "m.m3u8#low", "kbps": 1000} | cheap, {"name": "m.m3u8#high", "kbps": 2000} | dear
    rows = with_rivals([replace(Gates().row_of(result(**each, bandwidth=Bandwidth())), warnings=()) for each in both])
    assert rows[0].warnings == () and (said in rows[1].warnings[0] if said else rows[1].warnings == ())


@pytest.mark.parametrize(
    ("bandwidth", "said"),
    [
        (Bandwidth(1000, 1500, 1090, 1640), None),
        (Bandwidth(None, 1500, 1000, 1800), "a peak of 1500 kb/s, but its segments have 1800, 20% more"),
        (Bandwidth(2000, 1500, 1000, 1500), "an average of 2000 kb/s, but its segments have 1000, 50% less"),
        (Bandwidth(None, 1000, 900, 1800, 1050, dash=True), None),
        (Bandwidth(None, 1000, 900, 1800, 1300, dash=True), "needs 1300"),
        (Bandwidth(None, 1000, error="a.aac is missing"), "could not be measured (a.aac is missing)"),
    ],
)
def test_declared_bitrates_are_held_against_the_segments(bandwidth, said):
    warnings = Gates().row_of(result(0.05, bandwidth=bandwidth)).warnings
    assert [said in warning for warning in warnings] == [True] if said else warnings == ()


def test_labels_and_names_that_hold_an_equals_sign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("crf=23.mp4", "23.mp4", "a1.mp4", "a2.mp4", "q=01.png"):
        (tmp_path / name).write_text("x")
    expected = {
        "crf=23.mp4": [("", "crf=23.mp4")],
        "new=crf=23.mp4": [("new", "crf=23.mp4")],
        "aq=2=a1.mp4": [("aq=2", "a1.mp4")],
        "old=a*.mp4": [("old", "a1.mp4"), ("old", "a2.mp4")],
        "q=%02d.png": [("", "q=%02d.png")],
        "crf=gone.mp4": [("", "crf=gone.mp4")],
        "memory://b/k=v.mp4": [("", "memory://b/k=v.mp4")],
        "new=memory://b/k=v.mp4": [("new", "memory://b/k=v.mp4")],
    }
    assert {argument: labelled([argument]) for argument in expected} == expected
    assert labelled(["a1.mp4", "crf=23.mp4"], ["x", "y"]) == [("x", "a1.mp4"), ("y", "crf=23.mp4")]
    with pytest.raises(JldError, match="one for each"):
        labelled(["a1.mp4", "a2.mp4"], ["x"])
    with pytest.raises(JldError, match="there are old"):
        labelled(["old=a1.mp4"], baseline="Old")
