/* Start-up for picolibc, and `main`: reads the number of rounds, and prints the checksum.
 * Calls go out by Linux's ecall or, with -DTOHOST, through Spike's mailbox. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "workload.h"

enum { WRITE = 64, EXIT = 93, GET_ARGUMENTS = 2011 };

#ifdef TOHOST
__attribute__((section(".tohost"), aligned(64))) volatile uint64_t tohost, fromhost;

static long host_call(long number, long first, long second, long third) {
    static volatile uint64_t block[8] __attribute__((aligned(64)));
    block[0] = number;
    block[1] = (uint32_t)first;
    block[2] = (uint32_t)second;
    block[3] = (uint32_t)third;
    __asm__ volatile("fence" ::: "memory");
    tohost = (uintptr_t)block;
    while (!fromhost) {}
    fromhost = 0;
    __asm__ volatile("fence" ::: "memory");
    return block[0];
}

static const char *first_argument(char **stack) {
    static uint64_t words[256];
    (void)stack;
    host_call(GET_ARGUMENTS, (long)words, sizeof words, 0);
    return words[0] > 1 ? (const char *)(uintptr_t)words[2] : NULL;
}
#else
static long host_call(long number, long first, long second, long third) {
    register long a0 __asm__("a0") = first, a1 __asm__("a1") = second;
    register long a2 __asm__("a2") = third, a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

static const char *first_argument(char **stack) { return stack[2]; }
#endif

void _exit(int status) {
    for (;;) host_call(EXIT, status, 0, 0);
}

void *sbrk(ptrdiff_t size) {
    static char heap[32 << 20] __attribute__((aligned(16)));
    static size_t used;
    if (used + size > sizeof heap) return (void *)-1;
    used += size;
    return heap + used - size;
}

__attribute__((used)) static void start(char **stack) {
    const char *rounds = first_argument(stack);
    char line[32];
    int length = snprintf(line, sizeof line, "checksum %08lx\n",
                          (unsigned long)workload(rounds ? atoi(rounds) : ROUNDS));
    host_call(WRITE, 1, (long)line, length);
    _exit(0);
}

__attribute__((naked)) void _start(void) {
    __asm__(".option push; .option norelax; la gp, __global_pointer$; .option pop\n"
            "la tp, __thread_data; mv a0, sp; la sp, __stack_top; j start");
}
