# OnlineHD: a classifier that learns one hypervector for each class, a sample at a time.
#
#   encode    h = sin(B x + phase), D numbers for a sample x           onlinehd/encoder.inc
#   score     s[k] = cosine(C[k], h), or its binary counterpart        onlinehd/models.inc
#   predict   p = the first k with the highest score
#   learn     take a margin off the score of the true class l; then, if p is not l,
#                 C[l] += w(s[l]) h  and  C[p] -= w(s[p]) h,  w(s) = max(1, round(rate (1 - s)))
#
# Naive training is hd_bundle, and naive retraining is hd_train at rate 0, where every w is 1.
#
# Call hd_configure and hd_reset (onlinehd/state.inc, which also has the memory layout), then any of
#
#   hd_encode(set, order, count)          keep the samples' encodings for later passes
#   hd_bundle(set, order, count)          C[l] += h for every sample
#   hd_train(set, order, count, rate)     learn from each; returns how many changed the model
#   hd_predict(set, order, count)         write each sample's class into the set's labels
#   hd_copy_counters(to, from)            save the best model so far, or bring it back
#   hd_refresh()                          take up counters that the caller has written
#
# `order` points at `count` words, the indices of the samples to visit. Samples may lie off chip:
# each is copied in once. Without kept encodings, a sample is encoded whenever it is visited.
#
# Registers follow the standard convention. Inside the hd_ functions, s0 points at the state.
# Defining OMIT_NARROW, OMIT_WIDE or OMIT_GAUSSIAN leaves out the 2- and 4-bit models, the 16- and
# 32-bit ones, or that encoder: less code needs less instruction memory, and so less energy.
# Run by itself, this file trains two models on the example in onlinehd/example.inc.

        .include "lib/common.inc"

# A set of samples is three pointers.
        .equ SET_ROWS, 0                # int16 features, ROW_BYTES a sample
        .equ SET_LABELS, 4              # a word a sample
        .equ SET_ENCODINGS, 8           # KEPT_BYTES a sample, or 0 if none are kept

        .include "onlinehd/state.inc"
        .include "onlinehd/encoder.inc"
        .include "onlinehd/models.inc"

        .text

function hd_encode
        lw    a3, SET_ENCODINGS(a0)
        la    a4, keep_encoding
        li    a5, 0
        j     visit_samples
end hd_encode

function hd_bundle
        enter 16, ra
        la    a4, bundle_sample
        lw    a5, SET_ENCODINGS(a0)
        jal   visit_samples
        leave 16, ra
        j     hd_refresh
end hd_bundle

function hd_train
        la    a4, learn_sample
        lw    a5, SET_ENCODINGS(a0)
        j     visit_samples
end hd_train

function hd_predict
        la    a4, predict_sample
        lw    a5, SET_ENCODINGS(a0)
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

# rd = one of two routines, as the query is bits or bytes. Uses t0 and t1.
        .macro by_query rd, for_bits, for_bytes
        lw    t0, QUERY(s0)
        lw    t1, ENCODING(s0)
        la    \rd, \for_bytes
        beq   t0, t1, .Lchosen\@
        la    \rd, \for_bits
.Lchosen\@:
        .endm

# For each of the a2 indices at a1: bring that sample of the set a0 into QUERY, and call
# a4(the address of its label, a3, its index). Return the sum of the results.
# a5 = the encodings to fetch, or 0 to encode every sample.
# s1 = the set, s2 = the next index, s3 = their end, s6 = the sum, s7 = the index, s9 = how to fetch.
function visit_samples
        enter 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9
        la    s0, hd_state
        mv    s1, a0
        mv    s2, a1
        slli  s3, a2, 2
        add   s3, s3, a1
        mv    s4, a3
        mv    s5, a4
        mv    s8, a5
        li    s6, 0
        beqz  a2, 3f
        by_query s9, vector_copy, vector_fetch
1:      lw    s7, 0(s2)
        addi  s2, s2, 4
        beqz  s8, 4f
        lw    a1, KEPT_BYTES(s0)
        lw    a0, QUERY(s0)
        lw    a2, QUERY_BYTES(s0)
        mul   a1, a1, s7
        add   a1, a1, s8
        jalr  s9
