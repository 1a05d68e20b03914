import os

import pytest

from tests.media.films import Film


@pytest.mark.skipif(not hasattr(os, "sched_getscheduler") or os.geteuid() != 0, reason="needs root on Linux")
def test_an_av1_film_does_not_give_later_tests_real_time_priority(tmp_path):
    Film(video="libsvtav1").write(tmp_path / "film")
    assert os.sched_getscheduler(0) != os.SCHED_FIFO
