# OnlineHD: a classifier that learns one hypervector for each class, a sample at a time.
#
#   encode    h = sin(B x + phase), D numbers for a sample x           onlinehd/encoder.inc
#   score     s[k] = cosine(C[k], h), or its binary counterpart        onlinehd/models.inc
#   predict   p = the first k with the highest score
#   learn     take a margin off the score of the true class l; then, if p is not l,
#                 C[l] += w(s[l]) h  and  C[p] -= w(s[p]) h,  w(s) = max(1, round(rate (1 - s)))
#   rest      a sample that needed no learning is left out for a time that grows with its lead
#
# Naive training is hd_bundle, and naive retraining is hd_train at rate 0, where every w is 1.
#
# Call hd_configure and hd_reset (onlinehd/state.inc, which also has the memory layout), then any of
#
#   hd_bundle(set, order, count)          C[l] += h for every sample
#   hd_train(set, order, count, rate)     learn from each; returns how many changed the model
#   hd_next_pass(set, its size)           before each pass over the set, if its samples may rest
#   hd_predict(set, order, count)         write each sample's class into the set's labels
#   hd_copy_counters(to, from)            save the best model so far, or bring it back
#   hd_refresh()                          take up counters that the caller has written
#
# `order` points at `count` words, the indices of the samples to visit. Samples may lie off chip.
#
# Registers follow the standard convention. Inside the hd_ functions, s0 points at the state.
# Defining OMIT_NARROW, OMIT_NIBBLES, OMIT_WIDE or OMIT_GAUSSIAN leaves out the 2-bit model, the
# 4-bit ones, the 16- and 32-bit ones, or that encoder: less code needs less instruction memory, and
# so less energy. Run by itself, this file trains two models on the example in onlinehd/example.inc.
#
# Defining SEQUENCE_DIM brings the encoders of windows and texts (onlinehd/sequences.inc) in place of
# those of rows, and WITH_SCORES adds hd_score (onlinehd/scores.inc).

        .include "lib/common.inc"

# A set of samples is four pointers, and two words that start as zeros.
        .equ SET_ROWS, 0                # int16 features, ROW_BYTES a sample
        .equ SET_LABELS, 4              # a word a sample
        .equ SET_ENCODINGS, 8           # KEPT_BYTES a sample; or 0, to encode at every visit
        .equ SET_NOTES, 12              # two words a sample, zero at first, for keeping and resting
        .equ SET_CLOCK, 16              # in ticks; nothing rests while it is 0
        .equ SET_UPDATES, 20            # since the clock last moved

        .equ NOTE_KEPT_DIM, 0           # how many of its dimensions are in SET_ENCODINGS
        .equ NOTE_RESTS_UNTIL, 4        # the last tick of its rest

# A sample that leads beyond the margin rests for this many ticks for each cosine of that lead.
        .equ TICKS_PER_COSINE, 256
# Leads wear away as the model changes, and the faster the fewer classes share the changes. So with
# u updates among n samples of k classes, a pass takes this many ticks, and at least one:
#
#   (u (UPDATE_TICKS + SHARED_TICKS / k) + BASE_TICKS) / n
        .equ UPDATE_TICKS, 40
        .equ SHARED_TICKS, 320
# Few samples cost little, and each matters more, so they hardly rest.
        .equ BASE_TICKS, 6400

        .include "onlinehd/state.inc"
        .include "onlinehd/encoder.inc"
        .include "onlinehd/models.inc"

        .text

function hd_bundle
        enter 16, ra
        li    a4, 0
        la    a5, bundle_sample
        jal   visit_samples
        leave 16, ra
        j     hd_refresh
end hd_bundle

function hd_train
        enter 16, ra, s1
        mv    s1, a0
        lw    a4, SET_CLOCK(s1)
        la    a5, learn_sample
        jal   visit_samples
        lw    t0, SET_UPDATES(s1)
        add   t0, t0, a0
        sw    t0, SET_UPDATES(s1)
        leave 16, ra, s1
        ret
end hd_train

function hd_next_pass
        lw    t0, hd_state + CLASSES
        li    t1, SHARED_TICKS
        divu  t1, t1, t0
        lw    t0, SET_UPDATES(a0)
        addi  t1, t1, UPDATE_TICKS
        mul   t0, t0, t1
        li    t1, BASE_TICKS
        add   t0, t0, t1
        divu  t0, t0, a1
        li    t1, 1
        at_least t0, t1
        lw    t1, SET_CLOCK(a0)
        sw    zero, SET_UPDATES(a0)
        add   t1, t1, t0
        sw    t1, SET_CLOCK(a0)
        ret
end hd_next_pass

function hd_predict
        li    a4, 0
        la    a5, predict_sample
        j     visit_samples
end hd_predict

function hd_refresh
        enter 16, ra, s0, s1
        la    s0, hd_state
        lw    s1, CLASSES(s0)
1:      addi  s1, s1, -1
        mv    a0, s1
        model_call REFRESH
        bnez  s1, 1b
        leave 16, ra, s0, s1
        ret
end hd_refresh

# s1 = to, s2 = from, s3 = classes left.
function hd_copy_counters
        enter 32, ra, s0, s1, s2, s3
        la    s0, hd_state
        mv    s1, a0
        mv    s2, a1
        lw    s3, CLASSES(s0)
