/* esp32-camera, with a camera that plays a file of RGB565 frames in a loop. */
#include <stdlib.h>
#include <string.h>

#include "esp_camera.h"
#include "simulator.h"

#define FRAME_BYTES (96 * 96 * 2)

static const uint8_t *film;
static size_t film_frames;
static double film_hz;
static int64_t period_us; /* of the camera; 0 while it is unplugged */
static int64_t captured_us;
static uint16_t sensor_id = 0x26; /* an OV2640 */

static struct buffer {
    camera_fb_t frame;
    enum {
        FREE,
        READY,
        TAKEN
    } state;
} buffers[16];
static size_t buffer_count;

bool camera_step(const step_t *step)
{
    if (is_step(step, "film")) { /* frames a second, file */
        film_hz = step->number;
        film = read_file(strchr(step->text, ' ') + 1, &film_frames);
        film_frames /= FRAME_BYTES;
    } else if (is_step(step, "camera_id")) {
        sensor_id = (uint16_t)step->number;
    } else if (is_step(step, "camera_hz")) {
        period_us = step->number > 0 ? (int64_t)(1e6 / step->number) : 0;
        captured_us = now_us;
    } else {
        return false;
    }
    return true;
}

static int64_t time_of(const struct buffer *buffer)
{
    return buffer->frame.timestamp.tv_sec * 1000000 + buffer->frame.timestamp.tv_usec;
}

static struct buffer *oldest(unsigned state)
{
    struct buffer *found = NULL;
    for (struct buffer *buffer = buffers; buffer < buffers + buffer_count; buffer++) {
        if (buffer->state == state && (!found || time_of(buffer) < time_of(found))) {
            found = buffer;
        }
    }
    return found;
}

static void catch_up(void)
{
    while (period_us && captured_us + period_us <= now_us) {
        struct buffer *buffer = oldest(FREE);
        captured_us += period_us;
        if (buffer) {
            const size_t index = (size_t)((double)captured_us * film_hz / 1e6) % film_frames;
            memcpy(buffer->frame.buf, film + index * FRAME_BYTES, FRAME_BYTES);
            buffer->frame.timestamp.tv_sec = captured_us / 1000000;
            buffer->frame.timestamp.tv_usec = captured_us % 1000000;
            buffer->state = READY;
        }
    }
}

esp_err_t esp_camera_init(const camera_config_t *config)
{
    if (buffer_count) {
        violation("the camera is started twice");
    }
    if (!period_us) {
        return ESP_ERR_NOT_FOUND;
    }
    acquire("camera");
    note("camera xclk=%d d0=%d d7=%d", config->pin_xclk, config->pin_d0, config->pin_d7);
    for (; buffer_count < config->fb_count; buffer_count++) {
        buffers[buffer_count] = (struct buffer){{.buf = malloc(FRAME_BYTES), .len = FRAME_BYTES}};
    }
    captured_us = now_us;
    return ESP_OK;
}

esp_err_t esp_camera_deinit(void)
{
    if (oldest(TAKEN)) {
        violation("the camera is stopped while a frame is in use");
    }
    release("camera");
    while (buffer_count) {
        free(buffers[--buffer_count].frame.buf);
    }
    return ESP_OK;
}

static int set_mirror(sensor_t *sensor, int enable)
{
    note("mirror %d", enable);
    return 0;
}

static int set_flip(sensor_t *sensor, int enable)
{
    note("flip %d", enable);
    return 0;
}

sensor_t *esp_camera_sensor_get(void)
{
    static sensor_t sensor = {.set_hmirror = set_mirror, .set_vflip = set_flip};
    sensor.id.PID = sensor_id;
    return &sensor;
}

bool esp_camera_available_frames(void)
{
    catch_up();
    return oldest(READY);
}

camera_fb_t *esp_camera_fb_get(void)
{
    struct buffer *buffer = oldest(READY);
    if (!buffer) {
        violation("the sampling task would wait seconds for a frame");
    }
    buffer->state = TAKEN;
    return &buffer->frame;
}

void esp_camera_fb_return(camera_fb_t *frame)
{
    struct buffer *buffer = (struct buffer *)frame;
    if (buffer->state != TAKEN) {
        violation("a frame is returned twice");
    }
    buffer->state = FREE;
}
