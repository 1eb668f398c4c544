"""The examples of the README and the manual run, and their links lead somewhere."""

import doctest
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import mmtheory as mm
from mmtheory.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"(?<!<!-- not run -->\n)^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL
)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def run_commands(block):
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, _, shown = entry.partition("\n")
        program, *arguments = shlex.split(line)
        assert program == "mmtheory"
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        if shown.strip():
            options = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(shown, result.output, options), (
                result.output
            )


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda path: path.name,
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "console":
            run_commands(block)
        elif ">>>" in block:
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(verbose=False).run(examples, clear_globs=False).failed
            names = examples.globs
        else:
            exec(compile(block, str(page), "exec"), names)


@each_page
def test_links(page):
    for path, _, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)(#([^)]*))?\)", page.read_text("utf-8")
    ):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), flags=re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]


def test_the_reference_lists_every_public_name_and_command():
    api, commands = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "command-line.md")
    )
    assert [
        name for name in (*mm.__all__, *mm.kernel.__all__, *mm.plot.__all__) if name not in api
    ] == []
    assert [name for name in main.commands if f"`{name}`" not in commands] == []
