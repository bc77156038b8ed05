"""Names, lines and inlined frames, against the source's line numbers and other tools' answers."""

import json
import os
import re
import resource
import shutil
from pathlib import Path

import pytest
from support import PROGRAMS, line_of, require, run
from symbolizing import INLINED, INLINED_PLACES, Module, Subject, ask, functions, return_addresses

FORMATS = [
    "-O0",
    "-O2 -gdwarf-4",
    "-O2 -gdwarf-5",
    "-O2 -gdwarf-4 -gsplit-dwarf",
    "-O2 -gdwarf-5 -gsplit-dwarf",
    "-O2 -gz",
    "-O2 -no-pie",
    "-O2 -ffunction-sections -Wl,--gc-sections",
]


def answers_for(binary, addresses, **options):
    module = Module.of(binary)
    return ask(map(module.request, addresses), **options)[0]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", FORMATS)
def test_inlined_frames_have_their_lines(program, tmp_path, compiler, flags):
    subject = Subject(program(INLINED, *flags.split(), compiler=compiler), tmp_path)
    assert subject.places() == INLINED_PLACES
    assert subject.messages == ""


@pytest.mark.parametrize(
    ("folder", "shown"),
    [
        ("./csu/../sysdeps/./x86", "./sysdeps/x86"),
        ("../../a/../b", "../../b"),
        ("/absent/a/b/../../c", "/absent/c"),
        ("{here}/link/../{programs}", "{real}"),
    ],
)
def test_source_paths_take_no_detours(program, trace, tmp_path, folder, shown):
    (tmp_path / "link").symlink_to(PROGRAMS)
    names = {"here": tmp_path, "programs": PROGRAMS.name, "real": PROGRAMS.resolve()}
    mapping = f"-fdebug-prefix-map={PROGRAMS}={folder.format(**names)}"
    binary = program(INLINED, mapping, "-fdebug-compilation-dir=.", compiler="clang")
    events = trace(binary).dump("--stacks")
    files = {frame["file"] or "" for event in events for frame in event.get("stack") or []}
    (file,) = (file for file in files if file.endswith("/inlined.c"))
    assert file.removeprefix("./") == f"{shown.format(**names)}/symbols/inlined.c".removeprefix(
        "./"
    )


def test_link_time_optimisation(program, tmp_path):
    assert Subject(program(INLINED, "-O2", "-flto"), tmp_path).places() == INLINED_PLACES


@pytest.mark.parametrize("method", ["zlib-gnu", "zlib-gabi", "zstd"])
def test_compressed_sections(program, tmp_path, method):
    subject = Subject(program(INLINED), tmp_path)
    if run("objcopy", f"--compress-debug-sections={method}", subject.path, status=None).returncode:
        pytest.skip(f"objcopy lacks {method}")
    assert subject.places() == INLINED_PLACES


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_a_relative_source_path_is_completed(tmp_path, compiler, version):
    require(compiler)
    binary = tmp_path / "program"
    run(compiler, f"-gdwarf-{version}", INLINED, "-o", binary, cwd=PROGRAMS)
    (answer,) = answers_for(binary, [int(run(binary).stdout)])
    assert answer.files == [str(PROGRAMS / INLINED)] * 3


def llvm_symbolizer(binary, addresses):
    tool = shutil.which("llvm-symbolizer") or pytest.skip("llvm-symbolizer is not installed")
    calls = "".join(f"{address - 1:#x}\n" for address in addresses)
    output = run(tool, "--output-style=JSON", f"--obj={binary}", input=calls).stdout
    return [json.loads(line)["Symbol"] for line in output.splitlines()]


