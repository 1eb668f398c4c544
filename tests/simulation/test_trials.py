import io
import os
import sys

import joblib
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal, assert_equal

import mmtheory as mm
from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.numerics.memory import usable_memory
from mmtheory.simulation.outcomes import Outcomes
from mmtheory.simulation.results import mean_and_error
from mmtheory.simulation.trials import _arrivals, run_trials
from tests.simulation.toy_trials import never, toss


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


def blas_threads(rng=None):
    return {"threads": max(each["num_threads"] for each in threadpoolctl.threadpool_info())}


def test_a_worker_process_gives_a_trial_one_blas_thread():
    with joblib.parallel_config("loky", inner_max_num_threads=2):
        assert_array_equal(run_trials(blas_threads, 2, n_jobs=2)["threads"], 1)


def test_threads_that_end_their_trials_cannot_lift_the_limit_for_others():
    with threadpoolctl.threadpool_limits(2):
        between_trials = [blas_threads() for _ in _arrivals(toss, [0], range(2), 1)]
    assert between_trials == [{"threads": 1}] * 2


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
    ],
)
def test_bad_arguments_are_refused_before_any_trial(arguments, message):
    with pytest.raises(mm.InputError, match=message):
        run_trials(never, **{"trials": 2, **arguments})


def test_workers_are_limited_to_those_that_fit_in_memory():
    memory = 0.6 * usable_memory()
    ran_in = run_trials(lambda rng: {"pid": os.getpid()}, 4, n_jobs=2, memory=memory)["pid"]
    assert_array_equal(ran_in, os.getpid())


def test_the_outcomes_of_many_trials_count_as_memory(monkeypatch):
    monkeypatch.setattr("mmtheory.numerics.memory.usable_memory", lambda: 50_000_000)
    with pytest.raises(mm.InputError, match="1,000,000 trials needs"):
        run_trials(never, 10**6)


def test_outcomes_keep_their_order_when_they_are_gathered():
    outcomes = Outcomes([0], {"k": np.arange(3)})
    for k in range(3, 12_000):
        outcomes.add({"k": k})
    assert len(outcomes) == 12_000
    assert_array_equal(outcomes.columns()["k"], np.arange(12_000))


def test_errors_from_a_worker_process_keep_their_types():
    def failing(rng):
        others = [InputTypeError("a"), mm.NoTheoryError("b"), mm.ConvergenceError("c")]
        raise InputValueError(os.getpid(), *others)

    with pytest.raises(InputValueError) as caught:
        run_trials(failing, 2, n_jobs=2)
    pid, *others = caught.value.args
    assert pid != os.getpid()
    assert list(map(type, others)) == [InputTypeError, mm.NoTheoryError, mm.ConvergenceError]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_trials_run_without_a_standard_stream(stream, monkeypatch):
    monkeypatch.setattr(sys, stream, None)
    ran_in = run_trials(lambda rng: {"pid": os.getpid()}, 4, n_jobs=2)["pid"]
    assert_array_equal(ran_in, os.getpid())  # joblib could start no process


def test_means_are_over_the_values_that_exist():
    assert mean_and_error([1, np.nan, 3]) == (2, 1)
    assert_equal(mean_and_error([1, np.nan]), (1, np.nan))
    assert_equal(mean_and_error([np.nan]), (np.nan, np.nan))
