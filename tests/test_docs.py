"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
from pathlib import Path

import pytest
from command_line import run

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
EXAMPLES = [
    pytest.param(code, output, id=name)
    for name, text in sorted(PAGES.items())
    if name != "tutorial.md"
    for code, output in re.findall(
        r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", text, re.DOTALL
    )
]


@pytest.mark.parametrize(("code", "output"), EXAMPLES)
def test_an_example_runs_and_prints_what_is_shown(code, output, capsys):
    exec(code, {"__name__": "example"})
    assert not output or capsys.readouterr().out == output


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_tutorial_prints_what_is_shown(tmp_path, monkeypatch, capsys):
    """Its steps build on one another. In a command's output, "..." stands for any lines."""
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples/flights.py", run_name="__main__")
    steps = r"```(python|console)\n(.*?)```(?:\n\n```text\n(.*?)```)?"
    variables = {"__name__": "example"}
    for language, code, output in re.findall(steps, PAGES["tutorial.md"], re.DOTALL):
        if language == "python":
            exec(code, variables)
            assert capsys.readouterr().out == output
        for line, shown in re.findall(r"^\$ mlcore (.*)\n((?:[^$].*\n|\n)*)", code, re.MULTILINE):
            pattern = re.escape(shown).replace(re.escape("...\n"), ".*")
            assert re.fullmatch(pattern, printed := run(line).stdout, re.DOTALL), printed


def test_the_reference_matches_the_code():
    render = runpy.run_path(ROOT / "docs/reference.py")["render"]
    assert PAGES["reference.md"] == render(), "run make docs"


@pytest.mark.parametrize(
    "path", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda path: path.name
)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\(([^)#]+)", path.read_text(encoding="utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []
