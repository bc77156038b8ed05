"""What reports and --function call a function, whatever the compiler and linker did to it."""

import re
import shutil

import pytest
from support import PROGRAMS, line_of, require, run

SCOPES = "symbols/scopes.cpp"


def function_by_size(traced):
    events = traced.dump("--stacks", "--min-size", "7001", "--max-size", "7009")
    return {e["size"]: e["stack"][0]["function"] for e in events if e.get("stack")}


def bytes_in(traced, function):
    return traced.stats("--function", function, "--min-size", "7001")["bytes_allocated"]


def site_of(tracereader, traced, size):
    """The line that the text report has for the one block of this size."""
    only = ["--min-size", size, "--max-size", size]
    text = tracereader("stats", *only, traced.folder).stdout
    return re.search(r"%.* 1x  (.*)", text)[1]


@pytest.mark.parametrize(
    ("compiler", "flags"), [("g++", "-O2"), ("g++", "-O2 -flto"), ("clang++", "-O2")]
)
def test_methods_keep_their_class_and_arguments(program, trace, tracereader, compiler, flags):
    traced = trace(program(SCOPES, *flags.split(), compiler=compiler))
    assert bytes_in(traced, "Cache::insert") == 7001
    assert bytes_in(traced, "Store<Tag>::add") == 7004
    assert bytes_in(traced, "Store::add") == 7003 + 7004
    assert site_of(tracereader, traced, 7002).startswith("Queue::insert ")
    assert site_of(tracereader, traced, 7003).startswith("Store<Mesh>::add ")
    assert re.match(r"main::.*::operator\(\)", function_by_size(traced)[7006])


@pytest.mark.parametrize(("compiler", "packer"), [("g++", "dwp"), ("clang++", "llvm-dwp")])
def test_split_dwarf_keeps_the_caller(trace, tracereader, tmp_path, compiler, packer):
    require(compiler, packer)
    run(compiler, "-O2", "-gdwarf-4", "-gsplit-dwarf", "-c", PROGRAMS / SCOPES, cwd=tmp_path)
    run(compiler, "scopes.o", "-o", "scopes", cwd=tmp_path)
    traced = trace(tmp_path / "scopes")
    whole = f"load_table scopes.cpp:{line_of(SCOPES, 'in load_table')} < main"
    assert site_of(tracereader, traced, 7005) == whole

    run(packer, "-e", "scopes", "-o", "scopes.dwp", cwd=tmp_path)
    (tmp_path / "scopes.dwo").unlink()
    libdw = run("pkg-config", "--modversion", "libdw").stdout
    reads_packages = float(libdw) >= 0.191
    assert site_of(tracereader, traced, 7005) == (whole if reads_packages else "load_table < main")

    (tmp_path / "scopes.dwp").unlink()
    assert site_of(tracereader, traced, 7005) == "load_table < main"


@pytest.mark.parametrize(
    ("linker", "flags"),
    [
        ("gold", ""),
        ("gold", "-DLINKAGE=static"),
        ("lld", ""),
        ("mold", "-DLINKAGE=static"),
        ("bfd", "-O2 -DLINKAGE=static"),
    ],
)
def test_merged_functions_are_all_named(program, trace, linker, flags):
    require(f"ld.{linker}")
    merging = [] if linker == "bfd" else ["-ffunction-sections", "-Wl,--icf=all"]
    binary = program("symbols/merged.c", f"-fuse-ld={linker}", *merging, *flags.split())
    if linker == "mold" and "make_dog" not in run("nm", binary).stdout:
        pytest.skip("this mold keeps no name of what it merges")
    traced = trace(binary)
    both = "make_cat or make_dog"
    assert function_by_size(traced) == {7001: both, 7002: both, 7003: "reserve"}
    assert bytes_in(traced, "make_d*") == 7001 + 7002


def test_merged_functions_without_dwarf(program, trace):
    traced = trace(program("symbols/merged.c", "-g0", "-O2", "-DLINKAGE=static"))
    assert function_by_size(traced)[7002] == "make_cat or make_dog"


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_fortran_procedures(program, trace, flags):
    traced = trace(program("symbols/procedures.f90", flags, compiler="gfortran"))
    assert function_by_size(traced) == {7001: "grid::build_mesh", 7002: "solve", 7003: "simulation"}
    assert bytes_in(traced, "build_mesh") == bytes_in(traced, "__grid_MOD_build_mesh") == 7001


def test_addr2line_finds_the_call_in_a_stripped_binary(program, trace, tracereader, tmp_path):
    built = program(SCOPES)
    run("strip", shutil.copy(built, tmp_path))
    traced = trace(tmp_path / built.name)
    for size in 7001, 7002, 7006:  # all in main()
        offset = re.match(r"scopes\+(0x\w+)", site_of(tracereader, traced, size))[1]
        place = run("addr2line", "-e", built, offset).stdout
        assert int(re.search(r":(\d+)", place)[1]) == line_of(SCOPES, f"malloc({size})")
