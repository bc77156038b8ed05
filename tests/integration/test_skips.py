"""CI does not let a skip pass for a success."""

import sys

import pytest
from support import BUILD, TOP, run

TESTS = """
import pytest
def test_lacks_a_tool(): pytest.skip("gcc is not installed")
def test_listed(): pytest.skip("the sources are not a git checkout")
@pytest.mark.skipif(True, reason="by a mark")
def test_marked(): pass
@pytest.mark.xfail
def test_known_to_fail(): assert False
"""


@pytest.mark.parametrize(
    ("ci", "status", "summary"),
    [("true", 1, "2 failed, 1 skipped, 2 errors"), (None, 0, "4 skipped, 1 xfailed")],
)
def test_only_listed_skips_pass_in_ci(tmp_path, ci, status, summary):
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_all.py").write_text("import pytest; pytest.importorskip('nothing_such')")
    env = {"CI": ci, "PYTHONPATH": TOP / "tests/integration", "LIBTRACE_TEST_BUILD": BUILD}
    options = ["-p", "conftest", "--continue-on-collection-errors", f"--basetemp={tmp_path}/temp"]
    result = run(
        sys.executable, "-B", "-m", "pytest", *options, env=env, cwd=tmp_path, status=status
    )
    assert summary in result.stdout
