/* A BMI270, register by register. Anything out of Bosch's order of start-up is a violation. Its
 * variant is the gyroscope's cross-axis factor. */
#include <string.h>

#include "simulator.h"

#define FIFO_BYTES 2048
#define GYRO_START_US 45000

/* Stands in for Bosch's firmware. It differs at both ends, and in the middle of a chunk. */
const uint8_t bmi270_config_file[8192] = {0xC8, 0x2E, [37] = 1, [4100] = 2, [8191] = 0xC1};

static struct {
    uint8_t registers[128], uploaded[8192];
    bool is_uploaded[8192];
    int64_t reset_us, awake_us, accessed_us, ready_us, gyro_on_us, measured_us;
    /* After a reset that the driver cannot know of, its writes are void and not its fault. */
    bool is_excused;
    struct frame {
        uint8_t size, bytes[13];
    } frames[FIFO_BYTES / 5 + 1];
    unsigned first, count, length, skipped;
    uint8_t page_1[16];
    detector_t detector;
    int64_t watched_us;
} chip;

static int cross_axis;
static uint8_t pointer;
static unsigned offset; /* into the frame being read; each transfer starts a frame again */
static unsigned latched_length;

#define REGISTER(address) chip.registers[address]
#define FRAME(index)                                                                               \
    chip.frames[(chip.first + (index)) % (sizeof chip.frames / sizeof *chip.frames)]

static void demand(bool holds, const char *rule)
{
    if (!holds && !chip.is_excused) {
        violation("BMI270: %s", rule);
    }
}

static void reset(void)
{
    memset(&chip, 0, sizeof chip);
    REGISTER(0x00) = 0x24;
    REGISTER(0x40) = 0xA8;
    REGISTER(0x41) = 0x02;
    REGISTER(0x42) = 0xA9;
    REGISTER(0x45) = 0x88;
    REGISTER(0x47) = 0x02;
    REGISTER(0x48) = 0x02;
    REGISTER(0x49) = 0x10;
    REGISTER(0x7C) = 0x03;
    chip.ready_us = NEVER;
    chip.reset_us = chip.accessed_us = -1000000;
}

static void power_on(int variant)
{
    reset();
    cross_axis = variant;
    chip.is_excused = now_us > 0;
}

static void drop_oldest(void)
{
    chip.length -= FRAME(0).size;
    chip.first++;
    chip.count--;
}

static void store(struct frame frame)
{
    while (chip.length + frame.size > FIFO_BYTES) {
        drop_oldest();
        chip.skipped++;
    }
    FRAME(chip.count++) = frame;
    chip.length += frame.size;
}

static void append(struct frame *frame, const int16_t axes[3])
{
    for (int i = 0; i < 3; i++) {
        frame->bytes[frame->size++] = (uint8_t)axes[i];
        frame->bytes[frame->size++] = (uint8_t)((uint16_t)axes[i] >> 8);
    }
}

static void store_reading(int64_t time_us, bool has_gyro, bool has_accel)
{
    const uint8_t tags = time_us / 5000 % 4;
    struct frame frame = {1, {(uint8_t)(0x80 | has_gyro << 3 | has_accel << 2 | tags)}};
    int16_t gyro[3] = {0}, accel[3];

    for (int i = 0; i < 3; i++) {
        accel[i] = measure(time_us, i, 2 << (REGISTER(0x41) & 3));
        if (time_us >= chip.gyro_on_us + GYRO_START_US) {
            gyro[i] = measure(time_us, 3 + i, 2000 >> (REGISTER(0x43) & 7));
        }
    }
    const int x = gyro[0] + cross_axis * gyro[2] / 512;
    gyro[0] = (int16_t)(x > 32767 ? 32767 : x < -32768 ? -32768 : x);
    if (has_gyro) {
        append(&frame, gyro);
    }
    if (has_accel) {
        append(&frame, accel);
    }
    store(frame);
}

/* Any-motion runs at 50 Hz, against the reading at which it last saw motion. */
static void watch(void)
{
    const unsigned settings = chip.page_1[14] | chip.page_1[15] << 8;

    if (!(settings & 0x8000) || !(REGISTER(0x7D) & 0x04)) {
        chip.detector = (detector_t){0};
        chip.watched_us = sensor_us();
        return;
    }
    demand(chip.page_1[12] == 1 && chip.page_1[13] == 0xE0 && (settings >> 11 & 15) == 7, "any-motion that is not simulated");
    demand(REGISTER(0x40) & 0x80 || (REGISTER(0x40) & 15) >= 7, "features in low power need 50 Hz");
    while (next_reading(&chip.watched_us, 50)) {
        if (detects(&chip.detector, chip.watched_us, (settings & 0x7FF) / 2048.0, 0)) {
            REGISTER(0x1C) |= 0x40;
            chip.detector.has_reference = false;
        }
    }
}

static void catch_up(void)
{
    const bool has_gyro = REGISTER(0x7D) & 0x02 && REGISTER(0x49) & 0x80;
    const bool has_accel = REGISTER(0x7D) & 0x04 && REGISTER(0x49) & 0x40;
    const int code = REGISTER(has_gyro ? 0x42 : 0x40) & 0x0F;

    if (now_us >= chip.ready_us && (has_gyro || has_accel)) {
        demand(code >= 6 && code <= 12, "a rate out of range");
        demand(!(has_gyro && has_accel) || code == (REGISTER(0x40) & 0x0F), "two rates");
        demand(REGISTER(0x49) & 0x10, "without headers, an overflow goes unseen");
        demand(REGISTER(0x45) == 0x88, "unfiltered or downsampled data");
        demand(!(REGISTER(0x7C) & 1), "the FIFO is used in power save");
        const int64_t period_us = 40000 >> (code - 6);
        int64_t time_us = (chip.measured_us / period_us + 1) * period_us;
        for (; time_us <= sensor_us(); time_us += period_us) {
            store_reading(time_us, has_gyro, has_accel);
        }
    }
    chip.measured_us = sensor_us();
    watch();
    if (chip.length >= (unsigned)(REGISTER(0x46) | REGISTER(0x47) << 8)) {
        REGISTER(0x1D) |= 0x02;
    }
}

