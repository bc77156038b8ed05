"""Distinct functions with one name stay apart, and one function stays one."""

import json
import re

import pytest
from support import require, run, tracereader

UNIT = """#include <stdlib.h>
#include "../common.h"
void *volatile kept_{name};
static {inlining} void fill(void) {{ kept_{name} = malloc({size}); }}
void {name}(void) {{ fill(); shared(&kept_{name}); }}
"""
COMMON = "static void shared(void *volatile *kept) { *kept = malloc(7); }\n"
MAIN = "void one(void), two(void);\nint main(void) { one(); two(); }\n"
OVERLOADS = """#include <cstdlib>
void *volatile kept;
struct Table {
    void grow(int) { kept = malloc(1000); }
    void grow(const char *) { kept = malloc(2000); }
    void grow(int) const { kept = malloc(3000); }
    void clear(int) { kept = malloc(4000); }
};
int main() { Table t; t.grow(1); t.grow(""); ((const Table &)t).grow(1); t.clear(1); }
"""
PARSER = """#include <stdlib.h>
void *volatile kept;
int main(void) {
    kept = malloc(1000);
#line 5 "grammar.y"
    kept = malloc(2000);
}
"""


def build(folder, sources, *flags, compiler="gcc"):
    require(compiler)
    for path, text in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    units = [path for path in sources if not path.endswith(".h")]
    run(compiler, "-g", "-fno-builtin", *flags, *units, "-o", "program", cwd=folder)
    return folder / "program"


def two_units(folder, *flags, paths=("a/one.c", "a/two.c"), sizes=(1000, 2000), inlining=""):
    sources = {"common.h": COMMON, "main.c": MAIN}
    for name, path, size in zip(["one", "two"], paths, sizes, strict=True):
        sources[path] = UNIT.format(name=name, size=size, inlining=inlining)
    return build(folder, sources, *flags)


def by_function(command, *arguments):
    return tracereader(command, "--by=leaks", "--merge=function", "--no-fold", *arguments).stdout


def merged(rings):
    return json.loads(by_function("report", "--json", rings))["merged"]


@pytest.mark.parametrize("inlining", ["", "inline __attribute__((always_inline))"])
@pytest.mark.parametrize(
    "paths, shown",
    [(["a/one.c", "a/two.c"], ["one.c", "two.c"]), (["a/unit.c", "b/unit.c"], None)],
)
def test_static_functions_go_by_their_files(trace, tmp_path, inlining, paths, shown):
    rings = trace(two_units(tmp_path, paths=paths, inlining=inlining)).folder
    assert [(site["function"], site["bytes"], site.get("file")) for site in merged(rings)] == [
        ("fill", 2000, str(tmp_path / paths[1])),
        ("fill", 1000, str(tmp_path / paths[0])),
        ("shared", 14, None),
    ]
    assert re.findall(r"fill \((.*?)\)", by_function("report", rings)) == (shown or paths)[::-1]


def test_without_lines_they_go_by_their_addresses(trace, tmp_path):
    rings = trace(two_units(tmp_path, "-g0")).folder
    assert [site["bytes"] for site in merged(rings) if site["function"] == "fill"] == [2000, 1000]
    assert len(set(re.findall(r"fill \(\+0x\w+\)", by_function("report", rings)))) == 2


def test_a_function_with_lines_of_two_files_is_one(trace, tmp_path):
    rings = trace(build(tmp_path, {"parser.c": PARSER})).folder
    assert [(site["function"], site["bytes"]) for site in merged(rings)] == [("main", 3000)]


def test_overloads_show_their_parameters(trace, tmp_path):
    rings = trace(build(tmp_path, {"table.cpp": OVERLOADS}, compiler="g++")).folder
    assert re.findall(r"Table::(.*) in program", by_function("report", rings)) == [
        "clear",
        "grow(int) const",
        "grow(char const*)",
        "grow(int)",
    ]


def test_python_functions_go_by_their_files(trace, tmp_path):
    for package, size in ("first", 1 << 20), ("second", 2 << 20):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text(f"def load(): return bytearray({size})\n")
    job = tmp_path / "job.py"
    job.write_text("import first, second\nkept = first.load(), second.load()\n")
    rings = trace("/usr/bin/python3", job).folder
    text = tracereader("report", "--by=peak", "--merge=function", rings).stdout
    assert re.findall(r"load \((.*)\)", text) == ["second/__init__.py", "first/__init__.py"]


