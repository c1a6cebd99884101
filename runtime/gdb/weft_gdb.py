"""gdb commands for Weft's user threads. Load with `source`, then see `help weft`.

It needs neither symbols nor types: runtime/src/diag/debug_layout.cc describes the runtime's
structures in an ELF section. It only reads, so it works on a core file and cannot harm a live
process.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import gdb
import gdb.unwinder

LAYOUT_VERSION = 2

# Parts of a thread's word.
LIVE = 1
PARKED = 2
KERNEL = 32
CLASS_SHIFT = 16

NAME_SIZE = 32
CORE_NAMES = {0: "shared", -2: "background"}


class Layout(NamedTuple):
    """DebugLayout, word for word. From `thread_older_record` on they are offsets, but the last."""

    version: int
    newest_record: int
    epoch: int
    saved_registers_size: int
    thread_older_record: int
    thread_serial: int
    thread_epoch: int
    thread_word: int
    thread_name: int
    thread_stack: int
    thread_registers: int
    thread_core: int
    thread_thread_pointer: int
    thread_awaited_fd: int
    core_id: int
    core_kernel_thread: int
    core_running: int
    core_activity: int
    core_occupants: int
    core_suspended_on: int
    slots: int


@dataclass
class UserThread:
    id: int
    name: str
    state: str
    thread_class: int
    core: str
    # Empty for a hosted thread, which stays on the stack that it came with.
    stack: range
    # Its registers are in that kernel thread, or else saved; neither if it has no frames.
    kernel_thread: gdb.InferiorThread | None = None
    saved: dict[str, int] | None = None


# ---- Reading the runtime ----


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", read(address, 8 * count))


def read_word(address: int) -> int:
    return read_words(address, 1)[0]


def read_int(address: int) -> int:
    return int.from_bytes(read(address, 4), "little", signed=True)


def printable(name: bytes) -> str:
    return "".join(chr(b) if 32 <= b < 127 and b != ord("\\") else f"\\x{b:02x}" for b in name)


def find_layout() -> Layout:
    if not gdb.selected_inferior().threads():
        raise gdb.GdbError("There is no process: run or attach to one, or open a core file.")
    sections = gdb.execute("info files", to_string=True)
    layouts = []
    for start in re.findall(r"(0x[0-9a-f]+) - 0x[0-9a-f]+ is weft_debug\b", sections):
        version = read_word(int(start, 16))
        if not 1 <= version <= LAYOUT_VERSION:
            raise gdb.GdbError(
                f"This script reads layouts up to {LAYOUT_VERSION} and the program has layout "
                f"{version}: use the script that came with its Weft."
            )
        layout = Layout(*read_words(int(start, 16), len(Layout._fields)))
        # Layout 1 holds the newest record's address itself, and later ones say where that is.
        if version > 1:
            layout = layout._replace(newest_record=read_word(layout.newest_record))
        layouts.append(layout)
    if not layouts:
        raise gdb.GdbError(
            "Weft's runtime is not loaded. For a core file, give gdb the same program and "
            "libraries that dumped it."
        )
    # A program may hold a copy that it never uses.
    return max(layouts, key=lambda layout: layout.newest_record != 0)


def saved_registers(layout: Layout, address: int) -> dict[str, int]:
    """The registers at the return from the call of Boost's jump_fcontext that saved them there."""
    top = address + layout.saved_registers_size
    if "aarch64" in gdb.selected_inferior().architecture().name():
        names = [f"x{number}" for number in range(19, 31)] + ["pc"]
        values = read_words(address + 0x40, len(names))
    else:
        # Boost's versions differ only in what they keep below these.
        names = ["r12", "r13", "r14", "r15", "rbx", "rbp", "rip"]
        values = read_words(top - 8 * len(names), len(names))
    return dict(zip(names, values), sp=top)


@contextmanager
def keeping_selection() -> Iterator[None]:
    thread = gdb.selected_thread()
    level = gdb.selected_frame().level()
    try:
        yield
    finally:
        thread.switch()
        gdb.execute(f"select-frame level {level}")


def kernel_stack_pointers() -> list[tuple[int, gdb.InferiorThread]]:
    """Each kernel thread, with its stack pointer."""
    pointers = []
    with keeping_selection():
        for thread in gdb.selected_inferior().threads():
            thread.switch()
            pointers.append((int(gdb.newest_frame().read_register("sp")), thread))
    return pointers


def resident_state(layout: Layout, core: int, record: int, word: int) -> str | None:
    """The thread's state if it has a slot on that core."""
    occupants = read_words(core + layout.core_occupants, layout.slots)
    if record not in occupants:
        return None
    suspended_on = read_word(core + layout.core_suspended_on + 8 * occupants.index(record))
    return "blocked" if word == suspended_on else "runnable"


