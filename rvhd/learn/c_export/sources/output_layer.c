#define LAST_INPUTS $last_inputs

static const FLASH int8_t output_weights[CLASSES][PADDED(LAST_INPUTS, int8_t)] ALIGNED =
$output_weights;
static const FLASH int32_t output_biases[CLASSES] = $output_biases;

/* The first class with the highest sum. */
static int classify(void)
{
#ifdef NEURONS
    const int8_t *inputs = run_hidden_layer();
#else
    const int8_t *inputs = scaled;
#endif
    int32_t best = INT32_MIN;
    size_t winner = 0;
    size_t i;

    for (i = 0; i < CLASSES; i++) {
        int32_t sum = as_signed(neuron(output_weights[i], inputs, LAST_INPUTS, output_biases[i]));

        if (sum > best) {
            best = sum;
            winner = i;
        }
    }
    return (int)winner;
}
