"""The evaluator as a process: a job a line in, its findings a line out, until its input ends."""

import os
import sys
from pathlib import Path

import msgspec

from skillmemd.atomic import private_dir
from skillmemd.tokens.evaluator.evaluate import Evaluator
from skillmemd.tokens.evaluator.finding import Job


def main(cache: Path) -> None:
    os.umask(0o077)
    evaluator = Evaluator(private_dir(cache))
    for line in sys.stdin.buffer:
        job = msgspec.json.decode(line, type=Job)
        findings = evaluator.evaluate(job.text, job.source)
        sys.stdout.buffer.write(msgspec.json.encode(findings) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
