"""Every nnconv command and Python example of the docs runs, in its page's order, and every link leads somewhere."""

import importlib.util
import re
import shlex
import shutil
import sys
import textwrap

import pytest

from tests.commands.support import invoke
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])


def examples(page):
    return [
        (language, textwrap.dedent(code))
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    ]


def commands(script):
    for part in re.split(r"\n|&&", script.replace("\\\n", " ")):
        words = shlex.split(part, comments=True)
        if words[:1] == ["nnconv"]:
            yield words[1:]


def can_import(code):
    """Whether the optional packages that an example needs are here."""
    needed = [name for name in ("torch", "onnxruntime.training") if re.search(rf"(import|from) {name}\b", code)]
    if "custom_ops_path" in code:
        needed.append("nnconv_native")
    return all(map(importlib.util.find_spec, needed))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "tests/data/convnet/digits", tmp_path / "tests/data/convnet/digits")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "net", raising=False)
    for language, code in examples(page):
        if language == "python" and can_import(code):
            exec(compile(code, page.name, "exec"), {})
        for arguments in commands(code) if language == "sh" else ():
            invoke(*arguments)


@pages
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_shell_completion():
    environment = {"_NNCONV_COMPLETE": "bash_complete", "COMP_WORDS": "nnconv convert --inl", "COMP_CWORD": "2"}
    assert invoke(prog_name="nnconv", env=environment).stdout == "plain,--inline\n"
