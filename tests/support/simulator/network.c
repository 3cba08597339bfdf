/* Wi-Fi, the MQTT client and a broker, with no socket anywhere. Like the real ones, the client
 * sends its outbox again after reconnecting, and TCP delivers what it holds when a stalled link
 * clears. */
#include <string.h>

#include "esp_mac.h"
#include "esp_wifi.h"
#include "freertos/task.h"
#include "lwip/sockets.h"
#include "mqtt_client.h"
#include "nvs_flash.h"
#include "simulator.h"

#define TURN_US 50000

static enum {
    DOWN,
    UP,
    STALLED,
    CLOGGED
} link;
static esp_event_handler_t on_wifi, on_mqtt;
static bool has_stack, is_joining, is_joined, is_running, is_connected, discards_on_close;
static bool has_station, has_driver;
static struct task *wifi_task, *client_task;

static struct message {
    char text[512];
    bool is_in_outbox, is_in_tcp, has_answer; /* which the access point holds for a dozing radio */
} sent[256];
static int sent_count;
static wifi_ps_type_t power_saving = WIFI_PS_MIN_MODEM;
static int64_t beacon_us = TURN_US; /* between the beacons that a dozing radio wakes for */

bool network_step(const step_t *step)
{
    static const char *const names[] = {"down", "up", "stalled", "clogged"};
    if (is_step(step, "beacon_ms")) {
        beacon_us = (int64_t)(step->number * 1000);
        return true;
    }
    for (unsigned i = 0; i < 4; i++) {
        if (is_step(step, "network") && strcmp(step->text, names[i]) == 0) {
            link = i;
            return true;
        }
    }
    return false;
}

static void tell(int32_t event, int id)
{
    on_mqtt(NULL, "mqtt", event, &(esp_mqtt_event_t){id});
}

static void tell_of_wifi(int32_t event)
{
    if (on_wifi) {
        on_wifi(NULL, WIFI_EVENT, event, NULL);
    }
}

static void close_connection(bool is_reset)
{
    for (int i = 0; i < sent_count; i++) {
        sent[i].is_in_tcp &= !is_reset;
    }
    is_connected = discards_on_close = false;
}

static void carry_messages(void)
{
    for (int i = 0; i < sent_count; i++) {
        if (sent[i].is_in_tcp || (sent[i].is_in_outbox && is_connected)) {
            note("broker %s", sent[i].text);
            sent[i].has_answer = sent[i].is_in_outbox;
            sent[i].is_in_tcp = sent[i].is_in_outbox = false;
        }
        if (sent[i].has_answer && (power_saving == WIFI_PS_NONE || now_us % beacon_us < TURN_US)) {
            sent[i].has_answer = false;
            tell(MQTT_EVENT_PUBLISHED, i + 1);
        }
    }
}

static void run_network(void *unused)
{
    tell_of_wifi(WIFI_EVENT_STA_START);
    for (;;) {
        wait_for(TURN_US);
        if (link == DOWN && (is_joined || is_joining)) {
            const bool was_connected = is_connected;
            is_joined = is_joining = false;
            close_connection(true);
            tell_of_wifi(WIFI_EVENT_STA_DISCONNECTED);
            if (was_connected) {
                tell(MQTT_EVENT_DISCONNECTED, 0);
            }
        } else if (link == UP) {
            is_joined |= is_joining;
            if (is_joined && is_running && !is_connected) {
                is_connected = true;
                tell(MQTT_EVENT_CONNECTED, 0);
            }
            carry_messages();
        }
    }
}

esp_err_t esp_read_mac(uint8_t *mac, esp_mac_type_t type)
{
    memcpy(mac, "\x02\x00\x00\x0a\xbc\xde", 6);
    return ESP_OK;
}

esp_err_t nvs_flash_init(void)
{
    return ESP_OK;
}

esp_err_t esp_netif_init(void)
{
    has_stack = true;
    return ESP_OK;
}

esp_netif_t *esp_netif_get_handle_from_ifkey(const char *key)
{
    return has_station ? (esp_netif_t *)&has_station : NULL;
}

esp_netif_t *esp_netif_create_default_wifi_sta(void)
{
    acquire("network interface");
    has_station = true;
    return (esp_netif_t *)&has_station;
}

void esp_netif_destroy_default_wifi(void *netif)
{
    release("network interface");
    has_station = false;
}

esp_err_t esp_event_loop_create_default(void)
{
    return ESP_OK;
}

esp_err_t esp_event_handler_register(esp_event_base_t base, int32_t event,
                                     esp_event_handler_t handler, void *argument)
{
    acquire("event handler");
    on_wifi = handler;
    return ESP_OK;
}

esp_err_t esp_event_handler_unregister(esp_event_base_t base, int32_t event,
                                       esp_event_handler_t handler)
{
    release("event handler");
    on_wifi = NULL;
    return ESP_OK;
}

