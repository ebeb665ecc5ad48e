"""A program that calls in every way, and a plain walk of the call stack over its full trace."""

from collections import Counter
from functools import cache

from rvhd.assembler import assemble_text
from rvhd.simulator import Machine

FUNCTIONS = [
    *("_start", "warm", "bench", "body", "fib", "save", "even", "odd", "slow", "apply", "twice"),
    *("leaf", "catch", "deep", "throw", "setjmp", "faulty", "handler", "choose", "vectors"),
    *("patch", "patched"),
]

SOURCE = f"""
        .globl {", ".join(FUNCTIONS)}
        .macro enter
        addi  sp, sp, -16
        sw    ra, 0(sp)
        .endm
        .macro leave
        lw    ra, 0(sp)
        addi  sp, sp, 16
        .endm
_start: li    s0, ROUNDS
        la    t1, handler
        csrw  mtvec, t1
1:      call  warm
        jal   bench
        li    a0, 4
        jal   fib
        li    a0, 5
        jal   even
        la    a1, twice
        jal   apply
        la    a1, leaf
        jal   apply
        jal   catch
        jal   choose
        andi  t1, s0, 15
        bnez  t1, 2f
        jal   faulty
        jal   vectors
2:      addi  s0, s0, -1
        bnez  s0, 1b
        jal   patch
        csrw  mtvec, zero
        li    a7, 10
        ecall
warm:   li    a0, 1             # falls into a loop that starts at a function's first instruction
body:   addi  a0, a0, -1
        mul   t1, t1, a0
        bnez  a0, body
        ret
bench:  enter
        li    a0, 20
        li    t1, 0x1234567
        jal   body
        jal   leaf
        leave
        ret
fib:    li    t1, 2
        blt   a0, t1, 1f
        jal   t0, save
        sw    a0, 4(sp)
        addi  a0, a0, -1
        jal   fib
        lw    a0, 4(sp)
        addi  a0, a0, -2
        jal   fib
        leave
1:      ret
save:   enter
        jr    t0
even:   beqz  a0, leaf
        enter
        addi  a0, a0, -1
        jal   odd
        leave
        ret
odd:    beqz  a0, slow
        addi  a0, a0, -1
        j     even
slow:   div   t1, s0, t1
        ret
apply:  enter
        jalr  a1
        leave
        ret
leaf:   addi  a0, a0, 1
        ret
twice:  add   a0, a0, a0
        j     leaf
catch:  enter
        jal   setjmp
        bnez  a0, 1f
        li    a0, 3
        jal   deep
1:      jal   leaf
        leave
        ret
deep:   enter
        addi  a0, a0, -1
        bnez  a0, 1f
        jal   throw
1:      jal   deep
setjmp: mv    s2, ra
        mv    s3, sp
        li    a0, 0
        ret
throw:  mv    ra, s2
        mv    sp, s3
        li    a0, 1
        ret
choose: andi  t1, s0, 4         # a jump table, and a return through another register
        la    t2, 1f
        add   t2, t2, t1
        mv    t3, ra
        jr    t2
1:      addi  a0, a0, 1
        jr    t3
faulty: nop
        .word 0
        ret
handler: mv   s4, ra
        jal   leaf
        mv    ra, s4
        csrr  t1, mepc
        addi  t1, t1, 4
        csrw  mepc, t1
        mret
vectors: la   a1, vector
        li    a2, 200
        hv.length zero, a2
        hv.dot.b a0, a1, a1
        lw    a0, 3(a1)
        tail  leaf
patch:  enter
        jal   patched
        lw    t1, leaf
        sw    t1, patched, t2
        fence.i
        jal   patched
        leave
        ret
patched: mul  a0, a0, a0
        ret
        .data
        .balign 128
vector: .fill 64, 4, 0x01020304
"""


@cache
def program_with_calls(rounds):
    return assemble_text(SOURCE.replace("ROUNDS", str(rounds)), "calls.s")


def walk(program, starts, max_instructions=None, **options):
    """For each record of a trace: the functions under way, the one just entered, and the record.

    A frame is a return address and the functions that have run in it. A `ret` to an address that
    is not on top goes back to the depth at which that address was last linked, as `longjmp` does.
    """
    frames, depths = [(None, [])], {}
    previous = None
    for batch in Machine(program, **options).trace(max_instructions):
        for record in batch.records[["pc", "word", "flags", "cycles", "address"]].tolist():
            pc, word, flags, _, target = record
            entered = None
            if pc in starts and frames[-1][1][-1:] != [pc]:
                entered = pc
                frames[-1][1].append(pc)
            if entered or previous != len(frames):
                active = tuple(function for _, functions in frames for function in functions)
                previous = len(frames)
            yield active, entered, record
            is_jump = word & 0x7F in (0x6F, 0x67)
            if flags & 2:
                frames.append(("trap", []))
            elif word == 0x30200073:
                while frames.pop()[0] != "trap":
                    pass
            elif is_jump and word >> 7 & 31 in (1, 5):
                depths[pc + 4] = len(frames)
                frames.append((pc + 4, []))
            elif word & 0x7F == 0x67 and target == frames[-1][0]:
                frames.pop()
            elif word == 0x8067 and target in depths:
                del frames[depths[target] :]


def inclusive_costs(program, starts, max_instructions=None, **options):
    """For each function: its outermost calls, and the counts and cycles by address inside them."""
    calls, executions = Counter(), Counter()
    for active, entered, (pc, _, flags, cycles, _) in walk(
        program, starts, max_instructions, **options
    ):
        if entered and active.count(entered) == 1:
            calls[entered] += 1
        executions[active, pc, 0 if flags & 2 else 1, cycles] += 1
    costs = {start: {} for start in starts}
    for (active, pc, retired, cycles), times in executions.items():
        for function in set(active):
            count, total = costs[function].get(pc, (0, 0))
            costs[function][pc] = count + times * retired, total + times * cycles
    return {start: (calls[start], costs[start]) for start in starts}
