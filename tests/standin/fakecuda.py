"""The stand-in GPU for Python jobs. Calls go straight into C, so they add no frame."""

import ctypes
import os
import select
import sys
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p


def load(name):
    return ctypes.CDLL(os.path.join(os.environ["STANDIN_DIR"], name))


def bind(library, name, result, *arguments):
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments
    return function


job, driver = load("libjob.so"), load("libcuda.so.1")
init, sync, pop, capture_begin = job.job_init, job.job_sync, job.job_pop, job.job_capture_begin
launch = bind(job, "job_launch", None, c_char_p, c_int64, c_uint)
copy = bind(job, "job_copy", None, c_size_t, c_bool)
memset = bind(job, "job_memset", None, c_size_t)
push = bind(job, "job_push", None, c_char_p)
capture_end = bind(job, "job_capture_end", c_void_p)
replay = bind(job, "job_replay", None, c_void_p)
use_stream = bind(job, "job_use_stream", None, c_int)
record_event = bind(job, "job_record_event", None, ctypes.POINTER(c_void_p))
wait_for_event = bind(job, "job_wait_for_event", None, c_void_p)
UNTIL_RELEASED, RELEASES = -1, -2  # as lengths of kernels: see standin.h


def load_torch():
    torch = load("libtorch_cpu.so")
    bind(torch, "torch_begin", c_void_p, c_int, c_char_p, c_int64, c_uint64)
    bind(torch, "torch_end", None, c_void_p)
    return torch


def graph(*kernels):
    capture_begin()
    for name, length in kernels:
        launch(name, length, 1)
    return capture_end()


def ready():
    print("ready", flush=True)


def running():
    """False once the test has said something, or closed the input."""
    return not select.select([sys.stdin], [], [], 0)[0]


def wait():
    """Until the test says something."""
    return os.read(0, 1)
