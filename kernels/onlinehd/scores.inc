# Every class's score for a sample, where hd_predict only finds the best.
#
# A race stops early, so now and then its winner is not the class that all dimensions would choose.
# No score is therefore left above the winner's, and the first highest score is the prediction.

        .equ SCORING_ROUTINE, 0         # fills SCORES from all of QUERY; see models.inc
        .equ SCORING_OUTPUT, 4          # where the next sample's scores go, a word for each class

        .text

# hd_score(set, order, count, a3 = the address of those two words)
function hd_score
        li    a4, 0
        la    a5, score_sample
        j     visit_samples
end hd_score

# s1 = the two words, s2 = the winner.
function score_sample
        enter 16, ra, s1, s2
        mv    s1, a1
        li    a0, NO_CLASS
        model_call CONTEST
        mv    s2, a0
        jal   bring_query
        lw    t0, SCORING_ROUTINE(s1)
        jalr  t0

        word_of a2, SCORES, s2
        lw    a3, 0(a2)
        lw    a1, SCORES(s0)
        lw    a4, CLASSES(s0)
        lw    a0, SCORING_OUTPUT(s1)
1:      lw    t0, 0(a1)
        sltu  t1, a1, a2                # an earlier class would win a tie
        sub   t1, a3, t1
        at_most t0, t1
        sw    t0, 0(a0)
        addi  a0, a0, 4
        addi  a1, a1, 4
        addi  a4, a4, -1
        bnez  a4, 1b
        sw    a0, SCORING_OUTPUT(s1)
        leave 16, ra, s1, s2
        ret
end score_sample
