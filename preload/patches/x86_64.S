/* The ways from a patched function into the shim. */
#include "preload/loader/stubs.h"
#include "preload/patches/thunk.h"

.macro FUNCTION name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/* A compiler that sees a function's body lets callers keep values in the registers that it leaves
 * alone, whatever the ABI says. So the thunk changes none but the flags. */
.macro SAVE
    .set at, CALL_REGISTERS
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
    mov %\register, at(%rsp)
    .set at, at + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps %xmm\number, CALL_VECTORS + 16 * \number(%rsp)
    .endr
.endm

.macro RESTORE
    .set at, CALL_REGISTERS
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
    mov at(%rsp), %\register
    .set at, at + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps CALL_VECTORS + 16 * \number(%rsp), %xmm\number
    .endr
.endm

    .text

/* On the stack are the program's r11 and then the return address. */
FUNCTION patch_thunk
    .cfi_personality 0x1b, patched_call_unwinds
    .cfi_def_cfa_offset 16
    mov %rax, -8(%rsp)
    mov in_patched_function@gottpoff(%rip), %rax
    movzbl %fs:(%rax), %eax
    or attachment + ATTACHMENT_IS_CLOSED(%rip), %al
    mov -8(%rsp), %rax
    jz 1f
    .cfi_remember_state
    add (%r11), %r11
    mov %r11, -8(%rsp)
    pop %r11
    .cfi_def_cfa_offset 8
    jmp *-16(%rsp)

1:  .cfi_restore_state
    push %rbp
    .cfi_def_cfa_offset 24
    .cfi_offset %rbp, -24
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    /* Such a compiler need not align the stack either. */
    sub $CALL_SIZE, %rsp
    and $-16, %rsp
    SAVE
    /* A pool's function may have more arguments than there are registers for. */
    movups 24(%rbp), %xmm0
    movups 40(%rbp), %xmm1
    movaps %xmm0, (%rsp)
    movaps %xmm1, 16(%rsp)
    mov %rsp, %rdi
    mov %r11, %rsi
    mov %rbp, %rdx
    call patched_call_begin
    RESTORE
    mov 8(%rbp), %r11
    call *CALL_ORIGINAL(%rsp)
    SAVE
    mov %rsp, %rdi
    call patched_call_end
    RESTORE
    leave
    .cfi_def_cfa %rsp, 16
    .cfi_restore %rbp
    add $8, %rsp
    .cfi_def_cfa_offset 8
    ret
END patch_thunk

FUNCTION stubs
    .set number, 0
    .rept STUB_COUNT
    .cfi_def_cfa_offset 8
    push %r11
    .cfi_def_cfa_offset 16
    lea stub_functions + 16 * number(%rip), %r11
    jmp patch_thunk
    .balign STUB_SIZE
    .set number, number + 1
    .endr
END stubs

.macro DIRECT name, number
FUNCTION enter_\name
    mov in_patched_function@gottpoff(%rip), %r11
    movzbl %fs:(%r11), %eax
    or attachment + ATTACHMENT_IS_CLOSED(%rip), %al
    jnz 1f
    .ifc \name, free
    mov (%rsp), %r11
    sub direct_calls + DIRECT_INNER_START(%rip), %r11
    cmp direct_calls + DIRECT_INNER_SIZE(%rip), %r11
    jb 1f
    .endif
    jmp *direct_calls + DIRECT_HOOKS + 8 * \number(%rip)
1:  jmp *direct_calls + DIRECT_ORIGINALS + 8 * \number(%rip)
END enter_\name
.endm

DIRECT malloc, 0
DIRECT calloc, 1
DIRECT realloc, 2
DIRECT free, 3

    .section .rodata
    .globl guard_offset_in_block
    .hidden guard_offset_in_block
    .p2align 3
guard_offset_in_block:
    .quad in_patched_function@dtpoff

    .section .note.GNU-stack, "", @progbits
