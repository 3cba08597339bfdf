/* An LSM6DS3 (variant 0x69), LSM6DS3TR-C (0x6A) or LSM6DSO (0x6C), register by register, after ST's
 * datasheets and its notes AN4650 and AN5130. */
#include <string.h>

#include "simulator.h"

#define GYRO_START_US 80000
#define UNSETTLED_READINGS 3
#define RUBBISH 0x7FFD

static struct {
    uint8_t registers[128];
    uint8_t fifo[4096][7]; /* a word has two bytes, or on the LSM6DSO seven */
    unsigned first, count, pattern, slot;
    int64_t reset_us, gyro_on_us, measured_us;
    detector_t detector;
    int64_t watched_us;
    bool has_overrun, is_first_set, is_excused;
} chip;

static int id;
static uint8_t pointer, latched_status[2];

#define REGISTER(address) chip.registers[address]

static void demand(bool holds, const char *rule)
{
    if (!holds && !chip.is_excused) {
        violation("LSM6DS: %s", rule);
    }
}

static bool has_tags(void)
{
    return id == 0x6C;
}

static unsigned capacity(void)
{
    return has_tags() ? 512 : id == 0x69 ? 4096 : 2048;
}

static double hertz(int code)
{
    static const double rates[16] = {0, 12.5, 26, 52, 104, 208, 416, 833, 1666, 3332, 6664};
    return rates[code];
}

static bool stores_gyro(void)
{
    return has_tags() ? REGISTER(0x09) >> 4 : REGISTER(0x08) >> 3 & 7;
}

static bool stores_accel(void)
{
    return has_tags() ? REGISTER(0x09) & 15 : REGISTER(0x08) & 7;
}

static unsigned words_in_set(void)
{
    return (has_tags() ? 1 : 3) * (stores_gyro() + stores_accel());
}

static void reset(void)
{
    memset(&chip, 0, sizeof chip);
    REGISTER(0x0F) = (uint8_t)id;
    REGISTER(0x12) = 0x04;
    REGISTER(0x18) = has_tags() ? 0xE0 : id == 0x69 ? 0x38 : 0;
    chip.reset_us = -1000000;
}

static void power_on(int variant)
{
    id = variant;
    reset();
    chip.is_excused = now_us > 0;
}

static void drop_oldest(void)
{
    chip.first++;
    chip.count--;
    chip.pattern = (chip.pattern + 1) % words_in_set();
}

static void store(const uint8_t *word, size_t size)
{
    if (chip.count == capacity()) {
        drop_oldest();
        chip.has_overrun = true;
    }
    memcpy(chip.fifo[(chip.first + chip.count++) % 4096], word, size);
}

static void store_part(bool is_gyro, int64_t time_us, double hz)
{
    static const double mdps[4] = {8.75, 17.5, 35, 70}, g[4] = {2, 16, 4, 8};
    const double gyro_scale = 32.768 * (REGISTER(0x11) & 2 ? 4.375 : mdps[REGISTER(0x11) >> 2 & 3]);
    const bool is_settled = time_us > chip.gyro_on_us + GYRO_START_US + UNSETTLED_READINGS * 1e6 / hz;
    uint8_t word[7] = {(uint8_t)((is_gyro ? 1 : 2) << 3 | chip.slot % 4 << 1)};

    word[0] |= (uint8_t)__builtin_parity(word[0]);
    for (int i = 0; i < 3; i++) {
        int16_t value = is_gyro ? measure(time_us, 3 + i, gyro_scale)
                                : measure(time_us, i, g[REGISTER(0x10) >> 2 & 3]);
        if ((is_gyro && !is_settled) || (chip.is_first_set && !has_tags())) {
            value = RUBBISH;
        }
        word[1 + 2 * i] = (uint8_t)value;
        word[2 + 2 * i] = (uint8_t)((uint16_t)value >> 8);
        if (!has_tags()) {
            store(word + 1 + 2 * i, 2);
        }
    }
    if (has_tags()) {
        store(word, 7);
    }
}

/* The slope is half the change between readings. The flag latches only while it is routed to a pin. */
static void watch(void)
{
    static const double g[4] = {2, 16, 4, 8}, corners[2][8] = {{4, 100, 9, 400}, {4, 10, 20, 45, 100, 200, 400, 800}};
    const uint8_t settings = REGISTER(has_tags() ? 0x56 : 0x58);
    const double corner = settings & 0x10 ? corners[has_tags()][REGISTER(0x17) >> 5 & (has_tags() ? 7 : 3)] : 4;
    const double step = g[REGISTER(0x10) >> 2 & 3] / (has_tags() && REGISTER(0x5C) & 0x10 ? 256 : 64);
    const double threshold = (corner == 4 ? 2 : 1) * step * (REGISTER(0x5B) & 63);

    if (REGISTER(0x10) >> 4 == 0 || !(settings & 1)) {
        chip.detector = (detector_t){.has_reference = true}; /* its filters start from zero */
        chip.watched_us = sensor_us();
        return;
    }
    demand(id != 0x69 || !(REGISTER(0x58) & 0x80), "the relatives' bit for interrupts");
    while (next_reading(&chip.watched_us, hertz(REGISTER(0x10) >> 4))) {
        const bool is_on = REGISTER(0x5E) & 0x20 && (id == 0x69 || REGISTER(0x58) & 0x80);
        if (detects(&chip.detector, chip.watched_us, threshold, corner == 4 ? 1 : 6 / (6 + corner)) && is_on) {
            REGISTER(0x1B) = 0x0F;
        }
    }
}

