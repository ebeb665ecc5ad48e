/* Classifies the samples of samples.h, and prints each one's class as a letter. It calls no
 * library, and starts by itself on each of the targets below. */
#include <stdint.h>

#include "model.h"

#ifdef __AVR__
#define FLASH __flash
#else
#define FLASH
#endif
#include "samples.h"

static void print(char letter);

static void classify_all(void)
{
    static union {
        unsigned char bytes[LONGEST + 1];
        float floats[1];
        double doubles[1];
    } sample;
    const FLASH unsigned char *next = samples;
    size_t i, k;

    for (i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        for (k = 0; k < sizes[i]; k++)
            ((volatile unsigned char *)sample.bytes)[k] = *next++;
        print((char)('A' + CLASSIFY((void *)&sample, sizes[i])));
    }
    print('\n');
}

#if defined __AVR__
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>

static void print(char letter)
{
    while (!(UCSR0A & 1 << UDRE0))
        ;
    UDR0 = letter;
}

int main(void)
{
    UCSR0B = 1 << TXEN0;
    classify_all();
    cli();
    sleep_cpu(); /* which ends the simulation */
    return 0;
}
#elif defined __thumb__
/* A Cortex-M, with semihosting. QEMU's memory starts as zeros. */
static void semihost(uint32_t operation, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;

    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(char letter)
{
    semihost(3, (uintptr_t)&letter);
}

void _start(void)
{
    classify_all();
    semihost(0x18, 0x20026);
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*reset)(void);
} vectors = {0x20400000, _start};
#elif defined __ARMEB__
/* Big-endian Linux. */
static void system_call(uint32_t number, uint32_t a, uintptr_t b, uint32_t c)
{
    register uint32_t r7 __asm__("r7") = number;
    register uint32_t r0 __asm__("r0") = a;
    register uintptr_t r1 __asm__("r1") = b;
    register uint32_t r2 __asm__("r2") = c;

    __asm__ volatile("svc 0" : "+r"(r0) : "r"(r7), "r"(r1), "r"(r2) : "memory");
}

static void print(char letter)
{
    system_call(4, 1, (uintptr_t)&letter, 1);
}

void _start(void)
{
    classify_all();
    system_call(1, 0, 0, 0);
}
#else
#include <stdio.h>

static void print(char letter)
{
    putchar(letter);
}

int main(void)
{
    classify_all();
    return 0;
}
#endif
