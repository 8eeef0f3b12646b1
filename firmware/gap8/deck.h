/* The AI-deck's parts, as main.c uses them. Each `open` returns 0 on success. */
#pragma once

#include "estimator.h"
#include "lines.h"

enum { SENSOR_BYTES = FRAME_WIDTH * SENSOR_ROWS, FIRST_STACK_BYTES = 2048, STACK_BYTES = 1024 };
enum { L1_BYTES = sizeof(Workspace) + FIRST_STACK_BYTES + (CORES - 1) * STACK_BYTES };

int esp_open(void);
void esp_print(const char *text, int length);

/* The SDK's driver waits for ever on a sensor that is silent, so neither call may return. */
int camera_open(uint8_t *two_frames);
/* Hands the previous frame back, and waits for the next. */
const uint8_t *camera_next(int64_t *t_us);

/* From then on, a part that keeps the main task waiting is announced as the fault, for ever. */
int watchdog_open(const Announcement *about);
void watchdog_await(const char *part);
/* Neither it nor anything after it prints a heading. */
void watchdog_fail(const char *part) __attribute__((noreturn));

int cluster_open(void);
void cluster_update(Estimator *estimator, const uint8_t *frame, int64_t t_us);
