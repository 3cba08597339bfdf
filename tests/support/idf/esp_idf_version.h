/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#define ESP_IDF_VERSION_MAJOR 5
