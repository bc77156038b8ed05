"""Reports name the code that is at fault: not its callers, not a library, and not a runtime."""

import json
import os
import re
import shutil
import sys

import pytest
import skips
import support


def text(run, *arguments, status=0):
    return support.tracereader(*arguments, run.folder, status=status).stdout


def report(run, metric, *options):
    return json.loads(text(run, "report", "--json", "--top", 0, "--by", metric, *options))


def leaders(run, metric="leaks"):
    return [site["function"] for site in report(run, metric, "--merge", "function")["merged"]]


def still_allocated(run, *options):
    """That section of `stats`."""
    return re.search(r"\n\nStill allocated.*?\n\n", text(run, "stats", *options), re.DOTALL)[0]


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_only_what_hands_its_block_on_is_folded(program, trace, optimisation):
    run = trace(program("report/helpers.c", optimisation, "-fno-optimize-sibling-calls"))
    answer = report(run, "leaks", "--merge", "function")
    assert [f["function"] for f in answer["folded"] if f["reason"] == "found"] == ["pool_alloc"]
    assert leaders(run)[:2] == ["validate", "allocate_and_count"]
    assert {"checksum", "login", "search", "upload"} < set(leaders(run))
    assert leaders(run, "temporary")[0] == "tidy"
    assert "checksum" in text(run, "check", "--max-leaked", 0, status=1)


SIDE_LEAKS = "report/side_leaks.c"


def bytes_by_line(run, metric="leaks"):
    sites = report(run, metric, "--merge", "line")["merged"]
    return {(site["function"], site["line"]): site["bytes"] for site in sites}


@pytest.mark.parametrize("mode", ["full", "heap"])
@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O1")])
def test_an_allocators_name_does_not_hide_its_own_leak(program, trace, compiler, level, mode):
    run = trace(program(SIDE_LEAKS, level, compiler=compiler), env={"LIBTRACE_MODE": mode})
    leaked = bytes_by_line(run)
    for function, mark, size in [
        ("image_alloc", "scratch", 1000),
        ("table_alloc", "index", 1000),
        ("frame_alloc", "spill", 901),
        ("log_alloc", "copy", 13),
        ("count_alloc", "count", 15),
    ]:
        assert leaked.get((function, support.line_of(SIDE_LEAKS, f"/* {mark} */"))) == size
    assert "list_realloc" not in leaders(run, "bytes")
    handed_on = "frame_alloc", support.line_of(SIDE_LEAKS, "/* frame */")
    assert handed_on not in bytes_by_line(run, "bytes")


@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O1")])
def test_an_allocators_own_leak_shows_without_debug_information(program, trace, compiler, level):
    shown = leaders(trace(program(SIDE_LEAKS, level, "-g0", compiler=compiler)))
    assert {"image_alloc", "table_alloc", "frame_alloc", "log_alloc", "count_alloc"} < set(shown)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_only_what_returns_its_block_is_folded_in_a_ring_and_its_trace(
    program, trace, tmp_path, level, debug
):
    copy = shutil.copy(program("report/many_callers.c", level, debug), tmp_path)
    run, file = trace(copy), tmp_path / "t.trace"
    support.tracereader("save", "-o", file, run.folder)
    in_ring = report(run, "leaks", "--merge", "function")["merged"]
    callers = {"one", "two", "three", "four", "five"}
    assert {site["function"] for site in in_ring} == {"log_alloc", "note_alloc", *callers}
    os.remove(copy)
    in_file = support.tracereader("report", "--json", "--by=leaks", "--merge=function", file)
    assert json.loads(in_file.stdout)["merged"] == in_ring


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-g0"]])
def test_a_cache_that_is_emptied_at_the_end_is_no_wrapper(program, trace, flags):
    assert leaders(trace(program("report/keepers.c", *flags)), "peak")[0] == "remember"


def test_an_allocators_error_path_is_not_blamed_on_its_callers(program, trace):
    assert leaders(trace(program("report/error_path.c", "-O0"))) == ["copy_alloc"]


