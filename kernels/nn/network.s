# A two-layer network with 8-bit weights, trained by back-propagation on mini-batches.
#
#   forward     h = f(W1 x + b1),  s = W2 h + b2             f is ReLU or the sigmoid
#   error       e2 = onehot(label) - softmax(s)              for cross-entropy, or
#               e2 = target - s                              for the squared loss
#   backward    e1 = (W2' e2) f'(h)
#   step        W2 += rate2 e2 h',  W1 += rate1 e1 x'        and the biases likewise
#
# Without the hidden layer it is the softmax classifier.
#
#   nn_prepare(network)                     take up master weights that the caller has written
#   nn_forward(network, x)                  leave s in the output layer's sums; returns as classify
#   nn_train(network, set, order, count)    returns how many of the samples had an error
#   nn_predict(network, set, order, count)  write each sample's class into the set's labels
#
# A step is far smaller than a weight's last bit, so steps gather in int16 masters, whose top bytes
# become the weights after each batch. A row moves by a whole multiple of the layer's input, which
# is one hv.update.b. That multiple is rounded at random, so it is right on average; mostly it is 0,
# and the row costs nothing. A sample without error is not propagated back at all.
#
# Memory: the tables below. Errors are int16; e2 is Q7. `order` points at `count` words, the indices
# of the samples to visit, which may lie off chip. x, h and the errors belong in a scratch memory,
# since every stream pairs one of them with weights or masters. With SCALAR, the weights lie as
# network/pairs.inc describes. Registers follow the standard convention.
#
# Define OMIT_TRAINING for nn_forward and nn_predict alone, which need only weights and biases.

        .include "lib/prelude.inc"
        .ifdef SCALAR
        .equ IN_PAIRS, 1
        .endif
        import fully_connected.s
        import activations.s

# A layer is that of fully_connected.s, and then:
        .equ LAYER_MASTERS, 28          # int16 rows, twice as far apart as the weights' rows
        .equ LAYER_ERRORS, 32           # an element for each row, and room for three more
        .equ LAYER_PENDING, 36          # a word a row: its bias's steps, plus 1 once it has moved
        .equ LAYER_RATE, 40             # the multiple is error * rate / 2^RATE_BITS
        .equ LAYER_BIAS_GAIN, 44        # a bias moves by this even number times the multiple

        .equ NET_HIDDEN_LAYER, 0        # or 0
        .equ NET_OUTPUT_LAYER, 4
        .equ NET_INPUT, 8               # room for x
        .equ NET_HIDDEN, 12             # room for h; without a hidden layer, the same as NET_INPUT
        .equ NET_SIGMOID, 16            # room for the sigmoid's table, or 0 for ReLU
        .equ NET_TARGETS, 20            # int16 in Q7, a row for each label; or 0 for cross-entropy
        .equ NET_POINT, 24              # the fraction bits of s, 7 to 16
        .equ NET_BATCH, 28
        .equ NET_DITHER, 32             # any word; it moves on with each sample

        .equ SET_ROWS, 0                # a padded int8 vector a sample
        .equ SET_LABELS, 4              # a word a sample

        .equ RATE_BITS, 20
# Irrational shares of 2^32, whose multiples spread evenly.
        .equ DITHER_PER_ROW, 0x9E3779B9
        .equ DITHER_PER_SAMPLE, 0x6C8E9CF5

        .ifdef IN_PAIRS
        .include "network/pairs.inc"
        .endif

function nn_forward
        enter 16, ra, s0
        mv    s0, a0
        lw    a0, NET_HIDDEN_LAYER(s0)
        beqz  a0, 2f
        lw    a2, NET_HIDDEN(s0)
        jal   fully_connected
        lw    a3, NET_SIGMOID(s0)
        beqz  a3, 1f
        lw    a2, NET_HIDDEN_LAYER(s0)
        lw    a0, NET_HIDDEN(s0)
        lw    a2, LAYER_ROWS(a2)
        mv    a1, a0
        jal   vector_map
1:      lw    a1, NET_HIDDEN(s0)
2:      lw    a0, NET_OUTPUT_LAYER(s0)
        leave 16, ra, s0
        j     classify
end nn_forward

# Begin a visit to samples: s0 = the network, s1 = the set, s2 = the next index, s3 = the order's
# end, s4 = features.
        .macro begin_visit
        mv    s0, a0
        mv    s1, a1
        mv    s2, a2
        slli  s3, a3, 2
        add   s3, s3, a2
        lw    s4, NET_HIDDEN_LAYER(s0)
        bnez  s4, .Lfirst\@
        lw    s4, NET_OUTPUT_LAYER(s0)
.Lfirst\@:
        lw    s4, LAYER_COLUMNS(s4)
        .endm

# Copy the next sample in and score it. s5 = the address of its label.
        .macro score_next
        lw    t0, 0(s2)
        lw    a1, SET_ROWS(s1)
        lw    s5, SET_LABELS(s1)
        addi  s2, s2, 4
        slli  t1, t0, 2
        add   s5, s5, t1
        round_up t1, s4, ALIGNMENT
        mul   t1, t1, t0
        add   a1, a1, t1
        lw    a0, NET_INPUT(s0)
        mv    a2, s4
        jal   vector_copy
        lw    a1, NET_INPUT(s0)
        mv    a0, s0
        jal   nn_forward
        .endm

function nn_predict
        enter 32, ra, s0, s1, s2, s3, s4, s5
        begin_visit
        j     2f
1:      score_next
        sw    a0, 0(s5)
2:      bne   s2, s3, 1b
        leave 32, ra, s0, s1, s2, s3, s4, s5
        ret
end nn_predict

        .ifndef OMIT_TRAINING
        import softmax.s

# Call `routine` with each layer of the network at s0.
        .macro for_both_layers routine
        lw    a0, NET_HIDDEN_LAYER(s0)
        beqz  a0, .Loutput\@
        jal   \routine
.Loutput\@:
        lw    a0, NET_OUTPUT_LAYER(s0)
        jal   \routine
        .endm

function nn_prepare
        enter 16, ra, s0
        mv    s0, a0
        lw    a0, NET_SIGMOID(s0)
        beqz  a0, 1f
        la    a1, sigmoid
        jal   tabulate
1:      for_both_layers refresh_all
        leave 16, ra, s0
        ret
end nn_prepare

# s6 = samples left in the batch, s7 = samples with an error, s8 = s7 when the batch began.
function nn_train
        enter 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8
        begin_visit
        li    s7, 0
        j     5f
1:      lw    s6, NET_BATCH(s0)
        mv    s8, s7
2:      score_next
        mv    a2, a1
        lw    a1, 0(s5)
        mv    a0, s0
        jal   output_errors
        beqz  a0, 3f
        addi  s7, s7, 1
        mv    a0, s0
        jal   backward
3:      lw    t0, NET_DITHER(s0)
        li    t1, DITHER_PER_SAMPLE
        add   t0, t0, t1
        sw    t0, NET_DITHER(s0)
        addi  s6, s6, -1
        beq   s2, s3, 4f
        bnez  s6, 2b
4:      beq   s7, s8, 5f
        for_both_layers refresh
5:      bne   s2, s3, 1b
        mv    a0, s7
        leave 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8
        ret
end nn_train

        .include "network/backward.inc"

        .ifndef NO_EXAMPLE
        .include "network/example.inc"
        .endif
        .endif