static void catch_up(void)
{
    const int accel = REGISTER(0x10) >> 4, gyro = REGISTER(0x11) >> 4, code = gyro ? gyro : accel;

    watch();
    if ((REGISTER(0x0A) & 7) == 0 || code == 0 || words_in_set() == 0) {
        chip.measured_us = sensor_us();
        return;
    }
    demand((REGISTER(0x0A) & 7) == 6, "a FIFO mode that is not simulated");
    demand(!accel || !gyro || accel == gyro, "two rates");
    demand(stores_accel() == !!accel && stores_gyro() == !!gyro, "a part is on and not stored, or the reverse");
    demand(has_tags() ? REGISTER(0x09) == (gyro << 4 | accel) && REGISTER(0x0A) == 6
                      : REGISTER(0x0A) >> 3 == code && !(REGISTER(0x08) & ~0x09),
           "the FIFO has another rate than the sensor");
    demand(!(REGISTER(0x15) & 0x10), "the accelerometer is left in its low-power mode");
    demand((REGISTER(0x12) & 0x44) == 0x44, "the FIFO needs BDU and IF_INC");
    while (next_reading(&chip.measured_us, hertz(code))) {
        /* With tags no order is promised, and the first time slot may be caught half way. */
        const bool is_gyro_first = !has_tags() || chip.slot % 3;
        const bool is_half = has_tags() && chip.is_first_set && words_in_set() == 2;
        for (int turn = is_half; turn < 2; turn++) {
            const bool is_gyro = (turn == 0) == is_gyro_first;
            if (is_gyro ? stores_gyro() : stores_accel()) {
                store_part(is_gyro, chip.measured_us, hertz(code));
            }
        }
        chip.is_first_set = false;
        chip.slot++;
    }
}

static void begin(uint8_t first_register)
{
    demand(now_us - chip.reset_us >= 50, "an access within 50 us of a reset");
    catch_up();
    pointer = first_register;
}

static bool interrupt(void)
{
    const unsigned level = has_tags() ? REGISTER(0x07) | (REGISTER(0x08) & 1) << 8 : REGISTER(0x06) | (REGISTER(0x07) & 7) << 8;

    catch_up();
    return (REGISTER(0x0D) & 0x08 && chip.count >= level) || (REGISTER(0x5E) & 0x20 && REGISTER(0x1B) & 0x08);
}

static unsigned powered(void)
{
    return (REGISTER(0x10) >> 4 ? ACCEL_ON : 0) | (REGISTER(0x11) >> 4 ? GYRO_ON : 0);
}

static void latch_status(void)
{
    const unsigned set = words_in_set();
    const unsigned count = chip.count > set ? chip.count - uncounted_bytes(set) : chip.count;
    /* Without tags, the count has no bit for a full FIFO. */
    const unsigned words = chip.has_overrun && !has_tags() ? 0 : count % (has_tags() ? 1024 : capacity());
    const bool is_full = chip.count + set >= capacity();

    latched_status[0] = (uint8_t)words;
    latched_status[1] = (uint8_t)(words >> 8 | chip.has_overrun << 6 | is_full << 5 |
                                  (!has_tags() && chip.count == 0) << 4);
}

static uint8_t read_fifo(unsigned place, unsigned word_bytes)
{
    const uint8_t byte = chip.fifo[chip.first % 4096][place];

    demand(chip.count > 0, "a read of an empty FIFO");
    if (place == word_bytes - 1) {
        pointer -= (uint8_t)word_bytes;
        chip.has_overrun = false;
        if (chip.count > 0) {
            drop_oldest();
        }
    }
    return byte;
}

static uint8_t read_byte(void)
{
    const uint8_t address = pointer++ & 0x7F;

    if (address == 0x1B) {
        const uint8_t flags = REGISTER(0x1B);
        REGISTER(0x1B) = 0;
        return flags;
    }
    if (address == 0x3A) {
        latch_status();
    }
    if (address == 0x3A || address == 0x3B) {
        return latched_status[address - 0x3A];
    }
    if (has_tags()) {
        return address >= 0x78 && address <= 0x7E ? read_fifo(address - 0x78u, 7) : REGISTER(address);
    }
    if (address == 0x3E || address == 0x3F) {
        return read_fifo(address - 0x3Eu, 2);
    }
    return address == 0x3C ? (uint8_t)chip.pattern : REGISTER(address);
}

/* Of the accelerometer's optional filter, or 0. */
static double bandwidth(void)
{
    static const double parts[8] = {4, 10, 20, 45, 100, 200, 400, 800};

    if (has_tags()) {
        return REGISTER(0x10) & 2 ? hertz(REGISTER(0x10) >> 4) / parts[REGISTER(0x17) >> 5] : 0;
    }
    demand(id == 0x69 || !(REGISTER(0x13) & 0x80 || REGISTER(0x10) & 3), "another part's filter bits");
    return REGISTER(0x13) & 0x80 ? 400 >> (REGISTER(0x10) & 3) : 0;
}

static void write_register(uint8_t address, uint8_t value)
{
    if (address == 0x12 && value & 1) {
        reset();
        chip.reset_us = now_us;
        return;
    }
    if (address == 0x11) {
        chip.gyro_on_us = sensor_us();
    } else if (address == 0x0A && (value & 7) == 0) {
        chip.count = chip.pattern = 0;
        chip.has_overrun = false;
        chip.is_first_set = true;
    } else if (address == 0x0A) {
        note_settings(hertz(REGISTER(0x10) >> 4), hertz(REGISTER(0x11) >> 4), bandwidth());
    }
    REGISTER(address & 0x7F) = value;
}

static void write_bytes(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        write_register(pointer++, bytes[i]);
    }
}

const chip_t lsm6ds3 = {0x3E, power_on, begin, read_byte, write_bytes, interrupt, powered};
const chip_t lsm6dso = {0x78, power_on, begin, read_byte, write_bytes, interrupt, powered};
