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
    traced = trace(binary)
    both = "make_cat or make_dog"
    assert function_by_size(traced) == {7001: both, 7002: both, 7003: "reserve"}
    assert bytes_in(traced, "make_d*") == 7001 + 7002


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O2 -gdwarf-4", "-O2 -gsplit-dwarf"])
def test_merged_functions_whose_symbols_mold_drops(trace, tmp_path, compiler, flags):
    require("ld.mold")
    source = PROGRAMS / "symbols/merged_units.c"
    options = ["-g", "-ffunction-sections", "-fno-builtin", *flags.split()]
    run(compiler, *options, "-c", source, "-o", "first.o", cwd=tmp_path)
    run(compiler, *options, "-DSECOND_UNIT", "-c", source, "-o", "second.o", cwd=tmp_path)
    linking = ["-fuse-ld=mold", "-Wl,--icf=all,--gc-sections"]
    run(compiler, *linking, "first.o", "second.o", "-o", "units", cwd=tmp_path)
    # Only older versions keep these.
    run("objcopy", "-N", "make_dog", "-N", "make_eel", "units", cwd=tmp_path)

    traced = trace(tmp_path / "units")
    names = {size: sorted(name.split(" or ")) for size, name in function_by_size(traced).items()}
    merged = ["make_cat", "make_dog", "make_eel"]
    assert names == {7001: merged, 7002: merged, 7003: merged, 7004: ["make_fox"]}

    if "split" in flags:
        for part in tmp_path.glob("*.dwo"):
            part.unlink()
        assert function_by_size(traced)[7003] == "make_cat or [others]"


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_merged_lambdas_are_not_taken_for_one(program, trace, tmp_path, linker):
    require(f"ld.{linker}")
    merging = ["-O0", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]
    binary = shutil.copy(program("symbols/merged_lambdas.cpp", *merging), tmp_path)
    if linker == "mold":
        run("objcopy", "--wildcard", "-N", "_ZZ4mainENKUlmE0_*", binary)
    names = function_by_size(trace(binary))[7002].split(" or ")
    assert [name.startswith("main::{lambda") for name in names] == [True, True]


def test_merged_functions_without_dwarf(program, trace):
    traced = trace(program("symbols/merged.c", "-g0", "-O2", "-DLINKAGE=static"))
    assert function_by_size(traced)[7002] == "make_cat or make_dog"


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_fortran_procedures(program, trace, flags):
    traced = trace(program("symbols/procedures.f90", flags, compiler="gfortran"))
    assert function_by_size(traced) == {7001: "grid::build_mesh", 7002: "solve", 7003: "simulation"}
    assert bytes_in(traced, "build_mesh") == bytes_in(traced, "__grid_MOD_build_mesh") == 7001


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_an_external_fortran_procedure_goes_by_its_name_in_any_case(program, trace, debug):
    traced = trace(program("symbols/procedures.f90", "-O0", debug, compiler="gfortran"))
    assert bytes_in(traced, "solve") == bytes_in(traced, "Solve") == 7002


@pytest.mark.parametrize("flags", [["-g"], [], ["-g", "-Csymbol-mangling-version=v0"]])
def test_rusts_methods_go_by_their_type_and_trait(trace, tmp_path, flags):
    require("rustc")
    run("rustc", *flags, PROGRAMS / "symbols/methods.rs", cwd=tmp_path)
    traced = trace(tmp_path / "methods")
    assert bytes_in(traced, "methods::store::*") == bytes_in(traced, "methods::store") == 14003
    assert bytes_in(traced, "Store::fill") == 7001
    assert bytes_in(traced, "Run::run") == 7003
    assert bytes_in(traced, "Store::clone") == bytes_in(traced, "Clone::clone") == 7002


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O0", "-g0"]])
def test_a_submodules_procedures_are_its_modules(program, trace, flags):
    traced = trace(program("symbols/submodules.f90", *flags, compiler="gfortran"))
    assert function_by_size(traced) == {7001: "grid::refine", 7002: "grid::helper"}
    assert bytes_in(traced, "grid::helper") == 7002
    assert bytes_in(traced, "grid::refine") == 7001 + 7002


def test_addr2line_finds_the_call_in_a_stripped_binary(program, trace, tracereader, tmp_path):
    built = program(SCOPES)
    run("strip", shutil.copy(built, tmp_path))
    traced = trace(tmp_path / built.name)
    for size in 7001, 7002, 7006:  # all in main()
        offset = re.match(r"scopes\+(0x\w+)", site_of(tracereader, traced, size))[1]
        place = run("addr2line", "-e", built, offset).stdout
        assert int(re.search(r":(\d+)", place)[1]) == line_of(SCOPES, f"malloc({size})")
