# The default model: the vectors of model_4, scored as a race. Most classes are far behind after a
# few dimensions, so the sample is encoded and scored a part at a time. After each part, every class
# that trails the leader by more than a gap drops out, and the race ends when one class is left.
#
#   total[k] += dot(vector[k], h) * reciprocal[k] >> 27     over a part; in all, 32 |h| cosine
#   gap       = 512 sqrt(t (1 - t) K / (K - 1))             after the share t of the dimensions
#
# A part is a random sample of the dimensions. So the lead that it shows differs by chance from its
# share of the final lead, and the gap is over two standard deviations of that difference. K
# class vectors point away from each other, which makes it larger, the more so the fewer they are.
#
# In training the true class never drops out, and runs with the margin taken off its total. So a
# sample that has to be learned from is always scored on every dimension.

        .equ RACE_PART, 1024
# Totals are this many bits coarser than the other models' scores, so that one multiplication does.
        .equ COARSER, 3
        .equ GAP_BITS, 9

# CHECKPOINTS has two halves for the end of each part.
        .equ CHECKPOINT_SHARE, 0
        .equ CHECKPOINT_GAP, 2
# SUMS lists the runners, two words each: the true class, if there is one, then its rivals in order.
        .equ RUNNER_CLASS, 0
        .equ RUNNER_TOTAL, 4
        .equ RUNNER_BYTES, 8

        model race, 4, 1, 4, RACE_PART, scale_of_race, vector_update_nibbles, refresh_4, race

function scale_of_race
        enter 16, ra
        jal   scale_of_sines
        srli  a0, a0, COARSER
        mv    a1, a0
        leave 16, ra
        ret
end scale_of_race

# s1 = the checkpoint, s2 = the dimensions up to it, s3 = D.
function set_checkpoints
        enter 16, ra, s1, s2, s3
        lw    s1, CHECKPOINTS(s0)
        li    s2, 0
        lw    s3, DIM(s0)
1:      lw    t0, PART(s0)
        add   s2, s2, t0
        at_most s2, s3
        slli  t0, s2, SHARE_BITS
        divu  t0, t0, s3
        sh    t0, CHECKPOINT_SHARE(s1)
        li    t1, WHOLE
        sub   t1, t1, t0
        mul   a0, t0, t1
        lw    t0, CLASSES(s0)
        addi  t0, t0, -1
        beqz  t0, 2f
        divu  t0, a0, t0
        add   a0, a0, t0
2:      jal   square_root
        srli  a0, a0, SHARE_BITS - GAP_BITS
        sh    a0, CHECKPOINT_GAP(s1)
        addi  s1, s1, 4
        bne   s2, s3, 1b
        leave 16, ra, s1, s2, s3
        ret
end set_checkpoints

# Turn a dot product into a part of a total.
        .macro per_length dot, reciprocal
        slli  \dot, \dot, 8 - COARSER
        mulhsu \dot, \dot, \reciprocal
        .endm

        .macro add_runner class, total
        sw    \class, RUNNER_CLASS(s5)
        sw    \total, RUNNER_TOTAL(s5)
        addi  s5, s5, RUNNER_BYTES
        .endm

# After a part: set a2 and a3 to the results, and a4 to the least total that stays in the race, or
# finish. a5 = the runners.
        .macro judge_part
        lhu   a3, CHECKPOINT_SHARE(s3)
        lw    a2, RUNNER_TOTAL(a5)
        mv    a4, s7
        bltz  s1, .Lleader\@
        less_margin t1, a2, a3
        at_least a4, t1
.Lleader\@:
        lhu   t1, CHECKPOINT_GAP(s3)
        lw    t0, DIM(s0)
        sub   a4, a4, t1
        beq   s2, t0, .Lfinish
        blt   s7, a4, .Lfinish          # no rival is left
        .endm

# The first part has a total for every class, so its loops take four at a time and seldom branch.
# They run on into the padding. a0 = the four in SCORES, a6 = its end, a7 = the true class's place.
# This sets t1 to the place at `offset`, or goes to `otherwise` if no rival's total is there.
        .macro find_rival offset, otherwise
        addi  t1, a0, \offset
        beq   t1, a7, \otherwise
        bgeu  t1, a6, \otherwise
        .endm

# The CONTEST. s1 = the true class, s2 = the dimensions done, s3 = their checkpoint,
# s4 = the first rival among the runners, s5 = their end, s6 = the best rival, s7 = its total.
function race
        enter 48, ra, s1, s2, s3, s4, s5, s6, s7, s8
        mv    s1, a0
        lw    s3, CHECKPOINTS(s0)
        lw    s2, PART(s0)
        li    a0, 0
        mv    a1, s2
        jal   bring_part
        score_arguments s2
        jal   matrix_dot_nibbles

