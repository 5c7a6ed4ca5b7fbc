"""The README and docs/ lead where they say."""

import re

import pytest

from harness import ROOT

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)]


def links(page):
    """The file and the anchor of each relative link."""
    return [((page.parent / path).resolve() if path else page, anchor)
            for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))]


@pytest.mark.parametrize("page", [README, *DOCS], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    tops = "adminsrv|brokerd|common|deploy|docs|proto-ipc|tests|webui"
    for path in re.findall(rf"(?<![\w/.-])(?:{tops})/[\w./*-]*[\w*/]", page.read_text()):
        is_placeholder = re.search("[A-Z]{3}", path)
        assert is_placeholder or any(ROOT.glob(path)), path


def test_the_readme_leads_to_every_page():
    assert set(DOCS) <= {target for target, _ in links(README)}


def test_the_architecture_names_every_folder_of_the_daemons():
    page = (ROOT / "docs/architecture.md").read_text()
    for source in [*ROOT.glob("brokerd/*/*.c"), *ROOT.glob("adminsrv/*/*.c")]:
        assert f"| `{source.parent.relative_to(ROOT)}/` |" in page
