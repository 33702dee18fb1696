"""The README's examples, taken from its text."""

import re

import jobs

from collshim._library import NATIVE

README = (jobs.ROOT / "README.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", README, re.MULTILINE | re.DOTALL)


def test_c_program_with_its_build_line(tmp_path):
    [program] = blocks("c")
    [command] = [block for block in blocks("sh") if "sum.c" in block]
    (tmp_path / "sum.c").write_text(program)
    job = jobs.run(command, cwd=tmp_path, PKG_CONFIG_PATH=NATIVE / "lib/pkgconfig")
    job.succeeded().says("rank 0 has [2, 4]", "rank 1 has [2, 4]")


def test_pytorch_lines(adapter, tmp_path):
    [script] = blocks("python")
    (tmp_path / "sum.py").write_text(script)
    job = jobs.run("mpirun -n 2 python sum.py", cwd=tmp_path)
    job.succeeded().says("rank 0 has [2.0, 4.0]", "rank 1 has [2.0, 4.0]")


def test_links_lead_to_files_and_headings():
    for page in [jobs.ROOT / "README.md", *(jobs.ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text()):
            text = (page.parent / target if target else page).read_text().lower()
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {target}#{anchor}"
