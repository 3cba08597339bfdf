"""What the repository holds in generated form is what the code now gives."""

import re
from pathlib import Path

import pytest

from docs.generate import pages
from tflm_gen.generate import generate
from tflm_gen.project.output.survey import survey

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["wand", "motion"])
def test_the_committed_projects_are_not_stale(name):
    project = generate(ROOT / f"specs/{name}.yaml", ROOT / "generated" / name)
    stale = [change.path for change in survey(project.folder, name, project.files).changes]
    assert stale == [], f"run `tflm-gen build specs/{name}.yaml`"


@pytest.mark.parametrize("name", list(pages()))
def test_the_reference_pages_are_not_stale(name):
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert text == pages()[name], "run `python -m docs.generate`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    sorted({*ROOT.glob("*.md"), *ROOT.glob("[!.]*/README.md"), *ROOT.glob("docs/**/*.md")}),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
