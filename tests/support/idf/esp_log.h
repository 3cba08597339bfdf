/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include <stdio.h>

/* ESP-IDF's stdio.h has these, which plain C99 hides. */
void flockfile(FILE *file);
void funlockfile(FILE *file);

void esp_log_line(char level, const char *tag, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define ESP_LOGE(...) esp_log_line('E', __VA_ARGS__)
#define ESP_LOGW(...) esp_log_line('W', __VA_ARGS__)
