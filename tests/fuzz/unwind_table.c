/* libFuzzer target for the unwind-table parser. Each input is read in four ways, so that every
 * layer is reached without first guessing a valid form of the layers around it. */
#include <stdlib.h>

#include "preload/walker/rule.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct cfi cfi;

static bool read_made_up_word(void *context, uintptr_t address, uintptr_t *word)
{
    (void)context;
    *word = address * 3;
    return address % 64 != 8;
}

static void use_row(uintptr_t pc)
{
    if (!cfi_find_row(&cfi, pc))
        return;
    struct registers registers = {0};
    for (unsigned number = 0; number < CFI_REGISTER_COUNT - 4; number++)
        registers_set(&registers, number, 0x100000 * (uintptr_t)number);
    registers_set(&registers, PORT_SP, 0x7000000);
    registers_set(&registers, PORT_FP, 0x8000000);
    struct evaluator evaluator = {.registers = &registers, .read_word = read_made_up_word};

    uintptr_t cfa = 0;
    uintptr_t value;
    bool has_cfa = evaluate_cfa(&evaluator, &cfi, &cfa);
    for (unsigned number = 0; number < CFI_REGISTER_COUNT; number++)
        evaluate_register(&evaluator, &cfi, cfa, number, &value);

    /* A compact rule must lead to the same caller as its row. */
    struct rule rule = rule_from_row(&cfi);
    if (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP) {
        uintptr_t base = registers.values[rule.kind == RULE_FROM_SP ? PORT_SP : PORT_FP];
        if (!has_cfa || cfa != base + (rule.return_words + rule.top_words) * sizeof value)
            abort();
    }
}

static void use_record(struct byte_range range, uintptr_t record)
{
    if (eh_frame_decode(range, record, &cfi.fde)) {
        use_row(cfi.fde.code.start);
        use_row(cfi.fde.code.end - 1);
    }
}

static void use_as_programs(struct byte_range range, uintptr_t split)
{
    cfi.fde = (struct fde){.code = {0x1000, 0x2000},
                           .common_program = {.at = range.start, .end = split},
                           .program = {.at = split, .end = range.end},
                           .code_factor = 1,
                           .data_factor = -8,
                           .return_register = 16,
                           .pointer_encoding = POINTER_U16};
    use_row(0x1800);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct byte_range range = {(uintptr_t)data + 1, (uintptr_t)data + size};
    uintptr_t inside = range.start + data[0] % size;
    use_record(range, eh_frame_search(range, range.start, inside));
    use_record(range, inside);
    use_as_programs(range, inside);
    use_as_programs(range, range.start);
    return 0;
}
