# OnlineHD: a classifier that learns one hypervector for each class, a sample at a time.
#
#   encode    h = sin(B x + phase), D numbers for a sample x           onlinehd/encoder.inc
#   score     s[k] = cosine(C[k], h), or its binary counterpart        onlinehd/models.inc
#   predict   p = the first k with the highest score
#   learn     take a margin off the score of the true class l; then, if p is not l,
#                 C[l] += w(s[l]) h  and  C[p] -= w(s[p]) h,  w(s) = max(1, round(rate (1 - s)))
#
# Call hd_configure and hd_reset (onlinehd/state.inc, which also has the memory layout), then any of
#
#   hd_encode(set, order, count)          keep the samples' encodings for later passes
#   hd_bundle(set, order, count)          C[l] += h for every sample
#   hd_train(set, order, count, rate)     learn from each; returns how many changed the model
#   hd_predict(set, order, count)         write each sample's class into the set's labels
#   hd_refresh()                          take up counters that the caller has written
#
# `order` points at `count` words, the indices of the samples to visit. Samples may lie off chip:
# each is copied in once. Without kept encodings, a sample is encoded whenever it is visited.
#
# Registers follow the standard convention. Inside the hd_ functions, s0 points at the state.
# Run by itself, this file trains both models on the example in onlinehd/example.inc.

        .include "lib/common.inc"

# A set of samples is three pointers.
        .equ SET_ROWS, 0                # int16 features, ROW_BYTES a sample
        .equ SET_LABELS, 4              # a word a sample
        .equ SET_ENCODINGS, 8           # VECTOR_BYTES a sample, or 0 if none are kept

        .include "onlinehd/state.inc"
        .include "onlinehd/encoder.inc"
        .include "onlinehd/models.inc"

        .text

function hd_encode
        la    a4, keep_encoding
        j     visit_samples
end hd_encode

function hd_bundle
        enter 16, ra
        la    a4, bundle_sample
        jal   visit_samples
        leave 16, ra
        j     hd_refresh
end hd_bundle

function hd_train
        la    a4, learn_sample
        j     visit_samples
end hd_train

function hd_predict
        la    a4, predict_sample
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

# Call a4(set a0, index, a3) for each of the a2 indices at a1, and return the sum of the results.
function visit_samples
        enter 32, ra, s0, s1, s2, s3, s4, s5, s6
        la    s0, hd_state
        mv    s1, a0
        mv    s2, a1
        slli  s3, a2, 2
        add   s3, s3, a1                # the end of the order
        mv    s4, a3
        mv    s5, a4
        li    s6, 0
        beqz  a2, 2f
1:      lw    a1, 0(s2)
        mv    a0, s1
        mv    a2, s4
        jalr  s5
        add   s6, s6, a0
        addi  s2, s2, 4
        bne   s2, s3, 1b
2:      mv    a0, s6
        leave 32, ra, s0, s1, s2, s3, s4, s5, s6
        ret
end visit_samples

# rd = the address of the label of sample a1 of set a0.
        .macro label_address rd
        lw    \rd, SET_LABELS(a0)
        slli  t0, a1, 2
        add   \rd, \rd, t0
        .endm

# Bring the encoding of sample a1 of set a0 into QUERY.
function fetch_sample
        lw    t0, SET_ENCODINGS(a0)
        lw    a2, VECTOR_BYTES(s0)
        beqz  t0, encode_sample
        lw    a0, QUERY(s0)
        mul   a1, a1, a2
        add   a1, a1, t0
        j     vector_copy
end fetch_sample

function keep_encoding
        enter 16, ra, s1
        lw    t0, VECTOR_BYTES(s0)
        lw    s1, SET_ENCODINGS(a0)
        mul   t0, t0, a1
        add   s1, s1, t0
        jal   encode_sample
        mv    a0, s1
        lw    a1, QUERY(s0)
        lw    a2, VECTOR_BYTES(s0)
        leave 16, ra, s1
        j     vector_copy
end keep_encoding

function bundle_sample
        enter 16, ra, s1
        label_address s1
        jal   fetch_sample
        lw    a0, 0(s1)
        counters_of a0, a0
        lw    a1, QUERY(s0)
        lw    a2, DIM(s0)
        model_call BUNDLE
        leave 16, ra, s1
        ret
end bundle_sample

function predict_sample
        enter 16, ra, s1
        label_address s1
        jal   fetch_sample
        model_call SCORE
        jal   best_class
        sw    a0, 0(s1)
        leave 16, ra, s1
        ret
end predict_sample

# Learn from sample a1 of set a0 at the rate a2. Returns 1 if the model changed.
# s1 = the true class, s2 = the rate, s3 = the true class's score, s4 = the predicted class.
function learn_sample
        enter 32, ra, s1, s2, s3, s4
        label_address s1
        lw    s1, 0(s1)
        mv    s2, a2
        jal   fetch_sample
        model_call SCORE
        word_of t0, SCORES, s1
        lw    s3, 0(t0)
        lw    t1, MARGIN(s0)
        sub   t1, s3, t1
        sw    t1, 0(t0)
        jal   best_class
        mv    s4, a0
        li    a0, 0
        beq   s4, s1, 1f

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
1:      leave 32, ra, s1, s2, s3, s4
        ret
end learn_sample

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

        .ifdef SCALAR
        .include "lib/vectors_scalar.inc"
        .include "lib/matrices_scalar.inc"
        .else
        .include "lib/vectors_xhd.inc"
        .endif

        .include "onlinehd/example.inc"
