"""Arrays that lie against pages which cannot be touched, so that a stray access is a crash."""

import ctypes
import math
import mmap

import numpy as np


class Fenced:
    def __init__(self, size):
        page = mmap.PAGESIZE
        whole = np.frombuffer(mmap.mmap(-1, (size // page + 3) * page), np.uint8)
        protect = ctypes.CDLL(None).mprotect
        protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        for fence in (whole[:page], whole[-page:]):
            assert protect(fence.ctypes.data, page, 0) == 0
        self._bytes = whole[page:-page]

    def array(self, shape, dtype, at_end):
        """An array that ends where the second fence starts, or starts where the first ends."""
        elements, count = self._bytes.view(dtype), math.prod(shape)
        return (elements[-count:] if at_end else elements[:count]).reshape(shape)
