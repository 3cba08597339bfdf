/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "esp_err.h"

typedef struct {
    int pin_pwdn, pin_reset, pin_xclk, pin_sccb_sda, pin_sccb_scl;
    int pin_d7, pin_d6, pin_d5, pin_d4, pin_d3, pin_d2, pin_d1, pin_d0;
    int pin_vsync, pin_href, pin_pclk, xclk_freq_hz;
    enum {
        LEDC_TIMER_0
    } ledc_timer;
    enum {
        LEDC_CHANNEL_0
    } ledc_channel;
    enum {
        PIXFORMAT_RGB565
    } pixel_format;
    enum {
        FRAMESIZE_96X96
    } frame_size;
    size_t fb_count;
    enum {
        CAMERA_FB_IN_PSRAM
    } fb_location;
    enum {
        CAMERA_GRAB_WHEN_EMPTY
    } grab_mode;
} camera_config_t;

typedef struct {
    uint8_t *buf;
    size_t len;
    struct {
        int64_t tv_sec;
        long tv_usec;
    } timestamp;
} camera_fb_t;

enum {
    OV3660_PID = 0x3660
};

typedef struct sensor {
    struct {
        uint16_t PID;
    } id;
    int (*set_hmirror)(struct sensor *sensor, int enable);
    int (*set_vflip)(struct sensor *sensor, int enable);
} sensor_t;

esp_err_t esp_camera_init(const camera_config_t *config);
esp_err_t esp_camera_deinit(void);
sensor_t *esp_camera_sensor_get(void);
bool esp_camera_available_frames(void);
camera_fb_t *esp_camera_fb_get(void);
void esp_camera_fb_return(camera_fb_t *frame);
