"""The calls of RARS, Ripes and Venus, from assembled source."""

import pytest

DATA = (
    '.data\nname: .string "notes.txt"\nnumber: .string " -42x"\nbuffer: .ascii "########"\n.text\n'
)


def program(number_register, first, steps):
    """A step is code, or a call number and its arguments: numbers, labels or registers."""
    lines = []
    for step in steps:
        if isinstance(step, str):
            lines.append(step)
            continue
        for index, value in enumerate(step[1:], first):
            load = "li" if isinstance(value, int) else "mv" if len(value) == 2 else "la"
            lines.append(f"{load} a{index}, {value}")
        lines += [f"li {number_register}, {step[0]}", "ecall"]
    return DATA + "\n".join(lines)


def rars(*steps):
    return program("a7", 0, steps)


def venus(*steps):
    return program("a0", 1, steps)


SHOW = "li a7, 1\necall\nli a0, 32\nli a7, 11\necall"
VENUS_SHOW = "mv a1, a0\nli a0, 1\necall\nli a1, 32\nli a0, 11\necall"


@pytest.mark.parametrize(
    ("step", "text"),
    [
        ((1, -(2**31)), b"-2147483648"),
        ((2, 0x40200000), b"2.5"),
        ((4, "name"), b"notes.txt"),
        ((11, 0x1E9), b"\xe9"),
        ((34, 0xBEEF), b"0x0000beef"),
        ((35, 5), b"0" * 29 + b"101"),
        ((36, -1), b"4294967295"),
        ((56, "name", -1), b"notes.txt-1\n"),
    ],
)
def test_printing(step, text, run):
    assert run(rars(step, (10,), (1, 0)))[:2] == (0, text)


@pytest.mark.parametrize(
    "stdin", [b"-7\n2\n", b"-7\r\n+2", b"\xef\xbb\xbf-7\r\n\r\n 2 \r\n", b"-7 002\n"]
)
def test_reading_integers(stdin, run):
    assert run(rars((5,), SHOW, (5,), SHOW), stdin).stdout == b"-7 2 "


@pytest.mark.parametrize(
    ("stdin", "message"),
    [
        (b"", "input has ended"),
        (b"1.5\n", "'1.5'"),
        (b"2147483648", "32-bit"),
        (b"9" * 9999, "999"),
    ],
    ids=["empty", "fraction", "too large", "far too large"],
)
def test_bad_integers(stdin, message, run):
    assert message in run(rars((5,)), stdin).message


@pytest.mark.parametrize(
    ("line", "size", "stored"),
    [
        (b"ab\n", 8, b"ab\n\0#"),
        (b"ab\r\n", 8, b"ab\n\0#"),
        (b"abcdef\n", 4, b"abc\0#"),
        (b"ab\n", 1, b"\0####"),
        (b"ab\n", 0, b"#####"),
    ],
)
def test_reading_a_string_uses_up_its_line(line, size, stored, run):
    source = rars((5,), (8, "buffer", size), (12,), SHOW, (12,), SHOW, (64, 1, "buffer", 5))
    assert run(source, b"3\n" + line + b"A").stdout == b"65 -1 " + stored


def test_sbrk(run):
    steps = [(9, 5), "mv s0, a0", (9, 1 << 20), "sw a0, 0(a0)", "sub a0, a0, s0", SHOW]
    ran = run(rars(*steps, (9, -4)))
    assert ran.stdout == b"8 "
    assert "negative size, -4" in ran.message
    assert "no room" in run(rars((9, 0x7FFFFFFF))).message


def test_time_and_sleep(run):
    source = rars(
        (30,), "mv s0, a0", (32, 90_000), (30,), "sub a0, a0, s0", SHOW, "mv a0, a1", SHOW
    )
    assert run(source).stdout == b"90000 %d " % (1767225600_000 >> 32)


