# Softmax and cross-entropy, in the form that cannot overflow. With m the highest score:
#
#   p[k] = exp(s[k] - m) / Z,   Z = sum over k of exp(s[k] - m)
#   loss = -ln p[label] = (m - s[label]) + ln Z
#
#   softmax(p, s, count, point)       p may be s; the scores have `point` fraction bits, up to 16
#   cross_entropy(s, count, label)    for Q16 scores; returns the loss, unsigned and saturating
#
# Memory: a word for each score and probability, 1 to 65535 of them. Results are Q16.
# Registers follow the standard convention. The hypervector unit has nothing to add: its elements
# are too narrow, and its table has only 16 entries.

        .include "lib/prelude.inc"
        .include "lib/exponential.inc"

# a4 = the highest of the words from a1 up to a2.
        .macro find_highest
        lw    a4, 0(a1)
        mv    t1, a1
.Lnext\@:
        lw    t0, 0(t1)
        addi  t1, t1, 4
        ble   t0, a4, .Llower\@
        mv    a4, t0
.Llower\@:
        bne   t1, a2, .Lnext\@
        .endm

# a5 = Z for the scores from a1 up to a2, with a3 = the point and a4 = the highest. If `keeps`, each
# power goes to a0, which moves on.
        .macro sum_powers keeps
        exp_constants a3
        li    a5, 0
.Lnext\@:
        lw    a3, 0(a1)
        addi  a1, a1, 4
        sub   a3, a4, a3                # unsigned, so any two words fit
        bltu  a3, t2, .Lin_range\@
        .if \keeps
        sw    zero, 0(a0)
        addi  a0, a0, 4
        .endif
        bne   a1, a2, .Lnext\@
        j     .Ldone\@
.Lin_range\@:
        exp_in_range a3
        add   a5, a5, a3
        .if \keeps
        sw    a3, 0(a0)
        addi  a0, a0, 4
        .endif
        bne   a1, a2, .Lnext\@
.Ldone\@:
        .endm

# Turn Z in a5 into a factor, and set t1, so that (power * a5) >> t1 is a probability in Q17.
# One division serves every class. Z is first halved to below 2, to keep 16 bits in 1 / Z.
        .macro invert_sum
        li    t1, 15
        li    t0, 2 * ONE
        j     .Ltest\@
.Lhalve\@:
        srli  a5, a5, 1
        addi  t1, t1, 1
.Ltest\@:
        bgeu  a5, t0, .Lhalve\@
        li    t0, -1
        divu  a5, t0, a5
        .endm

function softmax
        slli  a2, a2, 2
        add   a2, a2, a1
        find_highest
        enter 16, a0
        sum_powers 1
        leave 16, a1
        invert_sum
1:      lw    t0, 0(a1)
        addi  a1, a1, 4
        mul   t0, t0, a5
        srl   t0, t0, t1
        addi  t0, t0, 1
        srli  t0, t0, 1
        sw    t0, -4(a1)
        bne   a1, a0, 1b
        ret
end softmax

# s0 = m - s[label].
function cross_entropy
        enter 16, ra, s0
        slli  a2, a2, 2
        add   a2, a2, a0
        lw    s0, 0(a2)
        slli  a2, a1, 2
        add   a2, a2, a0
        mv    a1, a0
        find_highest
        sub   s0, a4, s0
        li    a3, 16
        sum_powers 0
        mv    a0, a5
        jal   logarithm
        add_saturating a0, s0
        leave 16, ra, s0
        ret
end cross_entropy

# The example: scores of 3.2, 5.1 and -1.7, and then scores whose own exponentials no float holds.
        .if IMPORTED == 0
        .include "lib/printing.inc"

        .data
scores: .word 32 * ONE / 10, 51 * ONE / 10, -17 * ONE / 10
large_scores:
        .word 123 * ONE, 456 * ONE, 789 * ONE
probabilities:
        .space 4 * 3

        .macro show_softmax scores
        show  "scores", \scores, 3, 4, 16, 1
        la    a0, probabilities
        la    a1, \scores
        li    a2, 3
        li    a3, 16
        jal   softmax
        show  "  softmax", probabilities, 3, 4, 16, 2
        .endm

        .text
function _start
        show_softmax scores
        la    a0, scores
        li    a1, 3
        li    a2, 0
        jal   cross_entropy
        show_result "  loss of the first class", 16, 2
        show_softmax large_scores
        finish
end _start
        .endif
