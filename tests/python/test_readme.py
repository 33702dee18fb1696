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
    # The package's own copy of the library stands in for `make install`.
    (tmp_path / "collshim.pc").write_text(
        f"Name: collshim\nDescription: -\nVersion: 0\nCflags: -I{NATIVE}/include\n"
        f"Libs: -L{NATIVE}/lib -Wl,-rpath,{NATIVE}/lib -l:libcollshim.so.0\n"
    )
    job = jobs.run(command, cwd=tmp_path, PKG_CONFIG_PATH=tmp_path)
    job.succeeded().says("rank 0 has [2, 4]", "rank 1 has [2, 4]")


def test_pytorch_lines(adapter, tmp_path):
    [script] = blocks("python")
    (tmp_path / "sum.py").write_text(script)
    job = jobs.run("mpirun -n 2 python sum.py", cwd=tmp_path)
    job.succeeded().says("rank 0 has [2.0, 4.0]", "rank 1 has [2.0, 4.0]")


def test_links_lead_to_files():
    for page in [jobs.ROOT / "README.md", *(jobs.ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
