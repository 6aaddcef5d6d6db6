"""Work in a forked process, which can be killed at a chosen system call."""

import itertools
import multiprocessing
import os
import signal
import sys


def started(work, *args):
    process = multiprocessing.get_context("fork").Process(target=work, args=args)
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def die_at_system_call(number, change, gallery):
    calls = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__module__ in ("posix", "fcntl") and next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    change(gallery)
