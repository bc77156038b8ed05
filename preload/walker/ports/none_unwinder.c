/* Takes the place of the unwinder where there is no port: no frame leads to its caller. */
#include "preload/walker/unwinder.h"

struct rule unwinder_learn(struct unwinder *unwinder, uintptr_t pc, bool *is_entry)
{
    (void)unwinder, (void)pc;
    *is_entry = false;
    return (struct rule){.kind = RULE_GENERAL};
}

bool unwinder_is_in_module(uintptr_t pc)
{
    (void)pc;
    return false;
}

enum step_result unwinder_step(struct unwinder *unwinder)
{
    (void)unwinder;
    return STEP_FAILED;
}
