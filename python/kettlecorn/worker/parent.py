"""The warm process that workers are forked from. Its arguments are its folder and the modules to import."""

import contextlib
import fcntl
import functools
import gc
import importlib
import os
import select
import shutil
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from typing import NoReturn

from kettlecorn import native
from kettlecorn.worker.calls import prepare_calls
from kettlecorn.worker.channel import Channel
from kettlecorn.worker.huge_pages import move_to_huge_pages
from kettlecorn.worker.serve import Setup, serve

CONTROL_DESCRIPTOR = 3
_FORKS_WORTH_HUGE_PAGES = 64  # moving to them takes a quarter of a second


def _leave(folder: str) -> NoReturn:
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


@contextlib.contextmanager
def _leaving_with_executable(folder: str) -> Iterator[None]:
    """For while nobody reads the socket. A signal does it, since a process with threads cannot safely fork."""
    hang_up = select.poll()
    hang_up.register(CONTROL_DESCRIPTOR, select.POLLHUP)

    def look(*_: object) -> None:
        if hang_up.poll(0):
            _leave(folder)

    flags = fcntl.fcntl(CONTROL_DESCRIPTOR, fcntl.F_GETFL)
    signal.signal(signal.SIGIO, look)
    signal.siginterrupt(signal.SIGIO, False)
    fcntl.fcntl(CONTROL_DESCRIPTOR, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(CONTROL_DESCRIPTOR, fcntl.F_SETFL, flags | os.O_ASYNC)
    look()
    yield
    fcntl.fcntl(CONTROL_DESCRIPTOR, fcntl.F_SETFL, flags)
    signal.signal(signal.SIGIO, signal.SIG_IGN)


def _warm_up(modules: list[str]) -> None:
    gc.disable()
    native.library()
    for name in modules:
        module = importlib.import_module(f"kettlecorn.worker.{name}")
        if hasattr(module, "warm_up"):
            module.warm_up()
    prepare_calls()
    gc.freeze()  # or every worker's collector would copy the pages that it visits
    gc.enable()


@functools.cache
def _import_for_tasks(name: str) -> None:
    if "torch" in sys.modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
        gc.freeze()


def _fork(control: Channel, setup: Setup, descriptors: list[int]) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            control.close()
            serve(setup, *descriptors)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    for descriptor in descriptors:
        os.close(descriptor)
    return pid


def _reap(pid: int) -> int:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError):
            kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def main() -> None:
    folder, *modules = sys.argv[1:]
    warnings.simplefilter("ignore")
    os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"  # or what imports pyarrow could not be preloaded
    control = Channel(CONTROL_DESCRIPTOR)
    with _leaving_with_executable(folder):
        _warm_up(modules)
    workers: set[int] = set()
    forks = 0
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            request, descriptors = control.receive()
            if "fork" in request:
                for name in request["imports"]:
                    _import_for_tasks(name)
                forks += 1
                if forks == _FORKS_WORTH_HUGE_PAGES:
                    move_to_huge_pages()
                pid = _fork(control, request["fork"], descriptors)
                workers.add(pid)
                control.send(pid)
            else:
                workers.remove(request["reap"])
                control.send(_reap(request["reap"]))
    for pid in workers:
        _reap(pid)
    _leave(folder)
