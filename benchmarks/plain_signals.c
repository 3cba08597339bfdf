/* The signal stages as plain float C, for benchmarks/signals.py. Sizes are constants, and whatever
 * can be is worked out beforehand. Samples are the sensor's counts. */
#include <math.h>
#include <stdint.h>

#define PI 3.14159265358979f

/* ---- a cascade of biquads, in transposed direct form II ---- */

typedef struct {
    float b0, b1, b2, a1, a2;
} section_t;

float unit;
section_t sections[8];

static inline float cascade(float states[][2], float x)
{
    for (int i = 0; i < SECTIONS; i++) {
        const section_t *s = &sections[i];
        const float y = s->b0 * x + states[i][0];
        states[i][0] = s->b1 * x - s->a1 * y + states[i][1];
        states[i][1] = s->b2 * x - s->a2 * y;
        x = y;
    }
    return x;
}

void filter(const int16_t *sample, float *row)
{
    static float states[CHANNELS][8][2];
    for (int channel = 0; channel < CHANNELS; channel++) {
        row[channel] = cascade(states[channel], sample[channel] * unit);
    }
}

/* ---- gravity, with a fixed gain, in the world's frame or the body's ---- */

float radians_per_count;

void gravity(const int16_t *sample, float *row)
{
    static float roll, pitch, sin_r, cos_r = 1, sin_p, cos_p = 1;
    const float x = sample[0] * unit, y = sample[1] * unit, z = sample[2] * unit;
    const float wx = sample[3] * radians_per_count, wy = sample[4] * radians_per_count;
    const float wz = sample[5] * radians_per_count;
    roll += wx + sin_p / cos_p * (wy * sin_r + wz * cos_r);
    pitch += wy * cos_r - wz * sin_r;
    roll += 0.02f * (atan2f(y, z) - roll);
    pitch += 0.02f * (-atan2f(x, sqrtf(y * y + z * z)) - pitch);
    sin_r = sinf(roll), cos_r = cosf(roll), sin_p = sinf(pitch), cos_p = cosf(pitch);
    if (WORLD) {
        const float level = y * sin_r + z * cos_r;
        row[0] = x * cos_p + level * sin_p;
        row[1] = y * cos_r - z * sin_r;
        row[2] = level * cos_p - x * sin_p - 1;
    } else {
        row[0] = x + sin_p;
        row[1] = y - sin_r * cos_p;
        row[2] = z - cos_r * cos_p;
    }
}

/* ---- Edge Impulse's spectral block, with a radix-2 FFT of half the length for real values ---- */

#define HALF (LENGTH / 2)

SAMPLE window[N][CHANNELS];
float features[CHANNELS * (5 + HALF)];
static float cosines[HALF], sines[HALF];
static int reversed[HALF];

void prepare(void)
{
    for (int i = 0; i < HALF; i++) {
        cosines[i] = cosf(PI * i / HALF);
        sines[i] = sinf(PI * i / HALF);
        reversed[i] = i ? reversed[i / 2] / 2 + i % 2 * HALF / 2 : 0;
    }
}

/* Subtracts the mean, and gives the deviation, the skewness and the kurtosis. */
static void moments(const float *x, float *centered, int count, float *found)
{
    float mean = 0, m2 = 0, m3 = 0, m4 = 0;
    for (int i = 0; i < count; i++) {
        mean += x[i];
    }
    mean /= count;
    for (int i = 0; i < count; i++) {
        const float d = centered[i] = x[i] - mean, square = d * d;
        m2 += square, m3 += square * d, m4 += square * square;
    }
    m2 /= count;
    found[0] = sqrtf(m2);
    found[1] = m2 > 0 ? m3 / count / (m2 * found[0]) : 0;
    found[2] = m2 > 0 ? m4 / count / (m2 * m2) - 3 : -3;
}

static inline void hold(float *most, float real, float imaginary)
{
    const float power = real * real + imaginary * imaginary;
    *most = power > *most ? power : *most;
}

/* Holds 4 |X|^2. */
static void add_frame(const float *frame, float *most)
{
    static float re[HALF], im[HALF];
    for (int i = 0; i < HALF; i++) {
        re[reversed[i]] = frame[2 * i], im[reversed[i]] = frame[2 * i + 1];
    }
    for (int span = 1; span < HALF; span *= 2) {
        for (int k = 0; k < span; k++) {
            const float c = cosines[k * (HALF / span)], s = sines[k * (HALF / span)];
            for (int a = k; a < HALF; a += 2 * span) {
                const int b = a + span;
                const float tr = re[b] * c + im[b] * s, ti = im[b] * c - re[b] * s;
                re[b] = re[a] - tr, im[b] = im[a] - ti;
                re[a] += tr, im[a] += ti;
            }
        }
    }
    for (int k = 0; k <= HALF / 2; k++) {
        const int m = (HALF - k) % HALF;
        const float er = re[k] + re[m], ei = im[k] - im[m], or = im[k] + im[m], oi = re[m] - re[k];
        const float tr = or * cosines[k] + oi * sines[k], ti = oi * cosines[k] - or * sines[k];
        hold(&most[k], er + tr, ei + ti);
        hold(&most[HALF - k], er - tr, ei - ti);
    }
}

void spectral(void)
{
    static float x[N + LENGTH], spare[HALF + 1];
    float *next = features;
    for (int channel = 0; channel < CHANNELS; channel++) {
        float states[8][2] = {{0}}, most[HALF + 1] = {0}, shape[3];
        for (int i = 0; i < N; i++) {
            x[i] = cascade(states, window[i][channel] * unit);
        }
        moments(x, x, N, next);
        next += 3;
        for (int start = 0; start < N; start += HOP) {
            add_frame(x + start, most);
        }
        for (int k = 0; k <= HALF; k++) {
            most[k] *= 0.25f / LENGTH;
        }
        if (VERSION == 4) {
            moments(most, spare, HALF + 1, shape);
            *next++ = shape[1];
            *next++ = shape[2];
        }
        for (int k = FIRST_BIN; k <= LAST_BIN; k++) {
            *next++ = LOG ? log10f(most[k] > 0 ? most[k] : 1e-10f) : most[k];
        }
    }
}
