#pragma once

/* For SYS_execve and SYS_execveat, as syscall() gets them. */
long exec_by_syscall(long number, long a, long b, long c, long d, long e);
