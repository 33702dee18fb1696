"""Where the PyTorch adapter comes from: the package, a cache or the compiler."""

import importlib.util
import os
import re
import shutil
from pathlib import Path

import jobs
import pytest

from collshim import _adapter_build
from collshim._adapter_build import Recipe
from collshim._library import NATIVE

TORCH = Path(importlib.util.find_spec("torch").origin).parent
COMMIT = "3136e671b6655d0fc6b0ac390914ce030fdb473c"
JOB = """python -c 'import torch, torch.distributed as dist
dist.init_process_group("collshim")
ones = torch.ones(1)
dist.all_reduce(ones)
assert ones == dist.get_world_size()'"""

# Takes as long as a compiler might, and gives the real compiler's result.
SLOW_COMPILER = """#!/bin/bash
echo called >>calls
sleep 2
cp "$ADAPTER" "${@: -1}"
"""


@pytest.fixture
def compiler(adapter, tmp_path):
    program = tmp_path / "compiler"
    program.write_text(SLOW_COMPILER)
    program.chmod(0o755)
    return {"CXX": program, "ADAPTER": adapter}


@pytest.fixture
def homeless(package_copy):
    """Runs a command for a user whose only writable folder is TMPDIR."""

    def run(command, **variables):
        unset = "unset COLLSHIM_CACHE_DIR XDG_CACHE_HOME"
        bare = {"HOME": "/dev/null", "TMPDIR": package_copy, "CXX": "no-compiler"}
        return jobs.run(f"{unset}; {command}", cwd=package_copy, **bare | variables)

    return run


@pytest.fixture
def temporary(package_copy):
    return package_copy / f"collshim-adapters-{os.geteuid()}"


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """Built as for a wheel: from the parts of torch that it needs, by a Python without torch."""
    jobs.require(Recipe(TORCH, NATIVE).shipped_name(), "needs an official build of torch")
    folder = tmp_path_factory.mktemp("shipped")
    for top, source, parts in (
        ("torch", TORCH, ["include", "version.py", "lib/libtorch_cpu.so", "lib/libc10.so"]),
        ("native", NATIVE, ["include", "lib/libcollshim.so.0"]),
    ):
        (folder / top / "lib").mkdir(parents=True)
        for part in parts:
            (folder / top / part).symlink_to(source / part)
    command = f'python -S "{_adapter_build.__file__}" torch native'
    return folder / jobs.run(command, cwd=folder, timeout=900).succeeded().output.splitlines()[-1]


def carry(adapter, package_copy, name=None):
    folder = package_copy / "collshim/_native/adapters"
    folder.mkdir()
    return Path(shutil.copy(adapter, folder / (name or adapter.name)))


def mock_torch(folder, version="2.16.0+cpu", commit=COMMIT, library=b"", c10=b""):
    (folder / "lib").mkdir(parents=True)
    (folder / "version.py").write_text(f"__version__ = {version!r}\ngit_version = {commit!r}\n")
    (folder / "lib/libtorch_cpu.so").write_bytes(library)
    (folder / "lib/libc10.so").write_bytes(c10)
    return Recipe(folder, NATIVE)


def test_shipped_needs_no_compiler_and_no_home(shipped, package_copy, homeless, temporary):
    carried = carry(shipped, package_copy)
    homeless(f"by-hand -n 2 {JOB}").succeeded()
    for option in ("", "--in-package"):
        job = homeless(f"python -m collshim.torch {option}").succeeded()
        assert job.output.splitlines()[-1] == str(carried)
    assert not temporary.exists()


def test_shipped_is_tied_to_no_python_and_no_folder(shipped):
    shown = jobs.run('readelf -W --dynamic --sections --dyn-syms "$file"', file=shipped).output
    assert re.findall(r"R(?:UN)?PATH.*\[(.*)\]", shown) == ["$ORIGIN/../lib"]
    assert not re.search(r"NEEDED.*python|\.symtab|pybind11| _Py", shown)
    called = set(re.findall(r"UND (Py\w+)", shown))
    declared = set(re.findall(r"\bPy\w+", (_adapter_build.SOURCES / "python.hpp").read_text()))
    assert called and called <= declared


def test_shipped_that_does_not_load_is_replaced(shipped, package_copy, homeless, compiler):
    carry(shipped, package_copy).write_bytes(b"for another system")
    homeless(JOB).failed().says("needs a C++ compiler", "came with the package does not load")
    homeless(JOB, **compiler).succeeded().says("collshim: compiling the adapter")


def test_shipped_for_other_sources_is_not_taken(shipped, package_copy, homeless):
    carry(shipped, package_copy)
    with (package_copy / "collshim/torch/adapter/work.hpp").open("a") as source:
        source.write("\n")
    homeless("python -m collshim.torch").failed().says("needs a C++ compiler")


def test_error_names_the_releases_that_are_carried(adapter, package_copy, homeless):
    carry(adapter, package_copy, "torch-2.4.1-shipped-0123.so")
    homeless("python -m collshim.torch").failed().says("adapters for PyPI's torch 2.4.1.")


def test_official_builds_of_a_release_share_an_adapter(tmp_path):
    cpu = mock_torch(tmp_path / "cpu")
    cuda = mock_torch(tmp_path / "cuda", "2.16.0+cu130", library=b"larger")
    assert cpu.shipped_name().startswith("torch-2.16.0-")
    assert cpu.shipped_name() == cuda.shipped_name()
    assert cpu.local_name() != mock_torch(tmp_path / "rebuilt", library=b"larger").local_name()
    for other in (
        mock_torch(tmp_path / "release", "2.16.1+cpu"),
        mock_torch(tmp_path / "commit", commit="0" * 40),
        mock_torch(tmp_path / "abi", c10=_adapter_build.OLD_ABI_SYMBOL),
    ):
        assert other.shipped_name() not in (None, cpu.shipped_name())