2:      lw    t0, SET_LABELS(s1)
        slli  a0, s7, 2
        add   a0, a0, t0
        mv    a1, s4
        mv    a2, s7
        jalr  s5
        add   s6, s6, a0
        bne   s2, s3, 1b
3:      mv    a0, s6
        leave 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9
        ret
4:      lw    a1, ROW_BYTES(s0)
        lw    t0, SET_ROWS(s1)
        mul   a1, a1, s7
        add   a1, a1, t0
        jal   encode_row
        j     2b
end visit_samples

# a1 = the set's encodings.
function keep_encoding
        lw    a0, KEPT_BYTES(s0)
        mul   a0, a0, a2
        add   a0, a0, a1
        lw    a1, QUERY(s0)
        lw    a2, QUERY_BYTES(s0)
        by_query t2, vector_copy, vector_keep
        jr    t2
end keep_encoding

function bundle_sample
        enter 16, ra
        lw    a0, 0(a0)
        counters_of a0, a0
        lw    a1, QUERY(s0)
        lw    a2, DIM(s0)
        model_call BUNDLE
        leave 16, ra
        ret
end bundle_sample

function predict_sample
        enter 16, ra, s1
        mv    s1, a0
        model_call SCORE
        jal   best_class
        sw    a0, 0(s1)
        leave 16, ra, s1
        ret
end predict_sample

# Learn from the query, whose label is at a0, at the rate a1. Returns 1 if the model changed.
# s1 = the true class, s2 = the rate, s3 = the true class's score, s4 = its rival.
function learn_sample
        enter 32, ra, s1, s2
        lw    s1, 0(a0)
        mv    s2, a1
        mv    a0, s1
        model_call CONTEST
        bne   a0, s1, 1f
        li    a0, 0
        leave 32, ra, s1, s2
        ret

1:      sw    s3, 12(sp)
        sw    s4, 16(sp)
        mv    s3, a2
        mv    s4, a0
        mv    a0, a1
        mv    a1, s2
        jal   weight_of
        neg   a1, a0
        mv    a0, s4
        jal   update_class
        mv    a0, s3
        mv    a1, s2
        jal   weight_of
        mv    a1, a0
        mv    a0, s1
        jal   update_class
        li    a0, 1
        leave 32, ra, s1, s2, s3, s4
        ret
end learn_sample

# As best_class for the query, with the margin taken off the true class a0. a2 = its whole score.
function contest_by_scores
        enter 16, ra, s1
        mv    s1, a0
        model_call SCORE
        word_of t0, SCORES, s1
        lw    a2, 0(t0)
        lw    t1, MARGIN(s0)
        leave 16, ra, s1
        sub   t1, a2, t1
        sw    t1, 0(t0)
        j     best_class                # which leaves a2 alone
end contest_by_scores

# Return in a0 the first class with the highest score, and in a1 that score.
function best_class
        lw    t0, CLASSES(s0)
        lw    t1, SCORES(s0)
        slli  t0, t0, 2
        add   t2, t0, t1                # the end of the scores
        mv    t0, t1
        lw    t3, 0(t0)
        addi  t0, t0, 4
1:      mv    a0, t0
        mv    a1, t3
2:      beq   t0, t2, 3f
        lw    t3, 0(t0)
        addi  t0, t0, 4
        ble   t3, a1, 2b
        j     1b
3:      sub   a0, a0, t1
        srli  a0, a0, 2
        addi  a0, a0, -1
        ret
end best_class

# Return max(1, round(rate (1 - cosine))) for the score a0 and the rate a1.
function weight_of
        lw    t0, PERFECT_SCORE(s0)
        lw    t1, SCORE_UNIT(s0)
        sub   a0, t0, a0
        mul   a0, a0, a1
        srli  t0, t1, 1
        add   a0, a0, t0
        div   a0, a0, t1
        bgtz  a0, 1f
        li    a0, 1
1:      ret
end weight_of

# Add a1 times the query to the counters of class a0, and refresh the class's vector.
function update_class
        enter 16, ra, s1
        mv    s1, a0
        mv    a3, a1
        counters_of a0, s1
        lw    a1, QUERY(s0)
        lw    a2, DIM(s0)
        model_call UPDATE
        mv    a0, s1
        model_call REFRESH
        leave 16, ra, s1
        ret
end update_class

        .include "lib/vectors.inc"
        .ifndef NO_EXAMPLE
        .include "onlinehd/example.inc"
        .endif
