/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include "freertos/FreeRTOS.h"

typedef struct {
    uint8_t *storage;
    UBaseType_t length, item_size, first, count;
    struct task *receiver;
} StaticQueue_t, *QueueHandle_t;

QueueHandle_t xQueueCreateStatic(UBaseType_t length, UBaseType_t item_size, uint8_t *storage,
                                 StaticQueue_t *state);
BaseType_t xQueueSend(QueueHandle_t queue, const void *item, TickType_t ticks);
BaseType_t xQueueReceive(QueueHandle_t queue, void *item, TickType_t ticks);
UBaseType_t uxQueueMessagesWaiting(QueueHandle_t queue);
BaseType_t xQueueReset(QueueHandle_t queue);
void vQueueDelete(QueueHandle_t queue);
