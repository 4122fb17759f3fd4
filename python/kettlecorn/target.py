"""The GPU that code is written for where there is none. Its figures are those of src/spec/target.hpp."""

import ctypes

from kettlecorn import native


class Target(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("major", ctypes.c_int),
        ("minor", ctypes.c_int),
        ("multiprocessors", ctypes.c_int),
        ("warp_size", ctypes.c_int),
        ("threads_per_block", ctypes.c_int),
        ("threads_per_multiprocessor", ctypes.c_int),
        ("blocks_per_multiprocessor", ctypes.c_int),
        ("registers_per_multiprocessor", ctypes.c_int),
        ("shared_memory_per_block", ctypes.c_int),
        ("shared_memory_per_multiprocessor", ctypes.c_int),
        ("l2_cache", ctypes.c_int64),
        ("memory", ctypes.c_int64),
        ("max_grid", ctypes.c_int32 * 3),
    )


GPU: Target = ctypes.CFUNCTYPE(ctypes.POINTER(Target))(("kc_default_target", native.library()))().contents