# Turn the dot products into totals, and find the best rival. s8 = SCORES.
        lw    s8, SCORES(s0)
        lw    a6, CLASSES(s0)
        lw    a1, RECIPROCALS(s0)
        slli  a6, a6, 2
        add   a6, a6, s8
        slli  a7, s1, 2
        add   a7, a7, s8
        mv    a0, s8
        li    s7, NO_SCORE
1:      .irp offset, 0, 4, 8, 12
        lw    t0, \offset(a0)
        lw    t1, \offset(a1)
        per_length t0, t1
        sw    t0, \offset(a0)
        bgt   t0, s7, .Lbetter_\offset
.Lcompared_\offset:
        .endr
        addi  a0, a0, 16
        addi  a1, a1, 16
        bltu  a0, a6, 1b
        sub   s6, s6, s8
        srli  s6, s6, 2

        lw    a5, SUMS(s0)
        mv    s4, a5
        bltz  s1, 2f
        lw    t0, 0(a7)
        sw    s1, RUNNER_CLASS(a5)
        sw    t0, RUNNER_TOTAL(a5)
        addi  s4, a5, RUNNER_BYTES
2:      judge_part

# List the rivals that stay in.
        mv    s5, s4
        mv    a0, s8
3:      lw    t3, 0(a0)
        lw    t4, 4(a0)
        lw    t5, 8(a0)
        lw    t6, 12(a0)
        .macro check_total offset, total
        bge   \total, a4, .Lstays_\offset
.Lchecked_\offset:
        .endm
        check_total 0, t3
        check_total 4, t4
        check_total 8, t5
        check_total 12, t6
        addi  a0, a0, 16
        bltu  a0, a6, 3b

# The next part, if two classes are left. s8 = its first dimension.
.Lnext_part:
        addi  t0, a5, RUNNER_BYTES
        beq   s5, t0, .Lfinish
        mv    s8, s2
        end_of_part s2, s8
        mv    a0, s8
        mv    a1, s2
        jal   bring_part
        addi  s3, s3, 4
        sub   t0, s2, s8
        score_arguments t0
        lw    a6, SUMS(s0)
        srli  t0, s8, 1
        add   a1, a1, t0
        add   a3, a3, t0
        sub   a4, s5, a6
        srli  a4, a4, 3
        jal   matrix_dot_listed_nibbles

        lw    a0, SCORES(s0)
        lw    a1, RECIPROCALS(s0)
        lw    a5, SUMS(s0)
        mv    a2, a5
        li    s7, NO_SCORE
1:      lw    t2, RUNNER_CLASS(a2)
        lw    t0, 0(a0)
        slli  t1, t2, 2
        add   t1, t1, a1
        lw    t1, 0(t1)
        lw    t3, RUNNER_TOTAL(a2)
        per_length t0, t1
        add   t0, t0, t3
        sw    t0, RUNNER_TOTAL(a2)
        addi  a0, a0, 4
        addi  a2, a2, RUNNER_BYTES
        beq   t2, s1, 2f
        ble   t0, s7, 2f
        mv    s6, t2
        mv    s7, t0
2:      bne   a2, s5, 1b
        judge_part

# Drop the rivals that are too far behind.
        mv    t2, s5
        mv    s5, s4
        mv    t3, s4
3:      lw    t0, RUNNER_TOTAL(t3)
        lw    t1, RUNNER_CLASS(t3)
        addi  t3, t3, RUNNER_BYTES
        blt   t0, a4, 4f
        add_runner t1, t0
4:      bne   t3, t2, 3b
        j     .Lnext_part

.Lfinish:
        mv    a0, s6
        mv    a1, s7
        leave 48, ra, s1, s2, s3, s4, s5, s6, s7, s8
        ret

# Where the first part's loops branch to.
        .macro first_part_branches offset, total
.Lbetter_\offset:
        find_rival \offset, .Lcompared_\offset
        mv    s6, t1
        mv    s7, t0
        j     .Lcompared_\offset
.Lstays_\offset:
        find_rival \offset, .Lchecked_\offset
        sub   t1, t1, s8
        srli  t1, t1, 2
        add_runner t1, \total
        j     .Lchecked_\offset
        .endm
        first_part_branches 0, t3
        first_part_branches 4, t4
        first_part_branches 8, t5
        first_part_branches 12, t6
end race
