"""The one step of a kernel that must not be compiled."""


def check_interrupts() -> None:
    """Raise KeyboardInterrupt after Ctrl-C, or SystemExit in a daemon thread at exit.

    The interpreter looks for both whenever it enters a Python function, so this needs no body.
    Compiled code can ask only for the first.
    """