@pytest.mark.parametrize(
    ("version", "commit"),
    [
        ("2.16.0", "Unknown"),
        ("2.16.0", COMMIT),
        ("2.16.0+cpu", "Unknown"),
        ("2.16.0a0+git3136e67", COMMIT),
        ("2.16.0.dev20261001+cpu", COMMIT),
    ],
)
def test_other_builds_have_no_shipped_adapter(version, commit, tmp_path):
    assert mock_torch(tmp_path, version, commit).shipped_name() is None
    job = jobs.run(f'python "{_adapter_build.__file__}" . native', cwd=tmp_path)
    job.failed().says("is not an official build")


def test_abi_on_disk_is_torchs_own():
    job = jobs.run("python -c 'import torch; print(torch.compiled_with_cxx11_abi())'")
    assert job.succeeded().output.split()[-1] == str(Recipe(TORCH, NATIVE).cxx11_abi)


def test_script_honours_the_build_variables(tmp_path):
    mock_torch(tmp_path / "torch")
    (tmp_path / "native").mkdir()
    variables = {"CXX": "echo ran", "CXXFLAGS": "-g0 -O3", "LDFLAGS": "-Lmine", "LIBS": "-la -lb"}
    job = jobs.run(f'python "{_adapter_build.__file__}" torch native', cwd=tmp_path, **variables)
    assert job.succeeded().says(" -g0 -O3 -Lmine ").lines("ran ")[0].endswith(" -la -lb")


def test_ranks_that_start_together_compile_once(package_copy, compiler):
    cache = package_copy / "a cache"
    job = jobs.run(f"mpirun -n 3 {JOB}", cwd=package_copy, COLLSHIM_CACHE_DIR=cache, **compiler)
    assert len(job.succeeded().lines("collshim: compiling the adapter")) == 1
    assert (package_copy / "calls").read_text() == "called\n"


def test_home_is_preferred(package_copy, homeless, temporary, compiler):
    job = homeless("python -m collshim.torch", HOME=package_copy / "home", **compiler)
    job.succeeded().says(f"{package_copy}/home/.cache/collshim/torch-")
    assert not temporary.exists()


def test_without_a_home_it_is_compiled_once_and_kept(package_copy, homeless, temporary, compiler):
    homeless(f"by-hand -n 3 {JOB}", **compiler).succeeded().says(f"compiled {temporary}/torch-")
    assert (package_copy / "calls").read_text() == "called\n"
    assert temporary.stat().st_mode & 0o777 == 0o700
    homeless(JOB).succeeded()


def test_user_unknown_to_the_system(package_copy, homeless, compiler):
    stranger = "env -u HOME -u USER -u LOGNAME unshare --map-user=54321"
    jobs.require(jobs.run(f"{stranger} true").status == 0, "needs user namespaces")
    job = homeless(f"{stranger} {JOB}", **compiler)
    job.succeeded().says(f"compiled {package_copy}/collshim-adapters-54321/torch-")


@pytest.mark.parametrize(
    "change",
    ["chmod 777 $f", "mv $f moved && ln -s moved $f", "chown 54321 $f", "chown 54321 $f/*.so"],
)
def test_temporary_folder_that_is_not_private_is_refused(change, adapter, homeless, temporary):
    jobs.require("chown" not in change or os.geteuid() == 0, "chown needs root")
    temporary.mkdir(mode=0o700)
    shutil.copy(adapter, temporary / Recipe(TORCH, NATIVE).local_name())
    job = homeless(f"{change} && python -m collshim.torch", f=temporary.name)
    job.failed().says(f"cannot be written to {temporary}", "user", "Set COLLSHIM_CACHE_DIR")


def test_compiled_ahead_needs_no_compiler_and_no_home(package_copy, compiler):
    jobs.run("python -m collshim.torch --in-package", cwd=package_copy, **compiler).succeeded()
    bare = {"CXX": "no-compiler", "COLLSHIM_CACHE_DIR": "/dev/null/cache"}
    jobs.run(JOB, cwd=package_copy, **bare).succeeded()


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"CXX": "no-compiler", "COLLSHIM_CACHE_DIR": "cache"}, "conda's cxx-compiler"),
        ({"CXX": "false", "COLLSHIM_CACHE_DIR": "cache"}, "does not compile against torch"),
        ({"COLLSHIM_CACHE_DIR": "/dev/null/cache"}, "Set COLLSHIM_CACHE_DIR to a writable"),
    ],
)
def test_adapter_that_cannot_be_built(variables, advice, package_copy):
    jobs.run("python -m collshim.torch", cwd=package_copy, **variables).failed().says(advice)
    assert not list(package_copy.rglob("torch-*.so"))


def test_group_is_made_under_a_mode_of_the_dispatcher(adapter):
    script = (
        "import torch, torch.distributed as dist\n"
        "from torch._subclasses import FakeTensorMode\n"
        "import collshim.torch\n"
        "with torch.device('meta'), FakeTensorMode():\n"
        "    dist.init_process_group('collshim')\n"
        "print('sum', collshim.torch.all_reduce(torch.ones(1)).item())"
    )
    jobs.run('python -c "$script"', script=script).succeeded().says("sum 1.0")


def test_operators_under_torchs_debug_wrapper(adapter):
    command = 'by-hand -n 3 python "$ranks/operators.py" reductions'
    job = jobs.run(command, TORCH_DISTRIBUTED_DEBUG="DETAIL").succeeded()
    assert len(job.lines("passed reductions")) == 3
