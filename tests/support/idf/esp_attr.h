/* Stands in for the header of this name, as far as the firmware uses it. */
#pragma once

#define IRAM_ATTR
