"""A fake Crazyflie with an AI-deck: its console, its deck memory and the bootloaders' greetings."""

import re
import struct
from collections import deque

from deck.films import BUILD, console
from links.fake_crazyflie import LINK, MEMORY, FakeCrazyflie

BASE, COMMANDS = 0x20000000, 0x1020


class FakeDeck(FakeCrazyflie):
    """From each connection, it says its build and a heading over and over, or else plays `lines` in real time."""

    def __init__(self, lines=None, has_deck=True, lists_deck=True):
        super().__init__(params={"deck.bcAI": int(has_deck)})
        self.build, self.lists_deck = BUILD, lists_deck
        self.stalls_at, self.boots_new_image, self.camera_works = None, True, True
        self.image, self.size, self.in_bootloader, self.restarts = bytearray(), None, False, 0
        self.lines, self._playing, self._from_s, self._said_s = lines, deque(), 0, 0
        self.idle_packets = False
        self.handlers |= {
            (LINK, 3): self._boot,
            (MEMORY, 0): self._list,
            (MEMORY, 1): self._read,
            (MEMORY, 2): self._write,
        }

    def play(self, lines):
        with self.lock:
            self._playing, self._from_s = deque(lines), None

    def tick(self, now_s):
        super().tick(now_s)
        self._from_s = now_s if self._from_s is None else self._from_s
        while self._playing and self._from_s + self._playing[0][0] <= now_s:
            self.print(self._playing.popleft()[1])
        if self.lines is None and self.build and self._greeted and now_s > self._said_s + 0.2:
            self._said_s = now_s
            for _, text, _ in console(1 + self.camera_works, build=self.build):
                self.print(text)

    _greeted = False

    def _greet(self, data):
        self._greeted = True
        self.play(self.lines or [])
        return super()._greet(data)

    def _boot(self, data):
        self._greeted = False
        if data[1:] == b"\xff":
            return data + b"\x01\x02\x03\x04"
        if data[1:] == b"\x10":
            return data + struct.pack("<4H12xB", 1024, 10, 232, 108, 0x10)
        if data[1:] == b"\x12":
            return b"\0\0"
        if data[1:] == b"\xf0\x01":
            self.restarts, self.in_bootloader = self.restarts + 1, False
            if len(self.image) == self.size and self.boots_new_image:
                self.build = re.search(rb"ringnavd-build:(\w{16})", self.image)[1].decode()
        return None

    def _list(self, data):
        return b"\x01\x01" if data[0] == 1 else struct.pack("<BBBI8x", 2, 0, 0x19, 0x1000)

    def _read(self, data):
        _, address, length = struct.unpack("<BIB", data)
        record = struct.pack("<BBIII18s", 0x1B | 0x40 * self.in_bootloader, 2, 0, 0, BASE, b"bcAI:gap8")
        table = (b"\x03" + bytes(32) + record * self.lists_deck).ljust(257, b"\0")
        return data[:5] + b"\0" + table[address : address + length]

    def _write(self, data):
        address, content = int.from_bytes(data[1:5], "little"), data[5:]
        if address == COMMANDS + 4:
            self.in_bootloader = content == b"\x02"
        elif address == COMMANDS:
            self.size = int.from_bytes(content, "little")
        else:
            assert self.in_bootloader and self.size % 4 == 0
            if self.stalls_at and len(self.image) >= self.stalls_at * self.size:
                return None
            self.image[address - BASE :] = content
        return data[:5] + b"\0"