static bool interrupt(void)
{
    catch_up();
    if (!(REGISTER(0x53) & 0x08)) {
        return false;
    }
    demand(REGISTER(0x53) == 0x0A && REGISTER(0x55) == 1, "INT1 is not push-pull, active high and latched");
    return REGISTER(0x1C) & REGISTER(0x56) || REGISTER(0x1D) & REGISTER(0x58) & 0x02;
}

static unsigned powered(void)
{
    return (REGISTER(0x7D) & 0x04 ? ACCEL_ON : 0) | (REGISTER(0x7D) & 0x02 ? GYRO_ON : 0);
}

static void begin(uint8_t first_register)
{
    demand(now_us - chip.reset_us >= 2000, "an access within 2 ms of a reset");
    catch_up();
    pointer = first_register;
    offset = 0;
}

static uint8_t read_fifo(void)
{
    if (chip.skipped) {
        const uint8_t skipped = chip.skipped > 255 ? 255 : (uint8_t)chip.skipped;
        if (offset++ == 0) {
            return 0x40;
        }
        chip.skipped = offset = 0;
        return skipped;
    }
    if (chip.count == 0) {
        return offset++ % 2 ? 0x00 : 0x80;
    }
    const uint8_t byte = FRAME(0).bytes[offset++];
    if (offset == FRAME(0).size) {
        drop_oldest();
        offset = 0;
    }
    return byte;
}

static uint8_t read_byte(void)
{
    chip.accessed_us = now_us;
    if (pointer == 0x26) {
        return read_fifo();
    }
    switch (pointer++) {
    case 0x1C:
    case 0x1D: {
        const uint8_t flags = REGISTER(pointer - 1);
        REGISTER(pointer - 1) = 0;
        return flags;
    }
    case 0x21:
        return now_us >= chip.ready_us;
    case 0x24:
        latched_length =
            chip.length - (chip.count ? uncounted_bytes(FRAME(chip.count - 1).size) : 0);
        return (uint8_t)latched_length;
    case 0x25:
        return (uint8_t)(latched_length >> 8);
    case 0x3C:
        demand(now_us >= chip.ready_us && REGISTER(0x2F) == 0, "no features on this page yet");
        return cross_axis & 0x7F;
    default:
        return REGISTER((pointer - 1) & 0x7F);
    }
}

static void upload(const uint8_t *bytes, size_t size)
{
    const size_t start = 2 * (size_t)((REGISTER(0x5B) & 0x0F) | REGISTER(0x5C) << 4);

    demand(!(REGISTER(0x7C) & 1) && now_us - chip.awake_us >= 450, "an upload in power save");
    demand(REGISTER(0x59) == 0, "an upload while INIT_CTRL is set");
    demand(size % 2 == 0 && start + size <= sizeof chip.uploaded, "an odd or stray chunk");
    memcpy(chip.uploaded + start, bytes, size);
    memset(chip.is_uploaded + start, true, size);
}

static void write_register(uint8_t address, uint8_t value)
{
    if (address == 0x7E && value == 0xB6) {
        reset();
        chip.reset_us = now_us;
        return;
    }
    if (address == 0x7E && value == 0xB0) {
        chip.count = chip.length = chip.skipped = 0;
    } else if (address >= 0x30 && address <= 0x3F) {
        demand(now_us >= chip.ready_us && REGISTER(0x2F) == 1 && !(REGISTER(0x7C) & 1), "a feature that cannot be set now");
        chip.page_1[address - 0x30] = value;
    } else if (address == 0x7C) {
        chip.awake_us = now_us;
    } else if (address == 0x59 && value == 1) {
        const bool is_whole = !memchr(chip.is_uploaded, false, sizeof chip.is_uploaded) &&
                              !memcmp(chip.uploaded, bmi270_config_file, sizeof chip.uploaded);
        demand(chip.ready_us == NEVER, "a second start without a reset");
        demand(is_whole, "the firmware is incomplete or out of order");
        chip.ready_us = is_whole ? now_us + 20000 : NEVER;
    } else if ((address >= 0x40 && address <= 0x49) || address == 0x7D) {
        demand(now_us >= chip.ready_us, "a setting before the firmware runs");
        if (address == 0x7D) {
            chip.gyro_on_us = sensor_us();
            store((struct frame){5, {0x48}});
        }
    }
    REGISTER(address & 0x7F) = value;
}

static void write_bytes(const uint8_t *bytes, size_t size)
{
    if (REGISTER(0x7C) & 1) {
        demand(size == 1 && now_us - chip.accessed_us >= 450, "a write too fast for power save");
    }
    chip.accessed_us = now_us;
    demand(pointer < 0x30 || pointer > 0x3F || (pointer | size) % 2 == 0, "half a word of a feature");
    if (pointer == 0x5E) {
        upload(bytes, size);
        return;
    }
    for (size_t i = 0; i < size; i++) {
        write_register(pointer++, bytes[i]);
    }
}

const chip_t bmi270 = {0x26, power_on, begin, read_byte, write_bytes, interrupt, powered};