esp_err_t esp_wifi_init(const wifi_init_config_t *config)
{
    acquire("Wi-Fi driver");
    has_driver = true;
    return ESP_OK;
}

esp_err_t esp_wifi_set_mode(wifi_mode_t mode)
{
    return ESP_OK;
}

esp_err_t esp_wifi_set_config(wifi_interface_t interface, wifi_config_t *config)
{
    note("wifi %s", (const char *)config->sta.ssid);
    return ESP_OK;
}

esp_err_t esp_wifi_start(void)
{
    wifi_task = start_task(run_network, "network", 5);
    return ESP_OK;
}

esp_err_t esp_wifi_stop(void)
{
    while (eTaskGetState(wifi_task) != eBlocked) {
        vTaskDelay(1);
    }
    vTaskDelete(wifi_task);
    wifi_task = NULL;
    is_joined = is_joining = false;
    return ESP_OK;
}

esp_err_t esp_wifi_deinit(void)
{
    if (wifi_task || !has_driver) {
        return ESP_ERR_INVALID_STATE;
    }
    release("Wi-Fi driver");
    has_driver = false;
    return ESP_OK;
}

esp_err_t esp_wifi_get_ps(wifi_ps_type_t *type)
{
    *type = power_saving;
    return ESP_OK;
}

esp_err_t esp_wifi_set_ps(wifi_ps_type_t type)
{
    note("power_saving %d", type);
    power_saving = type;
    return ESP_OK;
}

esp_err_t esp_wifi_connect(void)
{
    is_joining = true;
    return ESP_OK;
}

esp_mqtt_client_handle_t esp_mqtt_client_init(const esp_mqtt_client_config_t *config)
{
    uses_heap(__func__);
    acquire("MQTT client");
    note("client %s %s", config->broker.address.uri, config->credentials.client_id);
    return (esp_mqtt_client_handle_t)sent;
}

esp_err_t esp_mqtt_client_register_event(esp_mqtt_client_handle_t client, esp_mqtt_event_id_t event,
                                         esp_event_handler_t handler, void *argument)
{
    on_mqtt = handler;
    return ESP_OK;
}

static void run_client(void *unused)
{
    wait_for(3000); /* other tasks may keep it waiting */
    is_running = true;
    tell(MQTT_EVENT_BEFORE_CONNECT, 0);
    wait_for(NEVER);
}

esp_err_t esp_mqtt_client_start(esp_mqtt_client_handle_t client)
{
    if (!has_stack || client_task) {
        violation("the MQTT client is started twice, or before TCP/IP");
    }
    client_task = start_task(run_client, "mqtt", 5);
    return ESP_OK;
}

esp_err_t esp_mqtt_client_stop(esp_mqtt_client_handle_t client)
{
    if (!is_running) {
        return ESP_FAIL; /* even if its task is about to begin */
    }
    while (eTaskGetState(client_task) != eBlocked) {
        wait_for(10);
    }
    vTaskDelete(client_task);
    client_task = NULL;
    for (int i = 0; i < sent_count; i++) {
        sent[i].is_in_outbox = false;
    }
    close_connection(discards_on_close);
    is_running = false;
    return ESP_OK;
}

esp_err_t esp_mqtt_client_destroy(esp_mqtt_client_handle_t client)
{
    if (is_running) {
        esp_mqtt_client_stop(client);
    }
    if (client_task) {
        violation("the MQTT client is freed under its own task");
    }
    release("MQTT client");
    return ESP_OK;
}

int esp_mqtt_client_publish(esp_mqtt_client_handle_t client, const char *topic, const char *data,
                            int size, int qos, int retain)
{
    if (retain) {
        violation("a retained command reaches each later subscriber");
    }
    if (link == CLOGGED) {
        wait_for(10000000);
        return -1;
    }
    struct message *message = &sent[sent_count++];
    snprintf(message->text, sizeof message->text, "%s %s", topic, data);
    message->is_in_outbox = qos > 0;
    message->is_in_tcp = is_connected;
    return qos > 0 ? sent_count : 0;
}

esp_transport_handle_t esp_mqtt_client_get_transport(esp_mqtt_client_handle_t client, char *scheme)
{
    return strcmp(scheme, "mqtt") == 0 ? (esp_transport_handle_t)sent : NULL;
}

int esp_transport_get_socket(esp_transport_handle_t transport)
{
    return transport && is_connected ? 54 : -1;
}

int lwip_setsockopt(int socket, int level, int option, const void *value, size_t size)
{
    const struct linger *linger = value;
    discards_on_close = socket == 54 && level == SOL_SOCKET && option == SO_LINGER &&
                        linger->l_onoff && linger->l_linger == 0;
    return 0;
}
