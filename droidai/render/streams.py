import os
import sys


def write_line(text: str, stderr: bool = False) -> None:
    """A reader that has gone, such as `head`, must not end the run or change its exit code."""
    stream = sys.stderr if stderr else sys.stdout
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not stderr and not isinstance(error, BrokenPipeError):
            raise
