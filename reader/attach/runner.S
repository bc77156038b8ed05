/* See runner.h. It is only ever copied, so it is kept as data. */
#include <sys/syscall.h>

#include "reader/attach/runner.h"

#define SIG_SETMASK 2
#define EINTR 4
/* x87, SSE, AVX, AVX-512 and APX. Nothing that it calls uses the rest. */
#define VECTOR_PARTS 0x800e7

.macro LABEL name
    .globl \name
    .hidden \name
\name:
.endm

.macro MOVE_VECTORS newer, older
    mov $VECTOR_PARTS, %eax
    xor %edx, %edx
    cmpq $0, WORK_HAS_XSAVE(%rbx)
    je 8f
    \newer WORK_VECTORS(%rbx)
    jmp 9f
8:  \older WORK_VECTORS(%rbx)
9:
.endm

.macro SET_SIGNAL_MASK
    mov $SYS_rt_sigprocmask, %eax
    mov $SIG_SETMASK, %edi
    mov $8, %r10d
    syscall
.endm

    .section .rodata

LABEL runner_code
    syscall
.Lgo_back:
    cmpq $0, FRAME_HAS_MASK(%rsp)
    je 2f
    /* ppoll takes the signals that have come meanwhile, and tells whether a handler ran. */
    cmpq $0, FRAME_WAKES(%rsp)
    je 1f
    mov $SYS_ppoll, %eax
    xor %edi, %edi
    xor %esi, %esi
    lea FRAME_NO_TIME(%rsp), %rdx
    lea FRAME_SIGNAL_MASK(%rsp), %r10
    mov $8, %r8d
    syscall
    cmp $-EINTR, %rax
    jne 1f
    mov %rax, FRAME_RAX(%rsp)
    addq $2, FRAME_RIP(%rsp)
1:  lea FRAME_SIGNAL_MASK(%rsp), %rsi
    xor %edx, %edx
    SET_SIGNAL_MASK
2:  lea FRAME_RAX(%rsp), %rsp
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    pop %\register
    .endr
    popfq
    ret $RED_ZONE

LABEL runner_start
    mov FRAME_WORK_AREA(%rsp), %rbx
    cmpq $0, FRAME_HAS_MASK(%rsp)
    jne 1f
    lea WORK_SIGNALS(%rbx), %rsi
    lea FRAME_SIGNAL_MASK(%rsp), %rdx
    SET_SIGNAL_MASK
    test %rax, %rax
    sete FRAME_HAS_MASK(%rsp)
1:  mov %rsp, %rbp
    lea WORK_SIZE - 64(%rbx), %rsp
    cld
    MOVE_VECTORS xsave64, fxsave64

    call *WORK_ERRNO_LOCATION(%rbx)
    mov %rax, %r12
    mov (%r12), %r13d
    mov WORK_TO_DLERROR(%rbx), %rax
    test %rax, %rax
    jz 1f
    mov (%r12, %rax), %r14
    movq $0, (%r12, %rax)

1:  lea WORK_CALLS(%rbx), %r15
2:  .set at, 8
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    mov at(%r15), %\register
    mov (%\register), %\register
    .set at, at + 8
    .endr
    xor %eax, %eax
    call *(%r15)
    mov %rax, CALL_RESULT(%r15)
    add $CALL_SIZE, %r15
    cmpq $0, (%r15)
    jne 2b

    mov WORK_TO_DLERROR(%rbx), %rax
    test %rax, %rax
    jz 3f
    mov %r14, (%r12, %rax)
3:  mov %r13d, (%r12)
    MOVE_VECTORS xrstor64, fxrstor64
    mov %rbp, %rsp
    movq $1, WORK_IS_DONE(%rbx)
LABEL runner_has_left_work_area
    jmp .Lgo_back
LABEL runner_end

    .section .note.GNU-stack, "", @progbits
