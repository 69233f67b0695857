"""The work that every system does: hash a text of 200 bytes, twice more to check, and commit."""

import hashlib

WARM_UP_TASKS = 10
LONE_TASKS = 50


def input_of(number):
    return {"number": number, "text": f"{number:019} " * 10}


def output_of(given):
    return {"digest": hashlib.sha256(f"{given['number']} {given['text']}".encode()).hexdigest()}


def check(outputs, numbers):
    """Fail unless `outputs` holds the right output for each of these tasks, and nothing else."""
    if outputs != {number: output_of(input_of(number)) for number in numbers}:
        raise SystemExit("some results are missing or wrong")
