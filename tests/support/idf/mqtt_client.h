/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include "esp_event.h"
#include "esp_transport.h"

typedef struct client *esp_mqtt_client_handle_t;
typedef enum {
    MQTT_EVENT_ANY = -1,
    MQTT_EVENT_CONNECTED = 1,
    MQTT_EVENT_DISCONNECTED,
    MQTT_EVENT_PUBLISHED = 5,
    MQTT_EVENT_BEFORE_CONNECT = 7
} esp_mqtt_event_id_t;
typedef struct {
    int msg_id;
} esp_mqtt_event_t, *esp_mqtt_event_handle_t;

typedef struct {
    struct {
        struct {
            const char *uri;
        } address;
    } broker;
    struct {
        const char *client_id, *username;
        struct {
            const char *password;
        } authentication;
    } credentials;
    struct {
        int keepalive, message_retransmit_timeout;
    } session;
    struct {
        int reconnect_timeout_ms;
    } network;
} esp_mqtt_client_config_t;

esp_mqtt_client_handle_t esp_mqtt_client_init(const esp_mqtt_client_config_t *config);
esp_err_t esp_mqtt_client_register_event(esp_mqtt_client_handle_t client, esp_mqtt_event_id_t event,
                                         esp_event_handler_t handler, void *argument);
esp_err_t esp_mqtt_client_start(esp_mqtt_client_handle_t client);
esp_err_t esp_mqtt_client_stop(esp_mqtt_client_handle_t client);
esp_err_t esp_mqtt_client_destroy(esp_mqtt_client_handle_t client);
int esp_mqtt_client_publish(esp_mqtt_client_handle_t client, const char *topic, const char *data,
                            int size, int qos, int retain);
esp_transport_handle_t esp_mqtt_client_get_transport(esp_mqtt_client_handle_t client, char *scheme);