def describe(
    layout: Layout, record: int, pointers: list[tuple[int, gdb.InferiorThread]]
) -> UserThread:
    word = read_word(record + layout.thread_word)
    core = read_word(record + layout.thread_core)
    serial = read_int(record + layout.thread_serial)
    is_hosted = read_word(record + layout.thread_thread_pointer) != 0
    name = printable(read(record + layout.thread_name, NAME_SIZE).partition(b"\0")[0])
    bottom, size = read_words(record + layout.thread_stack, 2)
    thread = UserThread(
        id=serial,
        name=name or f"unnamed-{serial}",
        state="kernel thread" if is_hosted else "not started",
        thread_class=word >> CLASS_SHIFT & 0xFF,
        core="-",
        stack=range(bottom, bottom + size),
    )
    if core == 0:
        return thread

    resident = resident_state(layout, core, record, word)
    thread.state = "parked" if word & PARKED else resident or "runnable"
    if resident:
        core_id = read_int(core + layout.core_id)
        thread.core = CORE_NAMES.get(core_id, str(core_id))

    # A core with nothing to run polls on the stack of the thread that ran last.
    holders = [holder for pointer, holder in pointers if pointer in thread.stack]
    is_last_run = read_word(core + layout.core_running) == record
    if is_last_run and read_word(core + layout.core_activity) % 2 == 1:
        thread.state = "running"
        # By its stack if possible, since gdb may see other thread ids than a container does.
        tid = read_int(core + layout.core_kernel_thread)
        holders += [holder for _, holder in pointers if holder.ptid[1] == tid]
    elif thread.state != "runnable":
        fd = read_int(record + layout.thread_awaited_fd)
        if is_hosted or fd >= 0:
            thread.state = "I/O" if is_hosted else f"I/O on fd {fd}"

    if holders:
        thread.kernel_thread = holders[0]
    elif thread.state != "running":
        thread.saved = saved_registers(layout, read_word(record + layout.thread_registers))
    return thread


def user_threads(ids: list[str]) -> list[UserThread]:
    """Those with the given ids; with none, all."""
    layout = find_layout()
    pointers = kernel_stack_pointers()
    epoch = read_int(layout.epoch)
    threads = []
    seen = set()
    record = layout.newest_record
    # A program that has crashed may have overwritten anything.
    while record != 0 and record not in seen:
        seen.add(record)
        try:
            is_live = read_word(record + layout.thread_word) & (LIVE | KERNEL) == LIVE
            if is_live and read_int(record + layout.thread_epoch) == epoch:
                threads.append(describe(layout, record, pointers))
        except gdb.MemoryError as error:
            gdb.write(f"Skipping the thread whose record is at {record:#x}: {error}\n", gdb.STDERR)
        record = read_word(record + layout.thread_older_record)

    by_id = {str(thread.id): thread for thread in sorted(threads, key=lambda thread: thread.id)}
    for wanted in ids:
        if wanted not in by_id:
            raise gdb.GdbError(f"There is no user thread {wanted}: see `weft threads`.")
    return [by_id[wanted] for wanted in ids or by_id]


