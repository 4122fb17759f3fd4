"""The signatures of src/executor/c_api.cpp."""

import ctypes
import functools
import json
import os
import threading
from collections.abc import Iterator
from ctypes import c_bool, c_char_p, c_double, c_int32, c_size_t, c_void_p
from typing import Any

from kettlecorn import native
from kettlecorn.executor import errors

_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "kc_kernel_open": (c_char_p, [c_char_p, c_size_t, c_int32, c_void_p, c_void_p]),
    "kc_kernel_close": (None, [c_void_p]),
    "kc_kernel_decode": (c_char_p, [c_void_p, c_void_p, c_void_p]),
    "kc_kernel_launch": (
        c_char_p,
        [c_void_p, c_void_p, c_size_t, c_int32, c_int32, c_int32, c_int32, c_double, c_void_p, c_bool],
    ),
    "kc_kernel_check_addresses": (c_char_p, [c_void_p, c_void_p, c_size_t, c_int32, c_int32, c_int32]),
    "kc_kernel_capacity": (c_char_p, [c_void_p, c_void_p, c_size_t, c_int32, c_int32, c_int32, c_void_p, c_void_p]),
    "kc_kernel_count": (c_char_p, [c_void_p, c_void_p, c_size_t, c_int32, c_int32, c_int32, c_void_p]),
    "kc_shadow_open": (c_void_p, [c_void_p, c_size_t, c_size_t]),
    "kc_shadow_close": (None, [c_void_p]),
    "kc_shadow_mark": (c_char_p, [c_void_p, c_void_p, c_size_t]),
    "kc_shadow_forget": (None, [c_void_p, c_bool]),
    "kc_shadow_stores": (c_char_p, [c_void_p, c_void_p, c_void_p]),
    "kc_shadow_check": (c_char_p, [c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, c_void_p]),
}


# The library lets go of the GIL, but its kernels and shadows serve one caller at a time, as a GPU's stream does.
lock = threading.RLock()


def _renew_lock() -> None:
    global lock
    lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


@functools.cache
def library() -> ctypes.CDLL:
    loaded = native.library()
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


class Signals:
    """Lets Python's signal handlers run during a long launch, so that Ctrl-C stops it."""

    _CALLBACK = ctypes.CFUNCTYPE(c_bool)

    def __init__(self) -> None:
        self.raised: list[BaseException] = []
        # A handler may raise on entry to a function, before any `try`. A generator is resumed inside its own.
        answers = self._answers(self.raised)
        next(answers)
        self.should_stop = self._CALLBACK(answers.__next__)

    @staticmethod
    def _answers(raised: list[BaseException]) -> Iterator[bool]:
        try:
            while True:
                yield False
        except GeneratorExit:
            raise
        except BaseException as error:
            raised.append(error)
        yield True


def check(failure: bytes | None) -> None:
    if failure is not None:
        raise errors.from_report(**json.loads(failure))
