"""The benchmark's own program builds and checks its arguments."""

from support import WORKLOADS, run


def test_churn_runs_and_explains_its_usage(program):
    churn = program(WORKLOADS / "churn.c")
    run(churn, 2, 1000, 4)
    assert "usage" in run(churn, status=2).stderr