1:      lw    a2, COUNTER_BYTES(s0)
        mv    a0, s1
        mv    a1, s2
        add   s1, s1, a2
        add   s2, s2, a2
        jal   vector_copy
        addi  s3, s3, -1
        bnez  s3, 1b
        leave 32, ra, s0, s1, s2, s3
        ret
end hd_copy_counters

# For each of the a2 indices at a1: make that sample of the set a0 the current one, and call
# a5(the address of its label, a3, a4). Return the sum of the results.
# a4 = the clock, to leave out the samples that rest; or 0.
# s1 = the set, s2 = the next index, s3 = their end, s4 to s6 = a3 to a5, s7 = the sum, s8 = notes.
function visit_samples
        enter 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8
        la    s0, hd_state
        mv    s1, a0
        mv    s2, a1
        slli  s3, a2, 2
        add   s3, s3, a1
        mv    s4, a3
        mv    s5, a4
        mv    s6, a5
        li    s7, 0
        lw    s8, SET_NOTES(s1)
1:      beq   s2, s3, 4f
        lw    a0, 0(s2)
        addi  s2, s2, 4
        slli  t0, a0, 3
        add   t0, t0, s8
        beqz  s5, 2f
        lw    t1, NOTE_RESTS_UNTIL(t0)
        bgeu  t1, s5, 1b
2:      sw    t0, NOTES(s0)
        lw    t0, ROW_BYTES(s0)
        lw    t1, SET_ROWS(s1)
        mul   t0, t0, a0
        add   t0, t0, t1
        lw    t1, SET_ENCODINGS(s1)
        sw    t0, ROW(s0)
        lw    t0, KEPT_BYTES(s0)
        beqz  t1, 3f
        mul   t0, t0, a0
        add   t1, t1, t0
3:      lw    t0, SET_LABELS(s1)
        sw    t1, KEPT(s0)
        slli  a0, a0, 2
        add   a0, a0, t0
        mv    a1, s4
        mv    a2, s5
        jalr  s6
        add   s7, s7, a0
        j     1b
4:      mv    a0, s7
        leave 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8
        ret
end visit_samples

function bundle_sample
        enter 16, ra, s1
        lw    s1, 0(a0)
        jal   bring_query
        mv    a0, s1
        li    a1, 1
        jal   add_query
        leave 16, ra, s1
        ret
end bundle_sample

function predict_sample
        enter 16, ra, s1
        mv    s1, a0
        li    a0, NO_CLASS
        model_call CONTEST
        sw    a0, 0(s1)
        leave 16, ra, s1
        ret
end predict_sample

# Learn from the sample whose label is at a0, at the rate a1 and the clock a2. Returns 1 if the
# model changed. s1 = the true class, s2 = the rate, s3 = the clock, then the true class's score.
function learn_sample
        enter 16, ra, s1, s2, s3
        lw    s1, 0(a0)
        mv    s2, a1
        mv    s3, a2
        mv    a0, s1
        model_call CONTEST
        less_margin t1, a2, a3
        sub   t1, t1, a1                # the lead
        slt   t0, a0, s1                # an earlier class wins a tie
        blt   t1, t0, 2f

        beqz  s3, 1f
        lw    t0, SCORE_UNIT(s0)
        li    t2, TICKS_PER_COSINE
        mul   t0, t0, a3
        srli  t0, t0, SHARE_BITS        # the lead of one cosine
        at_most t1, t0
        mul   t1, t1, t2
        divu  t1, t1, t0
        lw    t0, NOTES(s0)
        add   t1, t1, s3
        sw    t1, NOTE_RESTS_UNTIL(t0)
1:      li    a0, 0
        leave 16, ra, s1, s2, s3
        ret

2:      mv    s3, a2
        mv    a2, s2
        li    a3, -1
        jal   update_class
        mv    a0, s1
        mv    a1, s3
        mv    a2, s2
        li    a3, 1
        jal   update_class
        li    a0, 1
        leave 16, ra, s1, s2, s3
        ret
end learn_sample

# Add the query to class a0, with the weight for the score a1 and the rate a2, and the sign a3.
function update_class
        enter 16, ra, s1
        mv    s1, a0
        lw    t0, PERFECT_SCORE(s0)
        lw    t1, SCORE_UNIT(s0)
        sub   a1, t0, a1
        mul   a1, a1, a2
        srli  t0, t1, 1
        add   a1, a1, t0
        div   a1, a1, t1
        bgtz  a1, 1f
        li    a1, 1
1:      mul   a1, a1, a3
        jal   add_query
        mv    a0, s1
        model_call REFRESH
        leave 16, ra, s1
        ret
end update_class

# Add a1 times the query to the counters of class a0.
function add_query
        mv    a3, a1
        counters_of a0, a0
        lw    t1, MODEL(s0)
        lw    a1, QUERY(s0)
        lw    t1, UPDATE(t1)
        lw    a2, DIM(s0)
        jr    t1
end add_query

        .include "lib/vectors.inc"
        .ifndef OMIT_NIBBLES
        .include "lib/nibbles.inc"
        .endif
        .ifdef SEQUENCE_DIM
        .include "onlinehd/sequences.inc"
        .endif
        .ifdef WITH_SCORES
        .include "onlinehd/scores.inc"
        .endif
        .ifndef NO_EXAMPLE
        .include "onlinehd/example.inc"
        .endif
