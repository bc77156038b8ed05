/* A live reader can find a child's ring before, among or after its parent's events about it. */
#include "tests/unit/unit.h"

#include "reader/sources/ring/expected_children.h"

enum { PARENT = 0, CHILD_PID = 4242, FINDS_NO_RING = 4 };

/* A vfork child tries a program that is not there, and then one that is. */
static unsigned count_untraced(int moment_of_ring)
{
    struct trace *trace = trace_new();
    struct expected_children *children = expected_children_new(trace);
    expected_children_set_supply(children, SUPPLY_WHOLE_FOLDER);
    trace_add_process(trace);
    struct process *process = trace_add_process(trace);
    struct expected_child child = {.parent = PARENT, .pid = {.pid = CHILD_PID}, .program = "/none"};
    for (int moment = 0; moment < FINDS_NO_RING; moment++) {
        if (moment == moment_of_ring)
            expected_children_note_image(children, process, child.pid);
        if (moment == 0 || moment == 2)
            expected_children_expect(children, &child);
        else if (moment == 1)
            expected_children_cancel(children, PARENT, child.pid);
    }
    expected_children_report_missing(children);
    unsigned count = trace->untraced->len;
    expected_children_free(children);
    trace_free(trace);
    return count;
}

static void a_failed_exec_leaves_no_child_missing(G_GNUC_UNUSED void **state)
{
    for (int moment = 0; moment <= FINDS_NO_RING; moment++)
        assert_int_equal(count_untraced(moment), moment == FINDS_NO_RING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_failed_exec_leaves_no_child_missing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
