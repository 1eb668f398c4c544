import io
import json
import os
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from mmtheory.simulation.checkpoint import digest
from mmtheory.simulation.results import mean_and_error
from mmtheory.simulation.trials import require_memory, run_trials


def toss(rng):
    value = rng.random()
    return {"value": value if value < 0.8 else np.nan, "low": value < 0.5, "pair": rng.random(2)}


def never(rng):
    raise AssertionError("no trial should have run")


def test_a_trial_does_not_depend_on_how_many_follow():
    few, many = run_trials(toss, 3, rng=1), run_trials(toss, 9, rng=np.random.default_rng(1))
    assert_equal(few, {name: column[:3] for name, column in many.items()})
    assert np.unique(many["pair"]).size == 18


def test_a_generator_moves_on():
    rng = np.random.default_rng(1)
    assert run_trials(toss, 1, rng=rng)["pair"][0, 0] != run_trials(toss, 1, rng=rng)["pair"][0, 0]


def test_threads_give_the_same_result():
    with joblib.parallel_config("threading"):
        threaded = run_trials(toss, 20, rng=1, n_jobs=2)
    assert_equal(threaded, run_trials(toss, 20, rng=1))


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    run_trials(toss, 2)
    assert capsys.readouterr() == ("", "")

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    run_trials(toss, 2)
    assert "0/2" in sys.stderr.getvalue()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": 0}, "trials must be from 1"),
        ({"trials": 10**9}, "trials must be from 1"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"n_jobs": "all"}, "n_jobs must be"),
        ({"rng": -1}, "rng must be"),
        ({"rng": "seed"}, "rng must be"),
        ({"memory": 1e16}, "GB of memory"),
        ({"checkpoint": True}, "checkpoint must be"),
        ({"checkpoint": "."}, "checkpoint must be"),
        ({"checkpoint": "no/such/folder.npz"}, "folder that exists"),
    ],
)
def test_bad_arguments_are_refused_before_any_trial(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run_trials(never, **{"trials": 2, **arguments})


def test_workers_are_limited_to_those_that_fit_in_memory():
    memory = 0.6 * require_memory(1)
    ran_in = run_trials(lambda rng: {"pid": os.getpid()}, 4, n_jobs=2, memory=memory)["pid"]
    assert_array_equal(ran_in, os.getpid())


class TestCheckpoint:
    @pytest.fixture
    def path(self, tmp_path):
        path = tmp_path / "run"
        run_trials(toss, 10, rng=1, checkpoint=path, experiment={"n": 5})
        return path

    @pytest.mark.parametrize("rng", [1, None])
    def test_extends_without_repeating(self, path, rng):
        calls = []

        def counted(rng):
            calls.append(1)
            return toss(rng)

        extended = run_trials(counted, 14, rng=rng, checkpoint=path, experiment={"n": 5})
        assert_equal(extended, run_trials(toss, 14, rng=1))
        assert extended["low"].dtype == bool
        assert len(calls) == 4
        assert list(path.parent.iterdir()) == [path]

    def test_asking_for_fewer_loses_none(self, path):
        before = path.read_bytes()
        fewer = run_trials(never, 4, rng=1, checkpoint=path, experiment={"n": 5})
        assert_equal(fewer, run_trials(toss, 4, rng=1))
        assert path.read_bytes() == before

    def test_an_interrupt_keeps_what_was_finished(self, tmp_path):
        left = iter(range(3))

        def interrupted(rng):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return toss(rng)

        with pytest.raises(KeyboardInterrupt):
            run_trials(interrupted, 9, rng=1, checkpoint=tmp_path / "run")
        resumed = run_trials(never, 3, checkpoint=tmp_path / "run")
        assert_equal(resumed, run_trials(toss, 3, rng=1))

    def test_a_failed_write_keeps_the_old_file(self, path, monkeypatch):
        def full_disk(descriptor):
            raise OSError("disk full")

        before = path.read_bytes()
        monkeypatch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="disk full"):
            run_trials(toss, 11, checkpoint=path, experiment={"n": 5})
        assert path.read_bytes() == before
        assert list(path.parent.iterdir()) == [path]

    @pytest.mark.parametrize(
        ("rng", "experiment", "message"),
        [(1, {"n": 6}, "its n is 5, not 6"), (1, {}, "its n is 5"), (2, {"n": 5}, "its seed")],
    )
    def test_another_experiment_is_refused(self, path, rng, experiment, message):
        before = path.read_bytes()
        with pytest.raises(ValueError, match=message):
            run_trials(never, 20, rng=rng, checkpoint=path, experiment=experiment)
        assert path.read_bytes() == before

    @pytest.mark.parametrize("kind", ["text", "cut short", "other arrays", "pickle", "newer"])
    def test_another_file_is_refused(self, path, kind):
        other, message = path.with_name("other.npz"), "not an mmtheory checkpoint"
        if kind == "text":
            other.write_text("a,b\n1,2\n")
        elif kind == "cut short":
            other.write_bytes(path.read_bytes()[:-40])
        elif kind == "other arrays":
            np.savez(other, x=[1])
        elif kind == "pickle":
            np.savez(other, mmtheory_checkpoint=np.array({"version": 1}, dtype=object))
        else:
            np.savez(other, mmtheory_checkpoint=json.dumps({"version": 2}))
            message = "its version is 2, not 1"
        before = other.read_bytes()
        with pytest.raises(ValueError, match=message):
            run_trials(never, 2, checkpoint=other)
        assert other.read_bytes() == before


def test_digest_ignores_rounding_only():
    assert digest([0.3, 1.0, 0.0]) == digest([0.1 + 0.2, 1 - 1e-16, -0.0])
    assert digest([0.3]) != digest([0.3 + 1e-9])
    assert digest([1, 2], [3]) != digest([1], [2, 3])


def test_means_are_over_the_values_that_exist():
    assert mean_and_error([1, np.nan, 3]) == (2, 1)
    assert_equal(mean_and_error([1, np.nan]), (1, np.nan))
    assert_equal(mean_and_error([np.nan]), (np.nan, np.nan))
