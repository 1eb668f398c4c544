import json
import re

import pytest
from click.testing import CliRunner

from mmtheory import kernel
from mmtheory.cli import main


def run(line):
    return CliRunner().invoke(main, ["kernel", *line.split()])


def records(line):
    result = run(f"{line} --format json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("line", "spectrum"),
    [
        ("-d 24 --target 0,1,1", kernel.sphere("exponential", 24, [0, 1, 1])),
        (
            "--geometry hypercube -d 24 --h 1,1,1 --target abs",
            kernel.hypercube([1, 1, 1], 24, "abs"),
        ),
        (
            "--geometry cyclic -d 24 --kernel ReLU-NTK --target 1",
            kernel.cyclic("relu_ntk", 24, [1]),
        ),
        (
            "--geometry convolutional -d 24 --patch 8 --target relu",
            kernel.convolutional("exponential", 24, 8, 1, "relu"),
        ),
        (
            "--geometry spiked -d 80 --signal-dim 8 --snr 10 --target 0,1",
            kernel.spiked("exponential", 80, 8, 10, [0, 1]),
        ),
        ("--geometry power-law --capacity 2 --source 0.5", kernel.power_law(2, 0.5)),
    ],
)
def test_each_geometry_prints_the_library_result(line, spectrum):
    (row,) = records(f"{line} -n 100 --alpha 0.1 --noise-variance 0.25")
    assert row == {name: x[0] for name, x in spectrum.krr(100, 0.1, 0.25).to_dict().items()}


def test_widths_and_sizes_form_a_grid_with_an_infinite_peak():
    rows = records("-d 24 --target 0,1 -n 100,200 --width 50,100")
    assert [(row["n"], row["width"]) for row in rows] == [
        (100, 50),
        (100, 100),
        (200, 50),
        (200, 100),
    ]
    assert rows[1]["risk"] == "inf"


def test_the_optimal_ridge():
    rows = records("-d 50 --h 0,1 --target 0,1 -n 20,80 --alpha optimal --noise-variance 0.25,2")
    assert [row["alpha"] for row in rows] == pytest.approx([0.25, 2, 0.25, 2])


@pytest.mark.parametrize("extra", ["", "--trials 2 --field bias"])
def test_plot(tmp_path, extra):
    result = run(f"-d 24 --target 0,1 -n 10:50:4:log --plot {tmp_path / 'risk.png'} {extra}")
    assert len(result.stdout.splitlines()) == 5
    assert (tmp_path / "risk.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("extra", ["", "--trials 2"])
def test_the_field_is_the_one_drawn(tmp_path, extra):
    path = tmp_path / "risk.svg"
    run(f"-d 24 --target 0,1 -n 10,20 --plot {path} --field bias {extra}")
    assert "<!-- bias -->" in path.read_text("utf-8")


def test_simulation_answers_where_the_theory_does_not():
    line = "-d 4 --target 0,1 -n 30.2 --alpha 0,1 --noise-variance 0.25 --trials 20 --seed 0"
    ridgeless, ridged = records(line)
    assert (ridgeless["n"], ridgeless["risk"]) == (30, None)
    assert ridgeless["simulated_risk"] > 5 * ridged["simulated_risk"]
    assert abs(ridged["simulated_risk"] - ridged["risk"]) < 4 * ridged["simulated_risk_se"]
    assert records(line) == [ridgeless, ridged]


@pytest.mark.parametrize("extra", ["", "--trials 2"])
@pytest.mark.parametrize(
    "options", ["--alpha 0,1 --noise-variance 4", "--alpha optimal --noise-variance 0,4"]
)
def test_refused_rows_are_nan_and_counted(tmp_path, options, extra):
    plot = f"--plot {tmp_path / 'risk.png'}"
    result = run(f"-d 4 --target 0,1,1 -n 50,100 {options} {extra} {plot} --format json")
    rows = json.loads(result.stdout)
    assert [row["n"] for row in rows] == [50, 50, 100, 100]
    assert [row["risk"] is None for row in rows] == [True, False] * 2
    assert [row["alpha"] is None for row in rows] == ["optimal" in options, False] * 2
    if extra:
        assert [row["simulated_risk"] is None for row in rows] == ["optimal" in options, False] * 2
    assert re.search("in 2 of 4 rows: .*the dimension is below 8", result.stderr)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-n 10", "sphere needs --d and --target"),
        ("-d 24 --target 1 --snr 3 -n 10", "sphere does not take --snr"),
        ("-d 4 --target 1 -n 10", "--trials"),
        ("-d 4 --target 0,1 -n 50 --alpha optimal --trials 2", "no prediction for any row"),
        ("-d 24 --target 1 --h exp(t) -n 10", "h must be one of"),
        ("-d 24 --target 1 --h 1,-1 -n 10", "not a positive semi-definite"),
        ("-d 24 --target 1 -n 10 --width 5 --alpha optimal", "without --width"),
        ("-d 24 --target 0,0,0,1 --h relu -n 10 --alpha optimal", "no alpha is optimal"),
    ],
)
def test_bad_input_gets_one_line(line, message):
    result = run(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
