#pragma once

#include <stddef.h>
#include <stdint.h>

// Adler-32, if CHECKSUM_MODULUS is 65521.
uint32_t checksum(const uint8_t *bytes, size_t size);
