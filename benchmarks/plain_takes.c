/* What a hand-written project does between its samples and its model's input, in plain loops.
 * N is the window's size, LENGTH the take's, and CHANNELS the values in a sample. */
#include <math.h>
#include <stdint.h>

int16_t samples[LENGTH][CHANNELS];
float input[N][CHANNELS];
float gains[CHANNELS] = {2.4e-4f, 2e-4f, 1.7e-4f}, offsets[CHANNELS] = {-0.2f, -0.3f, -1.4f};
int length = LENGTH;

static float scaled(float counts, int channel)
{
    return counts * gains[channel] + offsets[channel];
}

void resample(void)
{
    for (int row = 0; row < N; row++) {
        const float position = (float)(row * (length - 1)) / (N - 1);
        const int before = (int)position, after = before + 1 < length ? before + 1 : before;
        const float share = position - (float)before;
        for (int channel = 0; channel < CHANNELS; channel++) {
            const float low = samples[before][channel], high = samples[after][channel];
            input[row][channel] = scaled(low + (high - low) * share, channel);
        }
    }
}

void pad_edge(void)
{
    for (int row = 0; row < N; row++) {
        for (int channel = 0; channel < CHANNELS; channel++) {
            input[row][channel] = scaled(samples[row < length ? row : length - 1][channel], channel);
        }
    }
}

void normalize(void)
{
    for (int channel = 0; channel < CHANNELS; channel++) {
        float total = 0, squares = 0;
        for (int row = 0; row < N; row++) {
            total += samples[row][channel];
        }
        const float mean = total / N;
        for (int row = 0; row < N; row++) {
            squares += (samples[row][channel] - mean) * (samples[row][channel] - mean);
        }
        const float gain = 1 / sqrtf(squares / N);
        for (int row = 0; row < N; row++) {
            input[row][channel] = (samples[row][channel] - mean) * gain;
        }
    }
}
