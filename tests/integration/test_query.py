"""`query`, and its tables as a file."""

import json
import re
import sqlite3
import sys

import pytest
from support import BUILD, TOP, dump, line_of, stats, tracereader

SOURCE = "questions/server.c"
DOCUMENTED = re.findall(r"```sql\n(.*?)```", (TOP / "docs/sql.md").read_text(), re.DOTALL)


def query(sql, *source):
    return json.loads(tracereader("query", "--json", sql, *source).stdout)


def rows(sql, *source):
    return [tuple(row.values()) for row in query(sql, *source)]


@pytest.fixture(scope="module")
def recording(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("query")
    file = folder / "server.trace"
    settings = {"LIBTRACE_DIR": folder, "LIBTRACE_FREE_STACKS": 1}
    tracereader("record", "-qo", file, "--", program(SOURCE), env=settings)
    return file


@pytest.fixture(scope="module")
def database(recording):
    file = recording.with_suffix(".sqlite")
    tracereader("export", "-o", file, recording)
    connection = sqlite3.connect(file)
    yield connection
    connection.close()


def test_the_documented_queries_give_the_known_answers(recording):
    sites, leaks, old, freers, threads, below, sizes, slow, outliving, moment, mapped = (
        rows(sql, recording) for sql in DOCUMENTED
    )
    function, file, *figures = sites[1]
    assert (function, figures) == ("make_job", [line_of(SOURCE, "make_job's"), 50, 50000])
    assert file.endswith(SOURCE)
    assert leaks[0][:2] == (777, 1) and leaks[0][2].startswith("open_log < main")
    assert [row[:2] for row in old] == [("hold_cache", 2 << 20)]
    assert freers == [("finish_jobs", line_of(SOURCE, "finish_jobs's"), 50)]
    assert threads == [("work'er\033", 50, 50000)]
    assert below == [(450, 50000 + 400 * 24)]
    assert sizes[:2] == [(24, 400), (1000, 50)]
    assert [(name, size) for name, _, size in slow] == [("request", 50000 + 400 * 24)]
    assert outliving == [("request", "make_job", 50)]
    assert moment[:2] == [("make_job", 50000), ("open_log", 777)]
    assert ("open_log", 1, 1 << 16) in mapped


@pytest.mark.parametrize(
    "sql",
    [
        *DOCUMENTED,
        "SELECT * FROM blocks",
        "SELECT tid, module, line, count(*) FROM blocks GROUP BY 1, 2, 3",
        "SELECT count(*) FROM blocks JOIN spans USING (span_id)",
        "SELECT count(*) FROM blocks a JOIN blocks b USING (address, size)",
        "SELECT stack_id, (SELECT count(*) FROM blocks WHERE function = s.function) FROM stacks s",
        "SELECT count(size) FROM (SELECT '24' AS text) LEFT JOIN blocks ON size = text",
        "SELECT count(*) FROM stacks s LEFT JOIN blocks b "
        "ON b.function = upper(s.function) COLLATE NOCASE",
    ],
    ids=lambda sql: re.sub(r"\W+", "-", sql)[7:50],
)
def test_a_query_agrees_with_an_ordinary_table(recording, database, sql):
    def rounded(table):
        return sorted(
            repr([round(cell, 6) if isinstance(cell, float) else cell for cell in row])
            for row in table
        )

    assert rounded(rows(sql, recording)) == rounded(database.execute(sql))


def test_an_order_of_call_sites_is_sqlites_own(recording, database):
    sql = "SELECT file, function, stack_id FROM blocks ORDER BY file DESC, function, stack_id DESC"
    assert rows(sql, recording) == database.execute(sql).fetchall()


def test_blocks_are_those_of_the_events(recording):
    live, expected = {}, []
    for event in dump(recording):
        if event["event"] == "alloc":
            live[event["address"]] = [event["tid"], event["size"], event["time_ns"], None]
            expected.append((event["address"], live[event["address"]]))
        elif event["event"] == "free":
            live.pop(event["address"])[3] = event["time_ns"]
    sql = "SELECT printf('0x%x', address), tid, size, allocated_ns, freed_ns FROM blocks"
    assert sorted(rows(sql, recording), key=repr) == sorted(
        ((address, *rest) for address, rest in expected), key=repr
    )


def test_the_totals_of_a_tree_are_those_of_stats(trace):
    run = trace("sh", "-c", f"{sys.executable} -S -c 'print(1)' | cat")
    sql = "SELECT count(*), sum(size), total(size) FILTER (WHERE freed_ns IS NULL) FROM blocks"
    totals = run.stats()
    expected = [(totals["allocations"], totals["bytes_allocated"], totals["live_bytes"])]
    assert rows(sql, run.folder) == expected
    assert rows("SELECT count(*) FROM processes", run.folder) == [(len(totals["processes"]),)]


def test_older_than_takes_what_sql_does(recording):
    sql = """SELECT count(*), sum(size) FROM blocks JOIN processes USING (process_id)
             WHERE coalesce(freed_ns, end_ns) - allocated_ns >= 20e6"""
    totals = stats("--older-than", "20ms", recording)
    assert rows(sql, recording) == [(totals["allocations"], totals["bytes_allocated"])]
    assert totals["bytes_allocated"] >= (2 << 20) + 777


def test_samples_are_weighted_and_noted(program, trace):
    run = trace(program(SOURCE), env={"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": 256})
    result = tracereader(
        "query", "--json", "SELECT total(size * weight) AS n FROM blocks WHERE fate = 'live'",
        run.folder,
    )  # fmt: skip
    assert json.loads(result.stdout)[0]["n"] == pytest.approx(run.stats()["live_bytes"])
    assert "multiply by 'weight'" in result.stderr


def test_a_wrapped_ring_has_each_live_sample_once_with_its_birth(trace):
    settings = {"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": 512, "LIBTRACE_SIZE": "128K"}
    run = trace(BUILD / "tests/bench/hoard", 20000, 600000, env=settings)
    assert run.stats()["lost_events"] > 0
    assert rows("SELECT * FROM blocks WHERE fate = 'freed unseen'", run.folder) == []
    sql = """SELECT function, size, count(*) FROM blocks WHERE fate = 'live'
             AND allocated_ns < (SELECT min(allocated_ns) FROM blocks WHERE size < 100)
             GROUP BY 1, 2"""
    assert rows(sql, run.folder) == [("main", 20000 * 8, 1)]


def test_missing_events_are_said(trace, tmp_path):
    churn = [sys.executable, "-S", "-c", "for _ in range(100000): bytes(1000)"]
    run = trace(*churn, env={"LIBTRACE_SIZE": "256K", "LIBTRACE_MODE": "events"})
    result = tracereader("query", "--json", "SELECT DISTINCT fate FROM blocks", run.folder)
    assert "rows are missing" in result.stderr
    assert {"fate": "live"} not in json.loads(result.stdout)
    assert any("rows are missing" in note for (note,) in rows("SELECT * FROM notes", run.folder))


def test_text_is_a_safe_table(recording):
    sql = "SELECT name, 255 AS address, NULL AS x, 1.5 AS x FROM threads WHERE creator_tid"
    assert tracereader("query", sql, recording).stdout.split("\n") == [
        "name         address  x     x:1",
        "work'er\\x1b     0xff  NULL  1.5",
        "",
    ]
    assert query("SELECT * FROM blocks WHERE 0", recording) == []
    many = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2500) SELECT i FROM n"
    assert rows(many, recording) == [(i,) for i in range(1, 2501)]


def test_an_export_is_a_sound_database(database):
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", 'near "SELEC": syntax error'),
        ("SELECT sise FROM blocks", "no such column: sise"),
        ("DELETE FROM spans", "can only read"),
        ("SELECT 1; SELECT 2", "one statement at a time"),
        (" -- nothing", "empty"),
    ],
)
def test_bad_sql_is_refused_before_the_program_runs(tmp_path, sql, message):
    result = tracereader("query", sql, "--", "touch", tmp_path / "ran", status=2)
    assert message in result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_failure_while_running_gives_no_rows(recording):
    result = tracereader("query", "--json", "SELECT abs(-1 << 63)", recording, status=2)
    assert (result.stdout, "integer overflow" in result.stderr) == ("", True)
