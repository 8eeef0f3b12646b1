/* The console lines that the deck sends. ringnavd/deck/console_lines.py defines their fields, and reads them. */
#pragma once

#include "constants.h"

enum { MAX_LINE = 98 }; /* with the newline and the NUL; the ESP32 splits a longer one */

/* It must start as all zeros, but for the boot. */
typedef struct {
    uint32_t boot; /* differs from one boot to the next */
    uint32_t seq;
    int64_t due_us, announce_due_us;
    uint64_t turn_variance; /* mdeg^2, since the last line */
} Lines;

typedef struct {
    const char *build; /* the hash */
    const char *fault; /* "none", or one word */
    uint32_t calibrated, rate_mhz, work_us, l2_bytes, l1_bytes;
} Announcement;

/* Call it for every frame. Writes the line that is due, if there is one, and returns its length or 0. */
int next_line(Lines *lines, const Estimate *estimate, const Announcement *about, char *text);
int announcement_line(const Lines *lines, const Announcement *about, char *text);