@pytest.mark.skipif(not skips.IS_X86_64, reason="only for x86-64")
@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-Os", "-g0", "-fstack-protector-all"]])
def test_a_helper_whose_code_can_drop_its_block_is_shown(program, trace, tmp_path, flags):
    built = shutil.copy(program("report/dropping_helpers.c", *flags), tmp_path)
    run = trace(built)
    assert {name for name in leaders(run) if name.endswith("_alloc")} == {
        "pool_alloc",
        "text_alloc",
    }
    before = support.tracereader("report", "--by=leaks", run.folder).stdout
    support.tracereader("save", "-o", tmp_path / "saved.trace", run.folder)
    os.unlink(built)
    assert support.tracereader("report", "--by=leaks", tmp_path / "saved.trace").stdout == before


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_known_name_does_not_hide_its_own_leak(program, trace, level):
    run = trace(program("report/keepers.c", level))
    assert function_by_bytes(run) == {3 * 501: "xstrdup", 502: "zmalloc_report"}
    scratch = support.line_of("report/keepers.c", "/* scratch */")
    assert [line for name, line in bytes_by_line(run, "bytes") if name == "xstrdup"] == [scratch]


def test_a_diff_shows_the_leak_that_a_wrapper_gained(program, trace):
    before = trace(program(SIDE_LEAKS, "-O0", "-DWITHOUT_SCRATCH"))
    assert "image_alloc" not in leaders(before, "bytes")
    page = text(trace(program(SIDE_LEAKS, "-O0")), "diff", "--by", "leaks", before.folder)
    assert re.search(r"\+1000 B.*\s+image_alloc", page), page


def test_a_wrapper_is_not_taken_for_void_where_types_are_left_out(program, trace):
    assert "list_realloc" not in leaders(trace(program(SIDE_LEAKS, "-O0", "-g1")), "bytes")


def test_a_helper_without_a_name_is_shown_too(program, trace):
    run = trace(program("report/helpers.c", "-O0", "-s"))
    answer = report(run, "leaks", "--merge", "function")
    assert "found" not in [function["reason"] for function in answer["folded"]]


def test_via_labels_only_bytes_that_all_went_that_way(program, trace):
    page = text(trace(program("report/helpers.c", "-O0")), "report", "--by", "leaks")
    assert re.search(r"checksum helpers.c:\d+  via strdup\n", page)
    assert re.search(r"in 2 blocks\n +one_line_two_ways helpers.c:\d+\n", page)


@pytest.mark.parametrize("flags", [["-O0"], ["-O0", "-g0"], ["-O2"]])
def test_a_namespace_called_core_is_the_programs(program, trace, flags):
    (leader,) = leaders(trace(program("report/callbacks.cpp", *flags)))
    assert "load_level" in leader


def function_by_bytes(run):
    sites = report(run, "leaks", "--merge", "function")["merged"]
    return {site["bytes"]: site["function"] for site in sites}


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O0", "-g0"]])
def test_a_specialisation_in_std_is_the_programs(program, trace, flags):
    found = function_by_bytes(trace(program("report/own_hash.cpp", *flags)))
    assert "std::hash<Key>::operator()" in found.pop(1001)
    if "-g0" not in flags:
        assert "std::swap<Key>" in found.pop(1002)
    assert list(found.values()) == ["main"]


def rust_program(folder, name, *flags):
    support.require("rustc")
    if support.run("rustc", "--version", status=None).returncode:
        pytest.skip("rustc has no toolchain")
    support.run("rustc", *flags, support.PROGRAMS / f"report/{name}.rs", "-o", folder / name)
    return folder / name


AS_CARGO_RELEASES = ["-O", "-Cstrip=debuginfo"]


@pytest.mark.parametrize(
    "flags",
    [["-g"], AS_CARGO_RELEASES, ["-Cstrip=debuginfo", "-Csymbol-mangling-version=v0"]],
)
def test_the_methods_of_rusts_primitives_are_the_librarys(trace, tmp_path, flags):
    found = leaders(trace(rust_program(tmp_path, "library_calls", *flags)))
    assert all("library_calls::" in name for name in found)
    names = {name.split("::")[-1] for name in found}
    assert names == {"from_text", "from_slices", "method", "default"}


@pytest.mark.parametrize("flags", [["-g"], AS_CARGO_RELEASES, [*AS_CARGO_RELEASES, "-Clto"]])
def test_what_rust_keeps_for_backtraces_is_no_leak(trace, tmp_path, flags):
    subject = rust_program(tmp_path, "library_calls", *flags)
    answer = report(trace(subject, "panic", env={"RUST_BACKTRACE": 1}), "leaks")
    assert answer["sites"] == []
    assert answer["runtime"]["blocks"] > 10


@pytest.mark.parametrize("flags", [[], ["-g"], ["-Csymbol-mangling-version=v0"]])
def test_a_trait_for_one_of_rusts_types_is_the_programs(trace, tmp_path, flags):
    found = function_by_bytes(trace(rust_program(tmp_path, "own_traits", "-O", *flags)))
    assert found[2001] == "<alloc::string::String as own_traits::Keep>::keep"
    assert found[2002] == "own_traits::main"


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_lambdas_leave_room_for_their_callers(program, trace, compiler):
    run = trace(program("report/callbacks.cpp", "-O0", compiler=compiler))
    assert re.search("load_level .* << start_game", still_allocated(run))
    assert re.search(r"start_game callbacks.cpp:\d+", text(run, "report", "--by", "leaks"))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_lambda_in_a_qualified_method_keeps_its_name(program, trace, compiler):
    run = trace(program("report/scopes.cpp", "-O0", "-pthread", compiler=compiler))
    page = text(run, "report", "--by", "leaks", "--frames", 1)
    assert set(re.findall(r"Level::(\w+)::\S+::operator\(\)", page)) == {"load", "save"}


def test_the_cxx_runtime_is_not_blamed_where_it_is_linked_statically(program, trace):
    run = trace(program("report/scopes.cpp", "-O2", "-g0", "-pthread", "-static-libstdc++"))
    found = function_by_bytes(run)
    assert "main::{lambda" in found.pop(3003).replace("main()", "main")
    assert [name for size, name in found.items() if size < 3000] == ["keep_error()"]


def test_nor_is_its_reserve_for_exceptions_in_a_stripped_program(program, trace):
    run = trace(program("report/scopes.cpp", "-O2", "-s", "-pthread", "-static-libstdc++"))
    answer = report(run, "leaks")
    assert [site["bytes"] for site in answer["sites"] if site["bytes"] > 3000] == [3003, 3002, 3001]
    assert answer["runtime"]["bytes"] > 70000


def test_stats_sets_the_runtimes_blocks_apart_as_report_does(program, trace):
    run = trace(program("report/callbacks.cpp", "-O0"))
    (remark,) = re.findall("Besides, the runtimes keep .*", text(run, "report"))
    assert remark in still_allocated(run)
    assert "libstdc++" not in still_allocated(run)


def test_library_frames_leave_room_for_the_users_code(program, trace):
    glib = support.run("pkg-config", "--cflags", "--libs", "glib-2.0").stdout.split()
    run = trace(program("report/glib_user.c", "-O0", *glib))
    after_start_up = ("--function", "main")
    rows = [row for row in still_allocated(run, *after_start_up).splitlines() if "%" in row]
    assert len(rows) == 3
    assert all(" leak_" in row for row in rows)
    page = text(run, "report", "--by", "leaks", "--frames", 4, *after_start_up)
    sites = page.split("%  ", 1)[1].split("\n\n")[:5]
    assert all(re.search(r"leak_\w+ glib_user.c:\d+", site) for site in sites)
    assert "library frames" in page
    page = text(run, "report", "--by", "leaks", "--frames", 2, *after_start_up)
    sites = page.split("%  ", 1)[1].split("\n\n")[:5]
    assert all(re.search(r"leak_\w+ glib_user.c:\d+", site) for site in sites)


@pytest.mark.parametrize(
    ("source", "compiler", "flags", "leaked_blocks"),
    [
        ("openmp.c", "gcc", ["-fopenmp"], 3),
        ("openmp.c", "gcc", ["-fopenmp", "-l:libgomp.a"], 3),
        ("units.f90", "gfortran", [], 1),
        ("units.f90", "gfortran", ["-static-libgfortran"], 1),
    ],
)
def test_a_runtimes_blocks_are_no_leaks(program, trace, source, compiler, flags, leaked_blocks):
    subject = program(f"report/{source}", "-O0", *flags, compiler=compiler)
    clean = report(trace(subject), "leaks")
    assert clean["sites"] == []
    assert clean["runtime"]["blocks"] > 0
    assert report(trace(subject, "leak"), "leaks")["blocks"] == leaked_blocks


@pytest.mark.parametrize(
    "pattern",
    ["malloc", "calloc$", "__interceptor_realloc", "^malloc$", "operator new", "new[]"]
    + ["operator new(unsigned long)", "nothrow_t", "new[](unsigned long, std::align_val_t)"],
)
@pytest.mark.parametrize("mode", ["full", "heap"])
def test_an_allocator_is_suppressed_as_by_leaksanitizer(program, trace, tmp_path, pattern, mode):
    rules = tmp_path / "rules"
    rules.write_text(f"leak:{pattern}\n")
    sanitized = program("report/allocators.cpp", "-O0", "-fsanitize=leak")
    verdict = support.run(sanitized, env={"LSAN_OPTIONS": f"suppressions={rules}"}, status=23)
    leaked = int(re.search(r"(\d+) byte\(s\) leaked", verdict.stderr)[1])
    command = program("report/allocators.cpp", "-O0")
    preloaded = trace(command, env={"LIBTRACE_MODE": mode})
    file = tmp_path / "allocators.trace"
    support.tracereader("record", "--mode", mode, "-o", file, "--", command)
    for source in preloaded.folder, file:
        options = "--by", "leaks", "--json", "--suppressions", rules
        answer = json.loads(support.tracereader("report", *options, source).stdout)
        assert (answer["suppressed"]["bytes"] > 0) == ("Suppressions used" in verdict.stderr)
        assert answer["bytes"] == leaked


def test_a_rule_for_one_new_leaves_another_that_is_jumped_to(program, trace, tmp_path):
    (tmp_path / "jump.cpp").write_text("""
        #include <new>
        void *volatile block;
        __attribute__((noinline)) void *get(int size) { return operator new(size, std::nothrow); }
        int main(int count, char **) { block = get(count); block = operator new(8); }""")
    (tmp_path / "rules").write_text("leak:operator new(unsigned long)\n")
    run = trace(program(tmp_path / "jump.cpp", "-O2"))
    answer = report(run, "leaks", "--suppressions", tmp_path / "rules")
    assert (answer["bytes"], answer["suppressed"]["bytes"]) == (1, 8)