# ---- Showing gdb a suspended thread ----


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class Graft(gdb.unwinder.Unwinder):
    """Makes a suspended thread's frames the callers of a kernel thread's innermost frame."""

    def __init__(self) -> None:
        super().__init__("weft")
        self.registers: dict[str, int] | None = None
        # The stack pointer and program counter of that frame.
        self.onto = (0, 0)

    def __call__(self, pending_frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if self.registers is None:
            return None
        sp, pc = pending_frame.read_register("sp"), pending_frame.read_register("pc")
        if (int(sp), int(pc)) != self.onto:
            return None
        # gdb stops at a caller that is further down the stack than its callee.
        below = gdb.Value(self.registers["sp"] - 8).cast(sp.type)
        info = pending_frame.create_unwind_info(FrameId(below, pc))
        for name, value in self.registers.items():
            info.add_saved_register(name, gdb.Value(value).cast(sp.type))
        return info


GRAFT = Graft()


@contextmanager
def frames_of(thread: UserThread) -> Iterator[int]:
    """Has gdb's stack be the thread's. Yields how many frames at its top are not."""
    with keeping_selection():
        if thread.kernel_thread is not None:
            thread.kernel_thread.switch()
            yield 0
            return
        frame = gdb.newest_frame()
        GRAFT.onto = (int(frame.read_register("sp")), frame.pc())
        foreign = 1
        while frame.type() == gdb.INLINE_FRAME and (older := frame.older()) is not None:
            frame, foreign = older, foreign + 1
        # The innermost frame may be that of main().
        past_main = gdb.parameter("backtrace past-main")
        gdb.execute("set backtrace past-main on")
        GRAFT.registers = thread.saved
        gdb.invalidate_cached_frames()
        try:
            yield foreign
        finally:
            GRAFT.registers = None
            gdb.execute(f"set backtrace past-main {'on' if past_main else 'off'}")
            gdb.invalidate_cached_frames()


def has_frames(thread: UserThread) -> bool:
    return thread.kernel_thread is not None or thread.saved is not None


def backtrace(thread: UserThread) -> str:
    if not has_frames(thread):
        return "No frames.\n" if thread.state == "not started" else "See `info threads`.\n"
    with frames_of(thread) as foreign:
        text = gdb.execute("backtrace", to_string=True)
    frames = re.split(r"^#\d+ +", text, flags=re.MULTILINE)[1 + foreign :]
    return "".join(f"#{level:<2} {frame}" for level, frame in enumerate(frames))


# ---- Completing a core file ----


def add_stacks(path: str, stacks: list[range]) -> None:
    """Copies them from the process into an ELF core file that has room for them."""
    loadable, page = 1, 4096
    with open(path, "r+b") as core:
        table, entry_size, entries = struct.unpack("<32xQ14xHH", core.read(58))
        segments = []
        for index in range(entries):
            core.seek(table + index * entry_size)
            kind, offset, address, size = struct.unpack("<I4xQQ8xQ", core.read(40))
            if kind == loadable:
                segments.append((range(address, address + size), offset))
        for stack in filter(None, stacks):
            holding = [segment for segment in segments if stack.start in segment[0]]
            if not holding:
                raise gdb.GdbError(f"{path} has no room for the stack at {stack.start:#x}.")
            addresses, offset = holding[0]
            for address in stack[::page]:
                # The file stays sparse where the thread has not been.
                if (data := read(address, page)) != bytes(page):
                    core.seek(offset + address - addresses.start)
                    core.write(data)


# ---- Commands ----


class Weft(gdb.Command):
    """Examine Weft's user threads."""

    def __init__(self) -> None:
        super().__init__("weft", gdb.COMMAND_STACK, prefix=True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        raise gdb.GdbError("Usage: weft threads|backtrace|frame|gcore; see `help weft`.")


class Threads(gdb.Command):
    """List user threads.

    Usage: weft threads [ID...]
    The column Kernel has gdb's number for the kernel thread that is on the user thread's stack.
    """

    def __init__(self) -> None:
        super().__init__("weft threads", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        threads = user_threads(argument.split())
        row = "{:<6} {:<14} {:<10} {:<6} {:<6} {}\n"
        gdb.write(row.format("Id", "State", "Core", "Kernel", "Class", "Name"))
        for thread in threads:
            kernel = thread.kernel_thread.num if thread.kernel_thread else "-"
            cells = thread.id, thread.state, thread.core, kernel, thread.thread_class, thread.name
            gdb.write(row.format(*cells))


class Backtrace(gdb.Command):
    """Print the backtraces of user threads; with no ID, of all.

    Usage: weft backtrace [ID...]
    """

    def __init__(self) -> None:
        super().__init__("weft backtrace", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        for thread in user_threads(argument.split()):
            gdb.write(f'\nUser thread {thread.id} "{thread.name}" ({thread.state}):\n')
            gdb.write(backtrace(thread))


class Frame(gdb.Command):
    """Run a command in one frame of a user thread.

    Usage: weft frame ID LEVEL [COMMAND]
    LEVEL is as in `weft backtrace`. COMMAND is `info locals` by default, and must not resume the
    program or call its functions.
    """

    def __init__(self) -> None:
        super().__init__("weft frame", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        words = argument.split(maxsplit=2)
        if len(words) < 2 or not words[1].isdecimal():
            raise gdb.GdbError("Usage: weft frame ID LEVEL [COMMAND]")
        thread = user_threads(words[:1])[0]
        if not has_frames(thread):
            raise gdb.GdbError(f"User thread {thread.id} has no frames: it is {thread.state}.")
        with frames_of(thread) as foreign:
            try:
                gdb.execute(f"select-frame level {foreign + int(words[1])}")
            except gdb.error:
                raise gdb.GdbError(f"User thread {thread.id} has no frame {words[1]}.") from None
            try:
                gdb.execute(words[2] if len(words) > 2 else "info locals")
            except gdb.error as error:
                raise gdb.GdbError(str(error)) from None


class Gcore(gdb.Command):
    """Write a core file that has the stacks of user threads.

    Usage: weft gcore FILE
    gdb's own gcore may warn that a memory read failed, and leave them out.
    """

    def __init__(self) -> None:
        super().__init__("weft gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not argument:
            raise gdb.GdbError("Usage: weft gcore FILE")
        stacks = [thread.stack for thread in user_threads([])]
        path = os.path.expanduser(argument)
        try:
            gdb.execute(f"gcore {path}")
            add_stacks(path, stacks)
        except (gdb.error, OSError) as error:
            raise gdb.GdbError(str(error)) from None
        gdb.write("Added the stacks of the user threads.\n")


gdb.unwinder.register_unwinder(None, GRAFT, replace=True)
Weft()
Threads()
Backtrace()
Frame()
Gcore()