@pytest.mark.parametrize("second", ["a/two.c", "b/renamed.c"])
def test_diff_pairs_each_with_its_own(trace, tmp_path, second):
    old = trace(two_units(tmp_path / "old")).folder
    new = trace(two_units(tmp_path / "new", paths=["a/one.c", second], sizes=[1500, 1600])).folder
    sites = json.loads(by_function("diff", "--json", old, new))["sites"]
    assert [(site["before"]["bytes"], site["after"]["bytes"]) for site in sites] == [
        (1000, 1500),
        (2000, 1600),
    ]


def test_diff_sums_those_that_it_cannot_pair(trace, tmp_path):
    old = trace(two_units(tmp_path / "old", "-g0")).folder
    new = trace(two_units(tmp_path / "new", sizes=[1500, 2000])).folder
    (site,) = json.loads(by_function("diff", "--json", old, new))["sites"]
    assert (site["before"]["bytes"], site["after"]["bytes"]) == (3000, 3500)
    assert "fill (" not in by_function("diff", old, new)


def folded(rings):
    lines = tracereader("export", "--format=folded", "--by=leaks", "-o-", rings).stdout.splitlines()
    return {int(line.split()[-1]): line.rsplit(" ", 1)[0].split(";")[-1] for line in lines}


def test_folded_stacks_tell_namesakes_apart(trace, tmp_path):
    sites = folded(trace(two_units(tmp_path)).folder)
    assert (sites[1000], sites[2000], sites[7]) == ("fill (one.c)", "fill (two.c)", "shared")


def test_folded_stacks_tell_modules_apart(trace, tmp_path):
    unit = UNIT.replace("../common.h", "common.h")
    sources = {"common.h": COMMON, "unit.c": unit.format(name="two", size=2000, inlining="")}
    library = build(tmp_path, sources, "-shared", "-fPIC").rename(tmp_path / "libtwo.so")
    sources |= {"main.c": MAIN, "unit.c": unit.format(name="one", size=1000, inlining="")}
    sites = folded(trace(build(tmp_path, sources, "-Wl,--no-as-needed", library)).folder)
    assert (sites[1000], sites[2000]) == ("fill (program)", "fill (libtwo.so)")


def test_pythons_methods_of_one_name_stay_apart(trace, tmp_path):
    method = "class {}:\n    def fill(self):\n        return bytes({})\n"
    script = method.format("Small", 10**7) + method.format("Large", 2 * 10**7)
    (tmp_path / "job.py").write_text(f"{script}kept = Small().fill(), Large().fill()\n")
    rings = trace("/usr/bin/python3", "-S", tmp_path / "job.py").folder
    report = tracereader("report", "--by=peak", "--merge=function", "--top=2", rings).stdout
    assert re.findall(r"\S*fill", report) == ["Large.fill", "Small.fill"]
    selected = tracereader("stats", "--json", "--min-size=100000", "--function=fill", rings)
    assert json.loads(selected.stdout)["allocations"] == 2


def test_lines_show_the_folders_that_tell_them_apart(trace, tmp_path):
    rings = trace(two_units(tmp_path, paths=("a/unit.c", "b/unit.c"))).folder
    for command in "stats", "report":
        output = tracereader(command, rings).stdout
        assert "fill a/unit.c:4" in output and "fill b/unit.c:4" in output


def test_a_closure_is_not_selected_by_the_function_that_made_it(trace, tmp_path):
    script = "def setup():\n    def handler():\n        return bytes(10**7)\n    return handler\n"
    (tmp_path / "job.py").write_text(f"{script}setup()()\n")
    rings = trace("/usr/bin/python3", "-S", tmp_path / "job.py").folder
    for name, count in ("setup", 0), ("handler", 1), ("setup.<locals>.handler", 1):
        selected = tracereader("stats", "--json", "--min-size=1M", "--function", name, rings)
        assert json.loads(selected.stdout)["allocations"] == count
