"""Runs the core, cross-compiled for rv32imc, in Unicorn, and counts what each of its cores does."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import unicorn
from unicorn import riscv_const as registers

from ringnavd.deck import layout, sources

TOOLS = "riscv64-unknown-elf-"
FLAGS = ["-march=rv32imc", "-mabi=ilp32", "-ffreestanding", "-nostdlib", "-Werror", "-Wl,-e,update,--no-relax"]
MEMORY_BYTES, STACK_BYTES, RETURN = 1 << 20, 4096, 0x100
CLOCK_HZ = 175e6
# The GAP8's simulator took 0.14 cycles for each instruction of work that was spread evenly over eight cores.
CYCLES_AN_INSTRUCTION = 0.14 * layout.CORES
DIVISION_CYCLES, LONG_PRODUCT_CYCLES, FORK_CYCLES = 35, 5, 500
DMA_CYCLES, DMA_ROW_CYCLES, DMA_BYTES_A_CYCLE = 100, 4, 4


@dataclass
class Cost:
    serial: int = 0  # instructions
    parallel: int = 0
    cycles: float = 0  # of the serial parts, and of the busiest core in each parallel one

    @property
    def rate_hz(self):
        return CLOCK_HZ / self.cycles


class Emulator:
    def __init__(self, folder, lens, weights):
        code, self.build = sources.with_tables(sources.core_sources(), lens, weights, calibrated=True, first_row=0)
        files, elf = [*sources.write(code, folder), Path(__file__).with_name("rv32.c")], folder / "core.elf"
        _tool("gcc", *sources.C_FLAGS, *FLAGS, f"-I{folder}", "-o", elf, *files, "-lgcc")
        _tool("objcopy", "-O", "binary", elf, folder / "core.bin")
        symbols = [line.split() for line in _tool("nm", "-S", elf).splitlines()]
        self.at = {words[3]: int(words[0], 16) for words in symbols if len(words) == 4}
        self.sizes = {words[3]: int(words[1], 16) for words in symbols if len(words) == 4}
        image = (folder / "core.bin").read_bytes()
        self.image_bytes = len(image)
        self.machine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        self.machine.mem_map(0, MEMORY_BYTES)
        self.machine.mem_write(min(self.at.values()), image)
        self.machine.hook_add(unicorn.UC_HOOK_BLOCK, self._block)
        self._actions = {self.at["next_core"]: self._next_core, self.at["join"]: self._join}
        self._actions[self.at["port_fetch_rows"]] = self._copy
        self._block_costs = {}
        self.stack_bytes = 0  # of the first core, which runs the serial parts, and its share of each job on top
        self.job_stack_bytes = 0

    def update(self, frame, t_us):
        """The estimate, the console line and the cost."""
        machine = self.machine
        self._cost, self._cores, self._job = Cost(), [], None
        self._instructions = self._waits = 0
        machine.mem_write(self.at["frame"], frame.tobytes())
        for register, value in ("SP", MEMORY_BYTES), ("RA", RETURN), ("A0", t_us):
            machine.reg_write(getattr(registers, f"UC_RISCV_REG_{register}"), value)
        machine.emu_start(self.at["update"], RETURN)
        self._end_stretch()
        estimate = np.frombuffer(machine.mem_read(self.at["estimator"], layout.ESTIMATE.itemsize), layout.ESTIMATE)
        text = machine.mem_read(self.at["text"], self.sizes["text"]).partition(b"\0")[0].decode()
        return estimate.reshape(()), text, self._cost

    def _block(self, machine, address, size, _):
        if (cost := self._block_costs.get(address)) is None:
            cost = self._block_costs[address] = _block_cost(machine.mem_read(address, size))
        self._instructions += cost[0]
        self._waits += cost[1]
        if address in self._actions:
            self._actions[address]()

    def _argument(self, index):
        return self.machine.reg_read(registers.UC_RISCV_REG_A0 + index)

    def _copy(self):
        to, source, row_bytes, rows, stride = map(self._argument, range(5))
        span = self.machine.mem_read(source, (rows - 1) * stride + row_bytes)
        self.machine.mem_write(to, b"".join(span[row * stride :][:row_bytes] for row in range(rows)))
        self._waits += DMA_CYCLES + rows * (DMA_ROW_CYCLES + row_bytes / DMA_BYTES_A_CYCLE)

    def _end_stretch(self):
        cycles = CYCLES_AN_INSTRUCTION * self._instructions + self._waits
        if self._job:
            self._cost.parallel += self._instructions
            self._cores.append(cycles)
            self.job_stack_bytes = max(self.job_stack_bytes, self._used_below(self._top))
        else:
            self._cost.serial += self._instructions
            self._cost.cycles += cycles
        self._instructions = self._waits = 0

    def _next_core(self):
        self._end_stretch()
        self._job = self._argument(0)
        self._top = self.machine.reg_read(registers.UC_RISCV_REG_SP)
        self.stack_bytes = max(self.stack_bytes, self._used_below(MEMORY_BYTES))
        self.machine.mem_write(self._top - STACK_BYTES, bytes(STACK_BYTES))

    def _join(self):
        self._end_stretch()
        self._cost.cycles += max(self._cores) + FORK_CYCLES
        self._cores, self._job = [], None

    def _used_below(self, top):
        return len(self.machine.mem_read(top - STACK_BYTES, STACK_BYTES).lstrip(b"\0"))


def _block_cost(code):
    """How many instructions, and the cycles that the slow ones add."""
    instructions = waits = at = 0
    while at < len(code):
        word = int.from_bytes(code[at : at + 4], "little")
        if word & 0xFE00007F == 0x02000033 and (operation := word >> 12 & 7):  # the M extension, but for `mul`
            waits += (DIVISION_CYCLES if operation >= 4 else LONG_PRODUCT_CYCLES) - 1
        instructions, at = instructions + 1, at + (4 if word & 3 == 3 else 2)
    return instructions, waits


def _tool(name, *arguments):
    done = subprocess.run([TOOLS + name, *map(str, arguments)], capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout
