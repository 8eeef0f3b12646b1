/* A plugin for qemu-aarch64, by version 1 of its interface, that counts how often each block of code runs.
 * At each getppid() it prints a line for each block that ran, then an empty line, and starts again.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Debian ships no header for these. */
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *counter, uint64_t amount);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*callback)(uint64_t, unsigned, int64_t));
size_t qemu_plugin_tb_n_insns(const void *block);
uint64_t qemu_plugin_tb_vaddr(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
const uint32_t *qemu_plugin_insn_data(const void *instruction);

enum { ADD = 0, GETPPID = 173 };

typedef struct block {
    uint64_t address, instructions, vector_instructions, runs;
    struct block *next;
} Block;

int qemu_plugin_version = 1;
static Block *blocks;
static FILE *out;

/* NEON arithmetic, a load or store of NEON structures, or one of 128-bit registers. */
static int is_vector(uint32_t word) {
    return (word & 0x9E000000) == 0x0E000000 || (word & 0xBE000000) == 0x0C000000 ||
           (word & 0xFE800000) == 0x3C800000 || (word & 0xFE000000) == 0xAC000000;
}

static void translated(uint64_t id, void *code) {
    Block *block = malloc(sizeof *block);
    *block = (Block){qemu_plugin_tb_vaddr(code), qemu_plugin_tb_n_insns(code), 0, 0, blocks};
    for (size_t i = 0; i < block->instructions; i++)
        block->vector_instructions += is_vector(*qemu_plugin_insn_data(qemu_plugin_tb_get_insn(code, i)));
    qemu_plugin_register_vcpu_tb_exec_inline(code, ADD, &block->runs, 1);
    blocks = block;
}

static void called(uint64_t id, unsigned processor, int64_t number) {
    if (number != GETPPID) return;
    for (Block *b = blocks; b; b->runs = 0, b = b->next)
        if (b->runs)
            fprintf(out, "%lu %lu %lu\n", b->address, b->runs * b->instructions, b->runs * b->vector_instructions);
    fputs("\n", out);
    fflush(out);
}

int qemu_plugin_install(uint64_t id, const void *about, int count, char **arguments) {
    out = fopen(getenv("COUNTS"), "w");
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return !out;
}
