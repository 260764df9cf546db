"""The manual's examples run as written, and it leaves out no command, option or public name."""

import doctest
import inspect
import os
import re
import shutil
import subprocess
import sys

import click
import pytest

import upheld
from tests.docs.pages import BLOCK, ROOT, run_page
from upheld.cli import upheld as group

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = {name: group.get_command(None, name) for name in group.list_commands(None)}


def holding(language):
    return pytest.mark.parametrize(
        "page", [each for each in PAGES if f"```{language}\n" in each.read_text()], ids=lambda each: each.stem
    )


@holding("console")
def test_commands_print_what_the_page_shows(page, tmp_path):
    if page.stem == "README":
        upheld.demo(tmp_path / "demo", quiet=True)
    for line, shown, printed in run_page(page, tmp_path / "demo" if page.stem == "README" else tmp_path):
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"$ {line}\n{printed}"


@holding("python")
def test_python_examples_run(page, tmp_path):
    shutil.copy(ROOT / "fixtures" / "format-1" / "golden.upheld", tmp_path)
    code = "\n".join(text for language, text in BLOCK.findall(page.read_text()) if language == "python")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_documented_and_has_its_method(name):
    text = (ROOT / "docs" / "commands.md").read_text()
    (row,) = re.findall(rf"(?m)^\| `{name}[ `].*", text)
    shared = "\n".join(line for line in text.splitlines() if not re.match(r"\| `[a-z]", line))
    for option in (each for each in COMMANDS[name].params if isinstance(each, click.Option)):
        assert any(re.search(rf"{flag}\b", row + shared) for flag in option.opts + option.secondary_opts), option.opts
    assert name == "init" or hasattr(upheld.Ledger, name) or hasattr(upheld, name)


def test_every_public_name_is_documented():
    methods = {name: each for name, each in inspect.getmembers(upheld.Ledger) if not name.startswith("_")}
    text = (ROOT / "docs" / "python.md").read_text()
    for name, each in (methods | {name: getattr(upheld, name) for name in upheld.__all__}).items():
        assert each.__doc__ and (name in COMMANDS or re.search(rf"[`.]{name}\b", text)), name


def test_the_claims_in_the_reference_can_be_audited(book):
    rows = {"v1": ["cat", "dog"], "v2": ["cat", "cat"], "site": ["a", "b"], "price": [1, 2.5]}
    claims = dict(re.findall(r"(?m)^\| (.+?) \| `(.*(?:mean|sum)\(.*)` \|$", (ROOT / "docs" / "plans.md").read_text()))
    book.declare(
        {
            "populations": {"all": {"file": rows, "attributes": list(rows)}},
            "channels": {"label": {"type": "category", "levels": ["cat", "dog"]}},
            "claims": {name: {"that": that} for name, that in claims.items()},
        }
    )
    assert len([book.audit(name) for name in claims]) == 8


@pytest.mark.parametrize("page", PAGES, ids=lambda each: each.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert target.exists() and anchor in [
            "",
            *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings),
        ], path


def test_the_shell_completes_commands_and_options():
    def completed(words):
        asked = {"_UPHELD_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return subprocess.check_output([sys.executable, "-m", "upheld"], env=os.environ | asked, text=True).split()

    assert (completed("upheld ver"), completed("upheld check --rec")) == (["plain,verify"], ["plain,--record"])
