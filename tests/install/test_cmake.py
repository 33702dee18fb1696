"""find_package(collshim), from a user's CMake project."""

import re
import shutil

import jobs
import pytest

VERSION = re.search(r"\[collshim\], \[(.*?)\]", (jobs.ROOT / "configure.ac").read_text())[1]
LIBRARY = "libcollshim.so.0"
REPORT = """
get_target_property(library collshim::collshim IMPORTED_LOCATION)
get_target_property(headers collshim::collshim INTERFACE_INCLUDE_DIRECTORIES)
message("library=${library}\nheaders=${headers}")
"""


@pytest.fixture(autouse=True)
def needs_cmake():
    jobs.require(shutil.which("cmake"), "cmake is not installed")


def build_and_run(prefix, build):
    jobs.run(
        'cmake -S "$srcdir/tests/install/cmake" -B "$build" -DCMAKE_PREFIX_PATH="$prefix" &&'
        'cmake --build "$build"',
        prefix=prefix,
        build=build,
    ).succeeded()
    job = jobs.run(
        "set -e; unset LD_LIBRARY_PATH; ldd c-program\n"
        "mpirun -n 2 ./c-program; mpirun -n 2 ./cxx-program",
        cwd=build,
    ).succeeded()
    job.says(f"{LIBRARY} => {prefix}/lib/{LIBRARY}")
    for rank in range(2):
        job.says(f"rank {rank} of 2: the sum is [2, 1]", f"rank {rank} of 2: right")


def configure(folder, libdir, commands="find_package(collshim REQUIRED)"):
    """Configures a project with no compiler, which can find only the package in `libdir`."""
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user NONE)\n"
        'set(CMAKE_FIND_ROOT_PATH "$ENV{libdir}")\nset(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)\n'
        'set(CMAKE_PREFIX_PATH "$ENV{libdir}/cmake/collshim")\n' + commands + REPORT
    )
    return jobs.run("cmake -Werror=dev -S . -B build", cwd=folder, libdir=libdir)


def assert_found(job, libdir, includedir):
    found = dict(re.findall(r"^(library|headers)=(.*)", job.succeeded().output, re.MULTILINE))
    assert (libdir / LIBRARY).samefile(found["library"])
    assert includedir.samefile(found["headers"])


def make(target, libdir, includedir, destdir="", version=VERSION):
    """Runs the package's own rules, so that another layout costs no build."""
    jobs.run(
        'make -f "$srcdir/packaging/Makefile.inc" MKDIR_P="mkdir -p" "$target"',
        target=target,
        libdir=libdir,
        includedir=includedir,
        DESTDIR=destdir,
        PACKAGE_VERSION=version,
    ).succeeded()


def copy_files(prefix, libdir, includedir):
    shutil.copy(prefix / "lib" / LIBRARY, libdir)
    shutil.copytree(prefix / "include", includedir, dirs_exist_ok=True)


def test_programs_run_from_their_build_tree(prefix, tmp_path):
    build_and_run(prefix, tmp_path)


def test_moved_prefix_with_no_links_as_in_a_wheel(prefix, tmp_path):
    moved = tmp_path / "site packages/_native"
    shutil.copytree(prefix, moved)
    for file in moved.glob("lib/libcollshim.*"):
        if file.name != LIBRARY:
            file.unlink()
    assert_found(configure(tmp_path, moved / "lib"), moved / "lib", moved / "include")
    build_and_run(moved, tmp_path / "programs")


@pytest.mark.parametrize(
    ("lib", "include"),
    [
        ("usr/lib64", "usr/include"),
        ("usr/lib/x86_64-linux-gnu", "usr/include"),
        ("opt/x86_64/lib/", "opt/share/include/collshim-0"),
        ("R & D/a|b/lib", "R & D/my headers"),
    ],
)
def test_staged_layout(prefix, tmp_path, lib, include):
    stage = tmp_path / "stage"
    make("install-cmake", f"/{lib}", f"/{include}", stage)
    copy_files(prefix, stage / lib, stage / include)
    assert_found(configure(tmp_path, stage / lib), stage / lib, stage / include)

    make("uninstall-cmake", f"/{lib}", f"/{include}", stage)
    assert not list(stage.rglob("*.cmake"))


@pytest.mark.parametrize(
    ("installed", "include", "found", "staged"),
    [
        ("usr/lib", "usr/include", "lib", False),
        ("usr/lib", "usr/include", "lib", True),
        ("lib", "usr/include", "usr/lib", False),
        ("lib", "include", "lib", True),
    ],
)
def test_lib_is_a_link(prefix, tmp_path, installed, include, found, staged):
    (tmp_path / "usr/lib").mkdir(parents=True)
    (tmp_path / "lib").symlink_to("usr/lib")
    if staged:
        make("install-cmake", f"/{installed}", f"/{include}", tmp_path)
    else:
        make("install-cmake", tmp_path / installed, tmp_path / include)
    copy_files(prefix, tmp_path / installed, tmp_path / include)
    assert_found(configure(tmp_path, tmp_path / found), tmp_path / installed, tmp_path / include)


@pytest.mark.parametrize(
    ("wanted", "accepted"),
    [
        ("0", True),
        ("0.2.9", True),
        ("0.3", True),
        ("0.3.1", False),
        ("0.10", False),
        ("1", False),
        ("0.3 EXACT", True),
        ("0.3.0 EXACT", True),
        ("0.2 EXACT", False),
        ("0.1...0.3", True),
        ("0.3...<0.4", True),
        ("0.1...<0.3", False),
        ("0.1...0.2", False),
        ("0.4...1", False),
    ],
)
def test_version_request(prefix, tmp_path, wanted, accepted):
    lib, include = tmp_path / "lib", tmp_path / "include"
    make("install-cmake", lib, include, version="0.3.0")
    copy_files(prefix, lib, include)
    job = configure(tmp_path, lib, f"find_package(collshim {wanted} REQUIRED)")
    if accepted:
        assert_found(job, lib, include)
    else:
        job.failed().says("considered but not accepted", "version: 0.3.0")


def test_second_call_and_the_installed_version(prefix, tmp_path):
    commands = f"find_package(collshim REQUIRED)\nfind_package(collshim {VERSION} EXACT REQUIRED)"
    assert_found(configure(tmp_path, prefix / "lib", commands), prefix / "lib", prefix / "include")


def test_other_word_size_is_passed_over(prefix, tmp_path):
    commands = "set(CMAKE_SIZEOF_VOID_P 4)\nfind_package(collshim REQUIRED)"
    configure(tmp_path, prefix / "lib", commands).failed().says(f"{VERSION} (64-bit)")


def test_component_is_refused(prefix, tmp_path):
    commands = "find_package(collshim REQUIRED COMPONENTS mpi)"
    configure(tmp_path, prefix / "lib", commands).failed().says("has no components")


@pytest.mark.parametrize("missing", [f"lib/{LIBRARY}", "include/collshim.h"])
def test_copy_that_lacks_a_file_does_not_borrow_the_original(prefix, tmp_path, missing):
    shutil.copytree(prefix, tmp_path / "copy")
    (tmp_path / "copy" / missing).unlink()
    job = configure(tmp_path, tmp_path / "copy/lib").failed()
    job.says("Reason given by package", missing.split("/")[1])