def test_seeded_numbers_are_javas(run):
    """Java's `new Random(42)`: nextInt(), nextInt(100), nextInt(64) and nextInt(1500000000)."""
    draws = [(41, 3), SHOW, (42, 3, 100), SHOW, (42, 3, 64), SHOW, (42, 3, 1_500_000_000), SHOW]
    assert run(rars((40, 3, 42), *draws)).stdout == b"-1170105035 63 43 102948884 "


def test_unseeded_numbers_follow_the_hosts_seed(run):
    source = rars((41, 0), SHOW, (41, 1), SHOW)
    assert run(source).stdout == run(source).stdout != run(source, seed=1).stdout
    assert len(set(run(source).stdout.split())) == 2


def test_rars_files(run, tmp_path):
    def using(flags, *steps):
        return [(1024, "name", flags), "mv s0, a0", *steps, (57, "s0")]

    source = rars(
        *using(0, SHOW, (63, "s0", "buffer", 1), SHOW),
        *using(1, (64, "s0", "name", 5)),
        *using(9, (64, "s0", "name", 2)),
        *using(0, (62, "s0", 3, 0), (63, "s0", "buffer", 8), SHOW, (64, 1, "buffer", 5)),
    )
    assert run(source, folder=tmp_path).stdout == b"-1 -1 4 esno#"
    assert (tmp_path / "notes.txt").read_text() == "notesno"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (rars((6,)), "host call 6 needs floating-point registers"),
        (rars((999,)), "there is no host call 999"),
        (rars((4, 0)), "string at 0x00000000"),
        (rars((42, 0, 0)), "positive bound"),
        (venus((77,)), "77 (the number in a0) in the venus dialect"),
    ],
    ids=range(5),
)
def test_faults(source, message, run):
    ran = run(source)
    assert ran.status == 125
    assert ran.message.startswith("test.s:") and message in ran.message


def test_venus_console(run):
    source = venus((4, "name"), (11, 33), (34, 0xAB), (5, "number"), VENUS_SHOW, (17, 3))
    assert run(source)[:2] == (3, b"notes.txt!0x000000AB-42 ")


def test_venus_files(run, tmp_path):
    source = venus(
        *[(13, "name", 0), VENUS_SHOW, (13, "name", 1), "mv s0, a0"],
        *[(15, "s0", "name", 2, 3), VENUS_SHOW, (18, "s0"), VENUS_SHOW, (16, "s0")],
        *[(13, "name", 0), "mv s0, a0", (19, "s0"), VENUS_SHOW],
        *[(14, "s0", "buffer", 8), VENUS_SHOW, (19, "s0"), VENUS_SHOW],
    )
    assert run(source, folder=tmp_path).stdout == b"-1 2 0 0 6 1 "
    assert (tmp_path / "notes.txt").read_text() == "notes."


def test_venus_heap(run):
    def heap(operation, *arguments):
        return [f"li a6, {operation}", (0x3CC, *arguments)]

    source = venus(
        *[*heap(1, 12), "mv s0, a0", "li t0, 7", "sw t0, 8(s0)"],
        *[*heap(3, "s0", 5000), "mv s1, a0", "lw a0, 8(a0)", VENUS_SHOW],
        *[*heap(2, 3, 4), "mv s2, a0", "lw a0, 8(a0)", VENUS_SHOW, "sub a0, s2, s0", VENUS_SHOW],
        *[*heap(4, "s1"), *heap(5), VENUS_SHOW, *heap(1, -1), VENUS_SHOW],
    )
    assert run(source).stdout == b"7 0 0 1 0 "


def test_registers_start_at_zero_unless_there_are_arguments(run):
    assert run(rars(SHOW)).stdout == b"0 "
    source = venus("mv s0, a1", VENUS_SHOW, "lw s0, 4(s0)", (4, "s0"))
    assert run(source, arguments=["héllo"]).stdout == "2 héllo".encode()
    assert run(rars(SHOW, "lw s0, 0(a1)", (4, "s0")), arguments=["first"]).stdout == b"1 first"


def test_compiled_main_always_gets_its_arguments(run):
    assert run(".globl main\n.type main, @function\nmain: ret").status == 1