def assert_lines_agree(binary, addresses):
    answers = answers_for(binary, addresses, how="prefetch")
    for answer, frames in zip(answers, llvm_symbolizer(binary, addresses), strict=True):
        expected = [(Path(frame["FileName"]).name, frame["Line"]) for frame in frames]
        if answer.files != [""] or expected[0][1]:
            assert [place[1:] for place in answer.places] == expected
    assert max(len(answer.places) for answer in answers) >= 3  # some are inlined
    return answers


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_every_call_in_a_cxx_program(program, compiler):
    binary = program("symbols/templates.cpp", "-O2", compiler=compiler)
    addresses = return_addresses(binary)
    answers = assert_lines_agree(binary, addresses)

    known = {
        (re.sub(r" \[clone .*|\.cold$", "", name), extent.start)
        for name, extent in functions(binary, "--demangle").items()
    }
    known.add(("", 0))  # crtbegin's code has neither a size nor unwind data
    assert {(answer.places[-1][0], answer.start) for answer in answers} <= known
    names = {place[0] for answer in answers for place in answer.places}
    assert any(re.match(r"shop::Cart<std::.*>::add\(std::", name) for name in names)
    assert any(re.match(r"std::vector<.*>::push_back\(", name) for name in names)


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(tmp_path, flags):
    require("rustc")
    source, binary = "symbols/boxes.rs", tmp_path / "boxes"
    if run("rustc", "--version", status=None).returncode:
        pytest.skip("rustc has no toolchain")
    run("rustc", "-g", "-O", *flags, PROGRAMS / source, "-o", binary)
    (fill,) = (name for name in functions(binary) if "4shop4fill" in name)
    answers = assert_lines_agree(binary, return_addresses(binary, f"--disassemble={fill}"))
    assert ("boxes::shop::fill", "boxes.rs", line_of(source, "in fill")) in [
        answer.places[-1] for answer in answers
    ]
    assert any(
        place[0].lstrip("<").startswith("alloc::") for answer in answers for place in answer.places
    )


def test_lines_of_discarded_code_are_not_used(program):
    source = "symbols/discarded.c"
    binary = program(source, "-O0", "-ffunction-sections", "-Wl,--gc-sections")
    for answer in answers_for(binary, return_addresses(binary, "--disassemble=main")):
        assert answer.places in (
            [("main", "", 0)],
            [("main", "discarded.c", line_of(source, "in main"))],
        )


def test_libc_functions_have_their_public_names():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    exported = functions(libc, "--dynamic")
    names = ["strdup", "fopen", "getdelim", "opendir", "pthread_create", "__libc_start_main"]
    answers = answers_for(libc, [exported[name].start + 1 for name in names])
    assert [answer.places[-1][0] for answer in answers] == names


def test_without_dwarf_the_symbol_table_names_functions(program, tmp_path):
    subject = Subject(program(INLINED, "-g0"), tmp_path)
    assert subject.places() == [("outer", "", 0)]
    assert subject.messages == ""


def test_stripped_code_is_grouped_but_not_named_after_its_neighbours(program, tmp_path):
    built = program(INLINED, "-O0", "-rdynamic")
    subject = Subject(built, tmp_path)
    run("strip", subject.path)
    for name, extent in functions(built).items():
        if name in ("main", "outer", "print_caller"):
            for answer in answers_for(subject.path, [address + 1 for address in extent]):
                assert answer.places == [(name if name == "main" else "", "", 0)]
                assert answer.start == extent.start
    assert answers_for(subject.path, [1 << 40])[0].start == 0

    subject.places()
    assert re.fullmatch(r"hint: .* inlined .*--debug-dir.*\n", subject.messages)


def test_many_modules_need_few_descriptors(program, tmp_path):
    subject = Subject(program(INLINED), tmp_path)
    requests = []
    for number in range(4500):  # more than are kept open
        os.link(subject.path, tmp_path / str(number))
        module = Module(tmp_path / str(number), subject.module.build_id)
        requests.append(module.request(subject.address))
    requests.append(Module(tmp_path / "0", subject.module.build_id).request(subject.address - 1))

    answers, _ = ask(
        requests, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))
    )
    assert [answer.places for answer in answers] == [INLINED_PLACES] * len(requests)
