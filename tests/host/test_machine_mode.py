"""What the official rv32mi tests ask of a core, in programs that Spike must pass as well."""

import pytest

pytestmark = pytest.mark.usefixtures("unsampled")

CASES = {
    "csr instructions": """
        li a0, 0x5a5a0ff0; csrw mscratch, a0
        csrrsi a1, mscratch, 9; expect a1, 0x5a5a0ff0
        csrrci a1, mscratch, 17; expect a1, 0x5a5a0ff9
        li a0, 0x5a000f00; csrrc a0, mscratch, a0; expect a0, 0x5a5a0fe8
        li a0, 0x81000000; csrrs a0, mscratch, a0; expect a0, 0x005a00e8
        li a0, 7; csrrw a0, mscratch, a0; expect a0, 0x815a00e8
        csrrwi a0, mscratch, 31; expect a0, 7
        expect_csr mscratch, 31
    """,
    "identity": """
        csrr a0, misa; li a1, ~(1 << 23); and a0, a0, a1; expect a0, 0x40001100
        csrsi misa, 4; csrr a0, misa; andi a0, a0, 4; expect a0, 0
        expect_csr mhartid, 0
        csrr a0, mimpid; csrr a0, marchid; csrr a0, mvendorid
        csrs mtvec, zero; csrs mepc, zero
    """,
    "illegal csr accesses": """
        li a0, 77; li a1, 0
        traps 2, csrrw a0, cycle, zero
        traps 2, csrrs a0, instret, a1
        traps 2, csrrsi a0, mhartid, 1
        traps 2, csrr a0, sstatus
        traps 2, csrr a0, satp
        traps 2, csrr a0, mcounteren
        traps 2, csrr a0, 0x003
        traps 2, csrr a0, 0x7b0
        expect a0, 77
    """,
    "illegal instructions": """
        traps 2, .word 0
        expect s10, 0
        traps 2, .word 0xffffffff
        traps 2, unimp
        expect s10, 0xc0001073
        traps 2, sret
        traps 2, sfence.vma
        traps 2, .word 0x00053503  # ld
        traps 2, .word 0x00052007  # flw
    """,
    "shift amounts": """
        li a0, 3; slli a0, a0, 30; expect a0, 0xc0000000
        traps 2, .word 0x02151513  # slli by 33
        expect s10, 0x02151513
        traps 2, .word 0x02155513
        traps 2, .word 0x42155513
        expect a0, 0xc0000000
    """,
    "ecall and ebreak": """
        li a7, 93; li a0, 9
        traps 11, ecall
        expect s10, 0
        traps 3, ebreak
        same s10, s9
        expect a0, 9
    """,
    "status": """
        csrwi mstatus, 0; expect_csr mstatus, 0x1800
        csrsi mstatus, 8
        traps 11, ecall
        expect s11, 0x1880; expect_csr mstatus, 0x1888
        csrci mstatus, 8
        traps 11, ecall
        expect s11, 0x1800; expect_csr mstatus, 0x1880
        li a0, -1; csrw mstatus, a0; expect_csr mstatus, 0x1888
        li a0, 0x1237; csrw mepc, a0; expect_csr mepc, 0x1234
    """,
    "misaligned jumps": """
        li t1, 0; la t0, pass
        traps 0, jalr t1, 2(t0)
        expect t1, 0; expect_at s10, pass + 2
        traps 0, jalr t1, 3(t0)
        expect_at s10, pass + 2
        traps 0, jal t1, . + 6
        expect t1, 0; addi a0, s9, 6; same s10, a0
        traps 0, beq zero, zero, . + 10
        bne zero, zero, . + 6
        la t0, 2f; jalr t1, 1(t0)
        .half 1, 1
        2:
    """,
    "misaligned data": """
        la a0, scratch; li a1, 0x8899aabb
        sw a1, 3(a0); sh a1, 7(a0)
        lw a2, 0(a0); expect a2, 0xbb000000
        lw a2, 5(a0); expect a2, 0xaabb8899
        lh a2, 3(a0); expect a2, 0xffffaabb
        lhu a2, 7(a0); expect a2, 0xaabb
    """,
    "access faults": """
        li a0, 0x8004; li a1, 5
        traps 5, lw a1, 0(a0)
        expect s10, 0x8004; expect a1, 5
        traps 7, sb a1, 1(a0)
        expect s10, 0x8005
        la s7, 2f; jalr t1, a0
        2: expect s8, 1; expect s9, 0x8004; expect s10, 0x8004; expect_at t1, 2b
    """,
    "counters": """
        csrrc zero, cycle, zero; csrrsi zero, instret, 0; csrrci zero, cycleh, 0; csrr a0, instreth
        csrwi minstret, 4; csrr a0, minstret; csrr a1, instret
        expect a0, 4; expect a1, 5
        li a0, -1; csrw minstret, a0; csrw minstreth, a0; nop
        csrr a1, minstret; csrr a2, minstreth
        expect a1, 0; expect a2, 0
        li a0, -2; csrwi mcycleh, 6; csrw mcycle, a0; nop; nop; nop; nop
        expect_csr mcycleh, 7; expect_csr cycleh, 7
    """,
    "a trapped instruction does not retire": """
        la s7, 2f; csrwi minstret, 0
        ecall
        2: csrr a0, minstret; expect a0, 6
    """,
    "no triggers": """
        csrw tselect, zero; expect_csr tselect, 0
        la a0, 2f; csrw tdata2, a0
        li a0, 0x20000044; csrw tdata1, a0
        2: expect_csr tdata1, 0
        csrwi tselect, 1; expect_csr tselect, 0
    """,
    "code that rewrites itself": """
        li a0, 0; li s0, 300
        2: lw a1, 3f; li a2, 1 << 20; add a1, a1, a2; sw a1, 3f, t0
        fence.i
        3: addi a0, a0, 0
        addi s0, s0, -1; bnez s0, 2b
        expect a0, 300 * 301 / 2
        la a1, scratch
        lw a2, 4f; sw a2, 0(a1); lw a2, 4f + 4; sw a2, 4(a1)
        fence.i; jalr a1; expect a0, -8
        j pass
        4: li a0, -8; ret
    """,
}


def source(body):
    lines = (line.partition("#")[0] for line in body.splitlines())
    return '#include "machine_mode.h"\n' + "\n".join(lines) + "\nj pass\n"


@pytest.mark.parametrize("name", CASES)
def test_both_engines_pass(name, bare, run):
    elf = bare(source(CASES[name]))
    interpreted, translated = (run(elf, engine=e) for e in ("interpreter", "translator"))
    assert (interpreted.status, interpreted.message) == (0, "")
    assert (translated.status, translated.message) == (0, "")
    assert interpreted.machine.registers["gp"] == 1
    assert interpreted.machine.cycles == translated.machine.cycles


@pytest.mark.parametrize("name", CASES)
def test_spike_passes_too(name, bare, spike):
    assert spike("--triggers=0", bare(source(CASES[name]))).returncode == 0


def test_a_failed_check_is_the_exit_status(bare, run):
    assert run(bare(source("li a0, 1; expect a0, 1; expect a0, 2"))).status == 3


def test_wfi_does_not_wait(bare, run):
    assert run(bare(source("wfi"))).status == 0


def test_pmp_registers_read_as_zero(bare, run):
    body = "li a0, -1\n" + "\n".join(
        f"csrw {name}, a0; expect_csr {name}, 0" for name in ("pmpcfg0", "pmpaddr0", "pmpaddr15")
    )
    assert run(bare(source(body))).status == 0
