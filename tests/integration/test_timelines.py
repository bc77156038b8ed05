"""The formats perfetto, fuchsia and chrome, as Perfetto's engine reads them."""

import pytest
from perfetto_support import ask_perfetto


@pytest.mark.interop
def test_import_errors_would_be_noticed(tmp_path):
    path = tmp_path / "flow-without-slice.json"
    path.write_text('[{"ph": "s", "id": 1, "ts": 1, "pid": 1, "tid": 1, "name": "a", "cat": "b"}]')
    assert ask_perfetto(path)["errors"] == [["flow_no_enclosing_slice", 1]]