def test_a_rule_covers_what_its_blocks_point_to_as_in_leaksanitizer(program, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("leak:known_list\n")
    sanitized = program("report/lost_lists.c", "-O0", "-fsanitize=leak")
    settings = {"LSAN_OPTIONS": f"suppressions={rules}:use_stacks=0:use_registers=0"}
    assert "94 byte(s) leaked" in support.run(sanitized, env=settings, status=23).stderr
    file = tmp_path / "lists.trace"
    support.tracereader("record", "-o", file, "--", program("report/lost_lists.c", "-O0"))
    options = "--by=unreachable", "--json", "--suppressions", rules
    answer = json.loads(support.tracereader("report", *options, file).stdout)
    assert answer["bytes"] == answer["suppressed"]["bytes"] == 94


@pytest.mark.parametrize(("call", "function"), [("mmap", "map_more"), ("mremap", "extend")])
def test_mappings_can_be_growth(program, trace, call, function):
    assert leaders(trace(program("report/growing.c", "-O0"), call), "growth") == [function]


@pytest.mark.parametrize(
    ("way", "growing"), [("leak", ["leak"]), ("resize", ["resize"]), ("cache", [])]
)
def test_mappings_can_be_growth_after_a_wrap(program, trace, tmp_path, way, growing):
    run = trace(program("report/busy_mapper.c", "-O0"), way, env={"LIBTRACE_SIZE": "1M"})
    assert leaders(run, "growth") == growing
    support.tracereader("save", "-o", tmp_path / "saved.trace", run.folder)
    for source in run.folder, tmp_path / "saved.trace":
        answer = json.loads(support.tracereader("report", "--by=growth", "--json", source).stdout)
        assert (answer["certainty"], answer["site_count"]) == ("estimated", len(growing))
        assert {point["mapped_bytes"] for point in answer["timeline"]} == {None}
        assert answer["note"].startswith("Mappings are judged only from")


def test_one_process_s_cache_hides_no_other_s_mappings(program, trace):
    mapper = program("report/busy_mapper.c", "-O0")
    run = trace("sh", "-c", f"{mapper} cache & {mapper} leak; wait", env={"LIBTRACE_SIZE": "1M"})
    assert leaders(run, "growth") == ["leak"]
    assert report(run, "growth", "--from=1ms")["site_count"] == 1
    assert "mappings are left out" in report(run, "growth", "--function=leak")["note"]


@pytest.mark.parametrize(("way", "rises"), [("commit", True), ("cache", False)])
def test_growth_tells_of_rss_that_rises_without_a_site(program, trace, way, rises):
    run = trace(program("report/busy_mapper.c", "-O0"), way)
    said = text(run, "report", "--by=growth")
    assert "no site kept growing" in said and ("RSS kept rising" in said) == rises


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_libraries_of_one_name_stay_apart(program, trace, tmp_path, debug):
    for folder, optimisation in ("a", "-O0"), ("b", "-O1"):
        (tmp_path / folder).mkdir()
        built = program("symbols/plugin.c", "-shared", "-fPIC", optimisation, debug)
        shutil.copy(built, tmp_path / folder / "plugin.so")
    script = """import ctypes, sys
ctypes.CDLL("a/plugin.so").plugin_entry(int(sys.argv[1]) << 20)
ctypes.CDLL("b/plugin.so").plugin_entry(int(sys.argv[2]) << 20)"""
    command, native = (sys.executable, "-c", script), {"LIBTRACE_PYTHON": 0}
    run = trace(*command, 3, 2, cwd=tmp_path, env=native)
    options = "--min-size=1M", "--no-fold", "--merge"
    for grain in "function", "module":
        merged = report(run, "leaks", *options, grain)["merged"]
        assert [site["bytes"] for site in merged] == [3 << 20, 2 << 20]
    listing = text(run, "report", "--by=leaks", *options, "module")
    assert re.findall(r"\S*plugin.so", listing) == ["a/plugin.so", "b/plugin.so"]
    sites = text(run, "report", "--by=leaks", *options, "line")
    assert "in a/plugin.so" in sites and "in b/plugin.so" in sites

    swapped = tmp_path / "swapped.trace"
    support.tracereader("record", "--python=0", "-o", swapped, "--", *command, 2, 3, cwd=tmp_path)
    changes = support.tracereader("diff", "--by=leaks", "--min-size=1M", run.folder, swapped).stdout
    assert "+1.00 MiB" in changes and "-1.00 MiB" in changes


@pytest.mark.parametrize("name", ["folder_alloc", "xstrdup"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_tail_call_does_not_hide_a_helpers_leak(program, trace, compiler, name):
    source = "report/tail_result.c"
    run = trace(program(source, "-O2", f"-Dfolder_alloc={name}", compiler=compiler))
    assert bytes_by_line(run) == {(name, support.line_of(source, "/* scratch */")): 45}


@pytest.mark.parametrize("library", ["minimal.so.4", "minimal.a", "debug.so.4"])
def test_what_tcmalloc_keeps_is_no_leak(program, trace, library):
    linked = "-Wl,--no-as-needed", f"-l:libtcmalloc_{library}", "-lstdc++", "-lm"
    subject = program("report/tail_result.c", "-O0", *linked)
    leaks = support.tracereader("report", "--json", "--by=leaks", "--", subject).stdout
    assert json.loads(leaks)["bytes"] == 45


def test_glibs_pool_hides_no_leak(program):
    glib = support.run("pkg-config", "--cflags", "--libs", "glib-2.0").stdout.split()
    subject = program("report/lost_strings.c", "-O0", *glib)
    lost = support.tracereader("report", "--json", "--by=unreachable", "--", subject).stdout
    assert json.loads(lost)["blocks"] == 200


def test_a_wrapper_that_a_tail_call_leads_to_stays_folded(program, trace):
    assert leaders(trace(program("report/tail_to_wrapper.c", "-O2"))) == ["upload", "login"]
