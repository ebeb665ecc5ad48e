import subprocess

import pytest

from rvhd.errors import RvhdError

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
    "descriptors": """
        char text[8], names[390];
        int status[64];
        long file = CALL(56, AT_FDCWD, "c", 01102, 0644), copy = CALL(23, file);
        CALL(64, file, "abc", 3), CALL(64, copy, "def", 3), show(CALL(68, file, "X", 1, 1, 0));
        CALL(64, copy, "g", 1), CALL(64, 1, text, CALL(67, file, text, 8, 0, 0));
        show(CALL(46, file, 3, 0)), show(CALL(67, file, text, 8, 1, 0));
        show(CALL(25, copy, 3) & 02003), show(CALL(25, file, 0, 40)), show(CALL(25, 99, 1));
        show(CALL(25, file, 2, 1)), show(CALL(23, 99)), show(CALL(24, file, file, 0));
        long out = CALL(23, 1);
        CALL(24, file, 1, 0), CALL(64, 1, "hidden", 6), show(CALL(24, out, 1, 0));
        show(CALL(291, file, "", 0x1000, 0x7ff, status)), show(status[10]), show(status[7] >> 12);
        show(CALL(291, AT_FDCWD, "c", 0, 0x7ff, status)), show(status[10]);
        show(CALL(291, AT_FDCWD, "none", 0, 0x7ff, status));
        show(CALL(160, names)), CALL(64, 1, names, 6), CALL(64, 1, names + 260, 8);
    """,
    "program headers": """
        long *entry = (long *)argv + argc + 1, *headers = 0, count = 0;
        while (*entry++) {}
        for (; entry[0]; entry += 2) {
            if (entry[0] == 3) headers = (long *)entry[1];
            if (entry[0] == 4) show(entry[1]);
            if (entry[0] == 5) count = entry[1];
        }
        show((long)headers), show(count);
        while (count--) show(headers[8 * count]), show(headers[8 * count + 2]);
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
    ],
)
def test_faults_name_their_cause(body, message, linux, run):
    ran = run(linux(body))
    assert (ran.status, ran.stdout) == (125, b"")
    assert message in ran.message


def test_abort_and_course_calls_from_c(linux, run):
    ran = run(linux("CALL(34, 255), CALL(1, -3), CALL(129, CALL(172), 6);"))
    assert (ran.status, ran.stdout) == (134, b"0x000000ff-3")


def test_an_unknown_call_fails_even_where_rars_has_its_number(linux, run):
    ran = run(linux("int ends[2]; show(CALL(220)), show(CALL(59, ends, 0));"))
    assert (ran.stdout, ran.stderr.count(b"\n")) == (b"-38 -38 ", 1)


def test_program_headers_that_no_segment_holds_are_on_the_stack(run):
    source = """
        .globl _start
        _start: lw t0, 20(sp)  # after argc, argv[0], two null pointers and the first key
        lw a0, 8(t0)
        la t1, _start
        sub a0, a0, t1
        li a7, 93
        ecall
    """
    assert run(source).status == 0


def test_names_start_at_the_working_directory_and_stay_in_the_folder(linux, run, tmp_path):
    (tmp_path / "box/tests").mkdir(parents=True)
    (tmp_path / "box/input").touch()
    (tmp_path / "secret").touch()
    elf = linux("""
        show(CALL(48, AT_FDCWD, "../input")), show(CALL(48, AT_FDCWD, "input"));
        show(CALL(48, AT_FDCWD, "../../secret"));
    """)
    assert run(elf, folder=tmp_path / "box", cwd=tmp_path / "box/tests").stdout == b"0 -2 -13 "
    for folder in (tmp_path / "box", None):
        with pytest.raises(RvhdError, match="must lie in the folder"):
            run(elf, folder=folder, cwd=tmp_path)
