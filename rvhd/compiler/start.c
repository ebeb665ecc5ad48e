/* Start-up code and standard streams for the C programs that rvhd builds with picolibc.
 *
 * rvhd has loaded the variables and put the arguments on the stack, so nothing is copied or
 * cleared. No trap handler is set, so that rvhd explains a crash. A program may define any of the
 * weak symbols itself.
 */
#include <semihost.h>
#include <stdio.h>
#include <stdlib.h>

extern char __tls_base[];
void __libc_init_array(void);
void __rvhd_start(int *stack);
int main(int argc, char **argv);

/* With this, the thread's variables are all in the file, even if the rest are zero. */
__asm__(".pushsection .tdata, \"awT\", @progbits\n.word 0\n.popsection");

__attribute__((weak, naked, section(".text._start"))) void _start(void)
{
    __asm__(".option push\n"
            ".option norelax\n"
            "la gp, __global_pointer$\n"
            ".option pop\n"
            "mv a0, sp\n"
            "tail __rvhd_start");
}

__attribute__((used)) void __rvhd_start(int *stack)
{
    __asm__ volatile("mv tp, %0" : : "r"(__tls_base));
    __libc_init_array();
    exit(main(stack[0], (char **)(stack + 1)));
}

static int get_input(FILE *stream)
{
    unsigned char c;
    (void)stream;
    return sys_semihost_read(0, &c, 1) ? _FDEV_EOF : c;
}

static int put_error(char c, FILE *stream)
{
    (void)stream;
    return sys_semihost_write(2, &c, 1) ? _FDEV_ERR : (unsigned char)c;
}

static FILE input = FDEV_SETUP_STREAM(NULL, get_input, NULL, _FDEV_SETUP_READ);
static FILE output = FDEV_SETUP_STREAM(sys_semihost_putc, NULL, NULL, _FDEV_SETUP_WRITE);
static FILE errors = FDEV_SETUP_STREAM(put_error, NULL, NULL, _FDEV_SETUP_WRITE);

__attribute__((weak, used)) FILE *const stdin = &input;
__attribute__((weak, used)) FILE *const stdout = &output;
__attribute__((weak, used)) FILE *const stderr = &errors;
