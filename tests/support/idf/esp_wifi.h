/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#include "esp_event.h"
#include "esp_netif.h"

#define WIFI_EVENT "wifi"
#define WIFI_INIT_CONFIG_DEFAULT() {.nvs_enable = 1}

enum {
    WIFI_EVENT_STA_START = 2,
    WIFI_EVENT_STA_DISCONNECTED = 5
};
typedef enum {
    WIFI_MODE_STA = 1
} wifi_mode_t;
typedef enum {
    WIFI_IF_STA
} wifi_interface_t;
typedef enum {
    WIFI_PS_NONE,
    WIFI_PS_MIN_MODEM
} wifi_ps_type_t;
typedef struct {
    int nvs_enable;
} wifi_init_config_t;
typedef struct {
    struct {
        uint8_t ssid[32], password[64];
    } sta;
} wifi_config_t;

esp_netif_t *esp_netif_create_default_wifi_sta(void);
esp_err_t esp_wifi_init(const wifi_init_config_t *config);
esp_err_t esp_wifi_set_mode(wifi_mode_t mode);
esp_err_t esp_wifi_set_config(wifi_interface_t interface, wifi_config_t *config);
esp_err_t esp_wifi_start(void);
esp_err_t esp_wifi_stop(void);
esp_err_t esp_wifi_deinit(void);
void esp_netif_destroy_default_wifi(void *netif);
esp_err_t esp_wifi_connect(void);
esp_err_t esp_wifi_get_ps(wifi_ps_type_t *type);
esp_err_t esp_wifi_set_ps(wifi_ps_type_t type);
