"""Programs as GCC and picolibc build them."""

import pytest

HEADERS = "".join(
    f"#include <{name}.h>\n"
    for name in ("errno", "fcntl", "semihost", "stdio", "stdlib", "sys/time", "time", "unistd")
)


def main(body):
    return f"{HEADERS}int main(int argc, char **argv) {{{body}}}\n"


ECHO = main("""
    static int copied = 40;
    for (int i = 1; i < argc; i++) printf("[%s]", argv[i]);
    printf("%.2f", copied / 16.0);
    return copied++ + argc;
""")


@pytest.mark.parametrize(
    "flags",
    [(), ("-s",), ("-Wl,--defsym=__flash=0x80000000,--defsym=__ram=0x80200000",),
     ("-Wl,--defsym=__flash=0,--defsym=__ram=0xffff0000",)],
    ids=["default", "stripped", "high", "both ends"],
)  # fmt: skip
def test_arguments_data_and_status(flags, semihosted, run):
    ran = run(semihosted(ECHO, *flags), arguments=["one", "-2"])
    assert (ran.status, ran.stdout) == (43, b"[one][-2]2.50")


def test_arguments_that_cannot_pass_are_not_mangled(semihosted, run):
    elf = semihosted(ECHO)
    assert "holds a space" in run(elf, arguments=["two words"]).message
    assert "the program takes 1024" in run(elf, arguments=["x" * 2000]).message


@pytest.mark.parametrize(
    ("loop", "total"),
    [
        ('while (scanf("%d", &c) != EOF) n += c;', 42),
        ("while ((c = getchar()) != EOF) n++; n += !!feof(stdin);", 9),
        ("while (fgets(line, sizeof line, stdin)) n++;", 2),
        ("n = read(0, line, sizeof line);", 8),
    ],
    ids=["scanf", "getchar", "fgets", "read"],
)
def test_input_to_its_end(loop, total, semihosted, run):
    elf = semihosted(main(f"char line[16]; int c, n = 0; {loop} return n;"))
    assert run(elf, b"1 2\r\n39\n").status == total


def test_a_program_that_misses_the_end_of_input_is_stopped(semihosted, run):
    ran = run(semihosted(main("extern int sys_semihost(int, int); for (;;) sys_semihost(7, 0);")))
    assert "keeps reading after the end of its input" in ran.message


FILES = main("""
    char line[16];
    FILE *file = fopen("notes.txt", "w");
    if (!file) return errno;
    fputs("first\\n", file), fclose(file);
    file = fopen("notes.txt", "a");
    fputs("second\\n", file), fclose(file);
    sys_semihost_rename("notes.txt", "kept.txt");
    file = fopen("kept.txt", "r");
    fseek(file, -7, SEEK_END);
    printf("%s", fgets(line, sizeof line, file));
    printf("%d %d ", unlink("old.txt"), sys_semihost_system("true"));
    write(2, "warning", 7);
    return fopen("notes.txt", "r") ? 0 : 100 + errno;
""")


def test_files(semihosted, run, tmp_path):
    (tmp_path / "old.txt").touch()
    elf = semihosted(FILES)
    ran = run(elf, folder=tmp_path)
    assert (ran.status, ran.stdout, ran.stderr) == (102, b"second\n0 -1 ", b"warning")
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {"kept.txt": "first\nsecond\n"}
    assert run(elf).status == 13


def test_time_is_simulated(semihosted, run):
    elf = semihosted(
        main("""
        clock_t start = clock();
        for (volatile int i = 0; i < 500000; i++) {}
        printf("%f %ld", (double)(clock() - start) / CLOCKS_PER_SEC, (long)time(NULL));
        return 0;
    """)
    )
    ran = run(elf)
    seconds, date = ran.stdout.split()
    assert float(seconds) == pytest.approx(ran.machine.seconds, rel=0.02)
    assert int(date) == 1767225600
    assert run(elf).stdout == ran.stdout


def test_a_crash_reaches_picolibcs_handler(semihosted, run):
    ran = run(semihosted(main("return *(volatile int *)(argc * 8192);")))
    assert ran.status == 1
    assert b"mcause:   0x00000005" in ran.stdout


def test_abort(semihosted, run):
    assert run(semihosted(main("abort();"))).status == 134


def test_heap_info_and_unknown_operations(semihosted, run):
    elf = semihosted(
        main("""
        struct sys_semihost_block memory;
        sys_semihost_heapinfo(&memory);
        ((volatile char *)memory.heap_limit)[-1] = ((volatile char *)memory.stack_base)[-1];
        printf("%d", (char *)memory.heap_base > (char *)&errno);
        extern int sys_semihost(int, int);
        return sys_semihost(0x99, 0);
    """)
    )
    ran = run(elf)
    assert ran.stdout == b"1"
    assert "no semihosting operation 0x99" in ran.message
