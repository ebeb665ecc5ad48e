import subprocess

import pytest

LIKE_QEMU = {
    "arguments": """
        show(argc), show((long)argv % 16), show((long)argv[argc]), CALL(64, 1, argv[2], 3);
        long *entry = (long *)argv + argc + 1;
        while (*entry++) {}
        for (; entry[0]; entry += 2) if (entry[0] == 6) show(entry[1]);
    """,
    "console": """
        char text[8];
        long n, parts[] = {(long)"<", 1, (long)text, 0, (long)">", 1};
        while ((n = CALL(63, 0, text, 4))) parts[3] = n, show(CALL(66, 1, parts, 3));
        show(CALL(64, 2, "oops", 4)), show(CALL(64, 1, 0, 0));
        show(CALL(64, 99, "x", 1)), show(CALL(63, 99, text, 1)), show(CALL(57, 99));
    """,
    "heap": """
        char *start = (char *)CALL(214, 0), *end = (char *)CALL(214, start + 100000);
        show(end - start), show(end[-1]), end[-1] = 5, show((char *)CALL(214, 0) - start);
        char *one = (char *)CALL(222, 0, 5000, 3, 0x22, -1);
        char *two = (char *)CALL(222, 0, 1, 3, 0x22, -1);
        one[4999] = 1, show(two[0]), show((long)one % 4096), show(two >= one + 5000 || two < one);
        show(CALL(215, one, 5000));
    """,
    "files": """
        char text[16];
        long long position;
        long file = CALL(56, AT_FDCWD, "a", 01101, 0644);
        show(CALL(64, file, "abcdef", 6)), show(CALL(63, file, text, 1)), show(CALL(57, file));
        show(CALL(56, AT_FDCWD, "a", 0301, 0644)), show(CALL(56, AT_FDCWD, "absent", 0));
        file = CALL(56, AT_FDCWD, "a", 02102, 0644);
        CALL(64, file, "gh", 2);
        show(CALL(62, file, -1, -5, &position, 2)), show(position);
        CALL(64, 1, text, CALL(63, file, text, 16));
        show(CALL(62, file, 0, 0, &position, 1)), show(position);
        show(CALL(34, AT_FDCWD, "d", 0755)), show(CALL(276, AT_FDCWD, "a", AT_FDCWD, "d/b", 0));
        show(CALL(48, AT_FDCWD, "d/b")), show(CALL(48, AT_FDCWD, "a"));
        show(CALL(35, AT_FDCWD, "d/b")), show(CALL(35, AT_FDCWD, "d", 0x200));
    """,
}


@pytest.fixture
def linux(build):
    def linux(body):
        source = f'#include "linux.h"\nint main(int argc, char **argv) {{{body} return 7;}}\n'
        return build(source, suffix=".c")

    return linux


@pytest.mark.parametrize("name", LIKE_QEMU)
def test_as_qemu_has_it(name, linux, run, tool, tmp_path):
    elf, arguments, stdin = linux(LIKE_QEMU[name]), ["", "a b"], b"0123456789"
    ours = run(elf, stdin, arguments=arguments, folder=tmp_path)
    theirs = subprocess.run(
        [tool("qemu-riscv32"), elf, *arguments], input=stdin, capture_output=True, cwd=tmp_path
    )
    assert (ours.status, ours.stdout, ours.stderr) == (7, theirs.stdout, theirs.stderr)


@pytest.mark.parametrize("opening", ["1024,", "56, AT_FDCWD,"])
def test_newlibs_flags_seek_and_status(opening, linux, run, tmp_path):
    (tmp_path / "log").write_text("to be replaced")
    elf = linux(f"""
        int status[33];
        status[32] = 77;
        long file = CALL({opening} "log", 0x601);
        CALL(64, file, "abc", 3), CALL(57, file);
        file = CALL({opening} "log", 0x209);
        CALL(64, file, "de", 2), show(CALL(62, file, -1, 2)), show(CALL(62, file, 0, 2));
        CALL(80, file, status), show(status[4] >> 12), show(status[12]);
        CALL(80, 1, status), show(status[4] >> 12), show(status[32]);
        show(CALL(62, 1, 0, 1)), show(CALL(1038, "log", status)), show(CALL(1026, "none"));
    """)
    assert run(elf, folder=tmp_path).stdout == b"4 5 8 5 2 77 -29 0 -2 "
    assert (tmp_path / "log").read_text() == "abcde"


def test_clocks_and_randomness_repeat(linux, run):
    elf = linux("""
        long long now[2];
        int noise;
        CALL(169, now), show(now[0]), CALL(403, 0, now), show(now[0]);
        CALL(403, 1, now), show(now[0]), show(now[1] > 0), CALL(278, &noise, 4), show(noise);
    """)
    first = run(elf).stdout
    assert first.startswith(b"1767225600 1767225600 0 1 ")
    assert run(elf).stdout == first != run(elf, seed=1).stdout


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("CALL(64, 1, 16, 4);", "0x00000010"),
        ('CALL(64, 1, "text", -1);', "negative number of bytes"),
        ("CALL(220);", "no host call 220"),
    ],
)
def test_faults_name_their_cause(body, message, linux, run):
    ran = run(linux(body))
    assert (ran.status, ran.stdout) == (125, b"")
    assert message in ran.message


def test_abort_and_course_calls_from_c(linux, run):
    ran = run(linux("CALL(34, 255), CALL(1, -3), CALL(129, CALL(172), 6);"))
    assert (ran.status, ran.stdout) == (134, b"0x000000ff-3")
