import pytest

from tests.media.compositions import attempt


@pytest.mark.parametrize("seed", [0, 1, 3, 128, 429, 444, 2065, 2070, 2710])
def test_composed_operations_score_as_with_the_relation_given(seed, media, tmp_path):
    verdict, what = attempt(seed, media, tmp_path)
    assert verdict == "right", what


def test_a_crop_of_a_slow_zoom_is_not_a_later_moment(media, tmp_path):
    verdict, what = attempt(1077, media, tmp_path, without=["pulldown", "cut", "container", "rate_change"])
    assert verdict == "right", what
