/* Our own declarations of the PMSIS calls that the firmware makes. Their values are made up. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define INLINE static inline /* the SDK has this name */

/* FreeRTOS, which pmsis.h brings in. */
#define configMINIMAL_STACK_SIZE 128
#define tskIDLE_PRIORITY 0
#define pdPASS 1
long xTaskCreate(void (*entry)(void *), const char *name, uint16_t stack_words, void *argument, unsigned priority,
                 void **handle);

struct pi_device {
    void *config;
};
typedef struct {
    int done;
} pi_task_t;
typedef enum { PI_FREQ_DOMAIN_FC, PI_FREQ_DOMAIN_CL } pi_freq_domain_e;
typedef enum { PI_PMU_DOMAIN_FC } pi_pmu_domain_e;

int pmsis_kickoff(void *entry);
void pmsis_exit(int status);
void *pmsis_l2_malloc(uint32_t size);
int __pi_pmu_voltage_set(pi_pmu_domain_e domain, uint32_t millivolts);
int32_t pi_freq_set(pi_freq_domain_e domain, uint32_t hz);
uint32_t pi_time_get_us(void);
void pi_time_wait_us(int us);
void pi_open_from_conf(struct pi_device *device, void *conf);
pi_task_t *pi_task_block(pi_task_t *task);
void pi_task_wait_on(pi_task_t *task);

struct pi_cluster_conf {
    int id;
};
struct pi_cluster_task {
    void (*entry)(void *);
    void *arg;
    uint32_t stack_size, slave_stack_size;
};
typedef struct {
    void *to;
    const void *from;
    uint32_t size, to_stride, from_stride, length;
} pi_cl_dma_cmd_t;
typedef enum { PI_CL_DMA_DIR_LOC2EXT, PI_CL_DMA_DIR_EXT2LOC } pi_cl_dma_dir_e;

void pi_cluster_conf_init(struct pi_cluster_conf *conf);
int pi_cluster_open(struct pi_device *device);
void *pi_cl_l1_malloc(struct pi_device *device, uint32_t size);
struct pi_cluster_task *pi_cluster_task(struct pi_cluster_task *task, void (*entry)(void *), void *argument);
int pi_cluster_send_task_to_cl(struct pi_device *device, struct pi_cluster_task *task);
void pi_cl_team_fork(int cores, void (*entry)(void *), void *argument);
uint32_t pi_core_id(void);
void pi_cl_dma_cmd(uint32_t l2, uint32_t l1, uint32_t size, pi_cl_dma_dir_e direction, pi_cl_dma_cmd_t *command);
void pi_cl_dma_cmd_2d(uint32_t l2, uint32_t l1, uint32_t size, uint32_t stride, uint32_t length,
                      pi_cl_dma_dir_e direction, pi_cl_dma_cmd_t *command);
void pi_cl_dma_cmd_wait(pi_cl_dma_cmd_t *command);

struct pi_gpio_conf {
    int port;
};
typedef enum { PI_GPIO_A0_PAD_8_A4 } pi_gpio_e;
typedef enum { PI_GPIO_INPUT = 1, PI_GPIO_OUTPUT } pi_gpio_flags_e;
typedef enum { PI_PAD_15_B1_RF_PACTRL3 = 15, PI_PAD_32_A13_TIMER0_CH1 = 32 } pi_pad_e;
typedef enum { PI_PAD_15_B1_GPIO_A3_FUNC1 = 3, PI_PAD_32_A13_GPIO_A18_FUNC1 = 18 } pi_pad_func_e;

void pi_gpio_conf_init(struct pi_gpio_conf *conf);
int pi_gpio_open(struct pi_device *device);
int pi_gpio_pin_configure(struct pi_device *device, pi_gpio_e pin, pi_gpio_flags_e flags);
int pi_gpio_pin_write(struct pi_device *device, pi_gpio_e pin, uint32_t value);
int pi_gpio_pin_read(struct pi_device *device, pi_gpio_e pin, uint32_t *value);
void pi_pad_set_function(pi_pad_e pad, pi_pad_func_e function);

typedef enum { PI_SPI_WORDSIZE_8 = 8 } pi_spi_wordsize_e;
typedef enum { PI_SPI_CS_AUTO, PI_SPI_CS_KEEP, PI_SPI_LINES_SINGLE = 0 } pi_spi_flags_e;
struct pi_spi_conf {
    int itf, cs, polarity, phase, big_endian, max_baudrate;
    pi_spi_wordsize_e wordsize;
};

void pi_spi_conf_init(struct pi_spi_conf *conf);
int pi_spi_open(struct pi_device *device);
void pi_spi_transfer(struct pi_device *device, void *sent, void *received, size_t bits, pi_spi_flags_e flags);
