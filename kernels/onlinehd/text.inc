# The encoder of texts: the sums of the n-grams of their bytes, which ../ngrams.s adds up.

        .equ NGRAM_DIM, SEQUENCE_DIM
        .include "../ngrams.s"

        .equ sequence_sums, counters
        sequence_encoder ngram, ngram_reset, load_text

# a1 = the row.
function load_text
        lw    a2, ROW_LENGTH(a1)
        lw    a1, ROW_ADDRESS(a1)
        la    a0, spare_0               # the profile's bits, which no model reads
        j     ngram_profile
end load_text
