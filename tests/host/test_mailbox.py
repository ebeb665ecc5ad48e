import pytest

from rvhd.errors import RvhdError
from rvhd.simulator.host import signature_text

WORDS = """
    .section .tohost, "aw"
    .globl tohost, fromhost, _start
    .balign 64; tohost: .dword 0; .size tohost, 8
    .balign 64; fromhost: .dword 0; .size fromhost, 8
    .text
_start:
    la t0, tohost
"""
LOW, HIGH = "sw a0, 0(t0)", "sw a1, 4(t0)"
ORDERS = {
    "low first": f"{LOW}; {HIGH}",
    "high first": f"{HIGH}; {LOW}",
    "by symbol": "sw a0, tohost, t1; sw a1, tohost + 4, t1",
    "across a jump": f"{LOW}; j 7f; nop; 7: addi t1, t0, 8; sw a1, -4(t1)",
}


@pytest.mark.parametrize("stores", ORDERS.values(), ids=ORDERS)
def test_halves_in_any_order(stores, bare, run):
    """An odd character in the low half alone would read as an exit."""
    commands = [(ord("A"), 0x01010000), (ord("b"), 0x01010000), (0, 0x01010000), (15, 0)]
    code = "\n".join(f"li a0, {low}; li a1, {high}; {stores}" for low, high in commands)
    ran = run(bare(WORDS + code + "\nunimp\n"))
    assert (ran.status, ran.stdout) == (7, b"Ab\0")


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["symbols", "stripped"])
@pytest.mark.parametrize("after", ["j .", "1: nop; j 1b", "unimp"])
def test_low_half_alone(after, flags, bare, run):
    assert run(bare(f"{WORDS} li a0, 11; {LOW}; {after}\n", *flags)).status == 5


def test_assembled_source_has_the_mailbox_too(run):
    assert run(f"{WORDS} li a0, 11\n {LOW}\n unimp").status == 5


def test_unknown_device(bare, run):
    ran = run(bare(f"{WORDS} li a0, 2; li a1, 0x07030000; {LOW}; {HIGH}; unimp\n"))
    assert "tohost has no device 7 with a command 3" in ran.message


@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
def test_proxied_calls_and_console(level, bare, run, tmp_path):
    (tmp_path / "in").write_text("0123456789")
    assert run(bare("proxy.c", level), arguments=["in"], folder=tmp_path)[:2] == (9, b"ok:3456")


def test_spike_proxies_alike(bare, spike, tmp_path):
    (tmp_path / "in").write_text("0123456789")
    ran = spike(bare("proxy.c"), tmp_path / "in")
    assert (ran.returncode, ran.stdout) == (9, b"ok:3456")


def test_console_input(bare, run):
    code = f"li a0, 0; li a1, 0x01000000; {LOW}; {HIGH}; lbu a0, fromhost; slli a0, a0, 1"
    assert run(bare(f"{WORDS}{code}; ori a0, a0, 1; {LOW}; unimp\n"), b"Z").status == ord("Z")


SIGNED = f"""{WORDS}
    li a0, 0xfeedc0de; sw a0, begin_signature + 4, t1; li a0, 1; {LOW}; j .
    .data; .balign 16; .globl begin_signature, end_signature
    begin_signature: .word 1, 2, 3, 0x44556677, 5; end_signature: .word 6
"""
SIGNATURES = {
    16: "4455667700000003feedc0de00000001\n00000000000000000000000000000005\n",
    4: "00000001\nfeedc0de\n00000003\n44556677\n00000005\n",
}


@pytest.mark.parametrize("granularity", SIGNATURES)
def test_signature(granularity, bare, run):
    assert signature_text(run(bare(SIGNED)).machine, granularity) == SIGNATURES[granularity]


@pytest.mark.parametrize("granularity", SIGNATURES)
def test_spike_signs_alike(granularity, bare, spike, tmp_path):
    file = tmp_path / "signature"
    spike(f"+signature={file}", f"+signature-granularity={granularity}", bare(SIGNED))
    assert file.read_text() == SIGNATURES[granularity]


def test_no_signature(run):
    with pytest.raises(RvhdError, match="no symbol 'begin_signature'"):
        signature_text(run("nop").machine)
