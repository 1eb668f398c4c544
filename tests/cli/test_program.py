"""What holds for every command: output that is whole or a loud error, in any environment."""

import csv
import io
import json
import os
import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import mmtheory as mm
from mmtheory.cli import main
from mmtheory.cli.output import print_columns

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit and /dev/full")


def run_printing(text, stdout, before="", **environment):
    """Run the real program, with a command that prints `text` and loads no library."""
    script = f"""
import sys
from mmtheory.cli import main
{before}
main.command("say")(lambda: sys.stdout.write({text!a}))
main(["say"])
"""
    return subprocess.run(
        [sys.executable, "-B", "-c", script],
        stdout=stdout,
        stderr=PIPE,
        env=os.environ | environment,
    )


@linux_only
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_cut_short_is_an_error(unbuffered, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    with (tmp_path / "out").open("w") as file:
        result = run_printing("x" * 200, file, limit, PYTHONUNBUFFERED=unbuffered)
    assert result.returncode == 2
    assert result.stderr == b"Error: the output was cut short: File too large\n"


@linux_only
def test_help_on_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([sys.executable, "-m", "mmtheory", "-h"], stdout=full, stderr=PIPE)
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)


@linux_only
def test_a_reader_that_has_left_gets_no_message():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        result = run_printing("x", pipe)
    assert (result.returncode, result.stderr) == (1, b"")


def test_a_character_that_the_console_lacks_is_escaped():
    result = run_printing("Δt é", PIPE, PYTHONIOENCODING="cp1252")
    assert (result.returncode, result.stdout) == (0, b"\\u0394t \xe9")


def test_a_notebooks_backend_is_ignored():
    script = (
        "from mmtheory.cli import main;"
        "main.command('draw')(lambda: __import__('matplotlib')); main(['draw'])"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"MPLBACKEND": "x"}, check=True)


@pytest.mark.parametrize(
    ("line", "status"), [("threshold --format csv", 0), ("simulate -n 4 -p 8", 0), ("erm", 2)]
)
def test_commands_run_without_standard_streams(line, status, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    with pytest.raises(SystemExit) as ended:
        main(line.split())
    assert ended.value.code == status


@pytest.mark.parametrize(
    ("error", "status", "last_words"),
    [
        (ValueError("shapes differ"), 3, "bug in mmtheory"),
        (TypeError("no such argument"), 3, "bug in mmtheory"),
        (ImportError("cannot import name", name="mmtheory.laws"), 3, "bug in mmtheory"),
        (ImportError("pip install scikit-learn"), 2, "pip install"),
        (MemoryError(), 2, "out of memory"),
        (PermissionError(13, "Permission denied", "a.csv"), 2, "a.csv"),
    ],
)
def test_only_a_bug_gets_a_traceback(error, status, last_words, monkeypatch):
    def failing(*arguments, **options):
        raise error

    monkeypatch.setattr(mm.IndependentFeatures, "threshold", failing)
    result = CliRunner().invoke(main, "threshold")
    *above, last = result.stderr.splitlines()
    assert result.exit_code == status
    assert last_words in last
    assert above[:1] == (["Traceback (most recent call last):"] if status == 3 else [])


def test_a_plot_that_fails_leaves_the_older_file(tmp_path, monkeypatch):
    savefig = Figure.savefig

    def disk_fills(*arguments, **options):
        savefig(*arguments, **options)
        raise OSError(28, "No space left on device")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Figure, "savefig", disk_fills)
    (tmp_path / "a.svg").write_text("older")
    result = CliRunner().invoke(main, "max-margin --p-over-n 1,2 --plot a.svg")
    assert result.exit_code == 2
    assert "a.svg" in result.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["older"]


def test_rows_that_do_not_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr("mmtheory.numerics.memory.usable_memory", lambda: 50_000_000)
    line = "max-margin --activation tanh --p-over-d 0.01:0.02:1000 --n-over-d 1:2:1000"
    result = CliRunner().invoke(main, line)
    assert result.exit_code == 2
    assert "1,000,000 rows needs about" in result.stderr


@pytest.mark.parametrize("count", [0, 1, 2500])
def test_csv_and_json_of_any_length_read_back(count, capsys):
    text = 'a,"b"\nc'
    columns = {"k": np.arange(count), "text": np.full(count, text)}
    print_columns(columns, "json")
    assert json.loads(capsys.readouterr().out) == [{"k": k, "text": text} for k in range(count)]
    print_columns(columns, "csv")
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out)))
    assert rows == [["k", "text"], *([str(k), text] for k in range(count))]
