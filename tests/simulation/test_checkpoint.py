import io
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_equal

import mmtheory as mm
from mmtheory.simulation import archive, checkpoint
from mmtheory.simulation.checkpoint import Checkpoint
from mmtheory.simulation.identity import Identity
from mmtheory.simulation.trials import run_trials
from tests.simulation.toy_trials import never, toss

ISOTROPIC = mm.IndependentFeatures(mm.Logistic(2))


def run(trial, trials, path, rng=None, settings=(("n", 5),)):
    return run_trials(trial, trials, rng=rng, checkpoint=Checkpoint(path, Identity(dict(settings))))


def saved(path):
    return max(map(len, archive.read(path).columns.values()), default=0) if path.exists() else 0


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "run"
    run(toss, 10, path, rng=1)
    return path


@pytest.mark.parametrize("rng", [1, None])
def test_a_run_is_extended_without_repeating(path, rng):
    calls = []

    def counted(rng):
        calls.append(1)
        return toss(rng)

    extended = run(counted, 14, path, rng)
    assert_equal(extended, run_trials(toss, 14, rng=1))
    assert extended["low"].dtype == bool
    assert len(calls) == 4
    assert {each.name for each in path.parent.iterdir()} <= {"run", ".run.lock"}


def test_asking_for_fewer_loses_none_and_writes_nothing(path, tmp_path_factory):
    before, copy = path.read_bytes(), tmp_path_factory.mktemp("copy") / "run"
    copy.write_bytes(before)
    assert_equal(run(never, 4, copy, rng=1), run_trials(toss, 4, rng=1))
    assert [each.read_bytes() for each in copy.parent.iterdir()] == [before]


def test_an_empty_file_is_a_new_checkpoint(tmp_path):
    (tmp_path / "run").touch()
    run(toss, 2, tmp_path / "run")
    assert saved(tmp_path / "run") == 2


def test_an_interrupt_keeps_what_was_finished(tmp_path):
    left = iter(range(3))

    def interrupted(rng):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return toss(rng)

    with pytest.raises(KeyboardInterrupt):
        run(interrupted, 9, tmp_path / "run", rng=1)
    assert_equal(run(never, 3, tmp_path / "run"), run_trials(toss, 3, rng=1))
    run(toss, 4, tmp_path / "run")  # the lock was given up


def test_slow_trials_that_end_together_are_all_saved_but_quick_ones_wait(tmp_path, monkeypatch):
    def on_disk_at_each_start(path, durations):
        now, seen, durations = [0], [], iter(durations)
        monkeypatch.setattr(checkpoint, "time", SimpleNamespace(monotonic=lambda: now[0]))

        def trial(rng):
            seen.append(saved(path))
            now[0] += next(durations)
            return toss(rng)

        run(trial, 4, path)
        return seen

    assert on_disk_at_each_start(tmp_path / "slow", [3600, 0, 0, 3600]) == [0, 1, 2, 3]
    assert on_disk_at_each_start(tmp_path / "quick", [0.01] * 4) == [0, 1, 1, 1]


def test_a_disk_that_is_full_fails_before_any_trial_and_keeps_the_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("disk full")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="disk full"):
        run(never, 11, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("rng", "settings", "message"),
    [(1, {"n": 6}, "its n is 5, not 6"), (1, {}, "its n is 5"), (2, {"n": 5}, "its seed")],
)
def test_other_settings_or_another_seed_are_refused(path, rng, settings, message):
    before = path.read_bytes()
    with pytest.raises(mm.InputError, match=message):
        run(never, 20, path, rng, settings)
    assert path.read_bytes() == before


@pytest.mark.parametrize("given", [True, ".", os.devnull, "no/such/folder.npz", "~nobody-at-all/a"])
def test_a_path_that_is_no_file_is_refused(given):
    with pytest.raises(mm.InputError, match="checkpoint must be"):
        mm.simulate(ISOTROPIC, 5, 5, checkpoint=given)


