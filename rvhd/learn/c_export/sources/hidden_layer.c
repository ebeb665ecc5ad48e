/* The hidden layer: activation[clamp(sum >> HIDDEN_SHIFT, -128, 127) + 128] for each neuron. */
#define NEURONS $neurons
#define HIDDEN_SHIFT $hidden_shift

static const FLASH int8_t hidden_weights[NEURONS][PADDED(COLUMNS, int8_t)] ALIGNED =
$hidden_weights;
static const FLASH int32_t hidden_biases[NEURONS] = $hidden_biases;
static const FLASH int8_t activation[256] = $activation;

static int8_t hidden[NEURONS] ALIGNED;

static const int8_t *run_hidden_layer(void)
{
    const int32_t limit = INT32_C(128) << HIDDEN_SHIFT;
    size_t i;

    for (i = 0; i < NEURONS; i++) {
        int32_t sum = as_signed(neuron(hidden_weights[i], scaled, COLUMNS, hidden_biases[i]));

        sum = sum < -limit ? -limit : sum >= limit ? limit - 1 : sum;
        hidden[i] = activation[(sum + limit) >> HIDDEN_SHIFT];
    }
    return hidden;
}