class TestTwoRuns:
    def test_a_second_thread_is_refused_under_any_name(self, tmp_path):
        path, link, options = tmp_path / "run", tmp_path / "link", {"n": 5, "p": 5, "trials": 2}
        mm.simulate(ISOTROPIC, checkpoint=path, **options | {"trials": 1})
        link.symlink_to(path)
        with Checkpoint(path, Identity({})).locked(), ThreadPoolExecutor(1) as pool:
            second = pool.submit(mm.simulate, ISOTROPIC, checkpoint=link, **options)
            with pytest.raises(mm.InputError, match="another run is using"):
                second.result()

    def test_trials_saved_just_before_the_lock_is_taken_are_kept(self, path, monkeypatch):
        locked = Checkpoint.locked

        def overtaken(self):
            monkeypatch.undo()
            run(toss, 20, path)
            return locked(self)

        monkeypatch.setattr(Checkpoint, "locked", overtaken)
        assert_equal(run(never, 12, path), run_trials(toss, 12, rng=1))
        assert saved(path) == 20

    def test_a_process_keeps_others_out_until_it_is_killed(self, tmp_path):
        path, options = tmp_path / "run.npz", {"n": 60, "p": 60, "rng": 1}
        arguments = "simulate --strength 2 -n 60 -p 60 --seed 1 --trials 1000000 --checkpoint"
        with subprocess.Popen(
            [sys.executable, "-m", "mmtheory", *arguments.split(), path]
        ) as first:
            try:
                while not saved(path):
                    assert first.poll() is None
                    time.sleep(0.02)
                with pytest.raises(mm.InputError, match="another run is using"):
                    mm.simulate(ISOTROPIC, trials=10**6, checkpoint=path, **options)
            finally:
                first.kill()
        options["trials"] = saved(path) + 3
        resumed = mm.simulate(ISOTROPIC, checkpoint=path, **options)
        assert_equal(resumed.to_dict(), mm.simulate(ISOTROPIC, **options).to_dict())
        assert saved(path) == options["trials"]


class TestDamage:
    @pytest.mark.parametrize("kind", ["text", "other arrays", "pickle", "newer"])
    def test_another_file_is_refused_and_left_alone(self, tmp_path, kind):
        other, message = tmp_path / "other.npz", "not an mmtheory checkpoint"
        if kind == "text":
            other.write_text("a,b\n1,2\n")
        elif kind == "other arrays":
            np.savez(other, x=[1])
        elif kind == "pickle":
            np.savez(other, mmtheory_checkpoint=np.array({"version": 1}, dtype=object))
        else:
            np.savez(other, mmtheory_checkpoint=json.dumps({"version": 3}))
            message = "has format version 3"
        before = other.read_bytes()
        with pytest.raises(mm.InputError, match=message):
            run(never, 2, other)
        assert other.read_bytes() == before

    @staticmethod
    def is_noticed(data, right):
        """Whether reading `data` is refused. If it is not, it must give what was written."""
        try:
            found = archive.read(SimpleNamespace(open=lambda mode: io.BytesIO(data)))
        except mm.InputError as error:
            assert str(error).endswith("is damaged")  # noqa: PT017
            return True
        assert_equal(vars(found), vars(right))
        return False

    def test_any_damaged_byte_or_cut_is_noticed_or_harmless(self, path):
        data, right = path.read_bytes(), archive.read(path)
        noticed = 0
        for at in range(len(data)):
            flipped = data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
            noticed += self.is_noticed(flipped, right)
            assert self.is_noticed(data[:at], right)
        assert noticed > 0.8 * len(data)

    def test_a_version_1_file_whose_directory_hides_every_field_is_not_taken_for_new(self):
        stored = Path(__file__).parents[1] / "data" / "checkpoints" / "v1_loss.npz"
        data = bytearray(stored.read_bytes())
        data[data.index(b"PK\x01\x02") + 33] ^= 0x10  # the length of the first entry's comment
        assert self.is_noticed(data, archive.read(stored))

    def test_a_shape_that_has_lost_trials_is_noticed(self, tmp_path):
        path = tmp_path / "run"
        archive.write(path, archive.Archive([0], {}, {}, {"margin": np.ones(9000)}))
        data = path.read_bytes().replace(b"(9000,)", b"(1000,)")
        assert self.is_noticed(data, archive.read(path))
