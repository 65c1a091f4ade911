"""Analysing skills in a child process, at low priority.

On a thread, this work would hold the interpreter's lock, and every hook would wait for it. The
parent still reads each file, so that the watcher knows the read for our own. The child takes one
skill, answers, and ends when its input does, so it cannot outlive a killed parent.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from msgspec import msgpack

from skillmemd.errors import SkillmemError
from skillmemd.model import Skill
from skillmemd.routing.document import Document
from skillmemd.routing.encoder import Encoder
from skillmemd.routing.postings import postings_of
from skillmemd.skills.files import read_quietly
from skillmemd.skills.reader import MAX_BYTES, UnreadableSkill

#: A skill's ref, path and bytes.
_Job = tuple[str, str, bytes]
#: The content id of what was really read, which may be newer than the catalog, and its analysis.
Analysis = tuple[str, bytes]

#: So few skills take less time than starting a process.
_WORTH_A_PROCESS = 24
#: Any lower a priority, and a busy machine would starve the commands that wait for the index.
_NICENESS = 3


def analyse_words(
    skills: Sequence[Skill], check: Callable[[], None]
) -> Generator[Analysis, None, None]:
    """The postings of each readable skill. `check` raises to stop the work."""
    jobs = _jobs(skills, check)
    if len(skills) < _WORTH_A_PROCESS:
        return (analysis for job in jobs if (analysis := _analyse(job, postings_of)))
    return _in_child(jobs)


def analyse_meaning(
    skills: Sequence[Skill], model: Path, check: Callable[[], None]
) -> Generator[Analysis, None, None]:
    """The vector of each readable skill."""
    return _in_child(_jobs(skills, check), str(model))


def _jobs(skills: Sequence[Skill], check: Callable[[], None]) -> Iterator[_Job]:
    for skill in skills:
        check()
        try:
            data = read_quietly(skill.path, MAX_BYTES + 1)
        except OSError:
            continue
        yield skill.ref, skill.path, data


def _analyse(job: _Job, work: Callable[[Document], bytes]) -> Analysis | None:
    try:
        document = Document.parse(*job)
    except UnreadableSkill:
        return None
    return document.id, work(document)


def _in_child(jobs: Iterable[_Job], *arguments: str) -> Generator[Analysis, None, None]:
    # -P: the daemon may have been started inside a repository, whose modules must not run.
    command = [sys.executable, "-P", "-m", __name__, *arguments]
    try:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            assert child.stdin and child.stdout
            try:
                for ref, path, data in jobs:
                    _send(child.stdin, (os.fsencode(ref), os.fsencode(path), data))
                    if analysis := msgpack.decode(_receive(child.stdout), type=Analysis | None):
                        yield analysis
            finally:
                child.kill()
    except (OSError, EOFError) as error:
        raise SkillmemError(
            f"The indexing process stopped ({error}). `skillmemctl index` tries again."
        ) from None


def _send(stream: IO[bytes], value: object) -> None:
    message = msgpack.encode(value)
    stream.write(len(message).to_bytes(4) + message)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes:
    size = int.from_bytes(stream.read(4))
    message = stream.read(size)
    if not size or len(message) < size:
        raise EOFError("it closed its output")
    return message


def _serve(model: str = "") -> None:
    os.nice(_NICENESS)
    work: Callable[[Document], bytes] = postings_of
    if model:
        work = Encoder(Path(model)).skill_vector
    while True:
        request = _receive(sys.stdin.buffer)
        ref, path, data = msgpack.decode(request, type=tuple[bytes, bytes, bytes])
        _send(sys.stdout.buffer, _analyse((os.fsdecode(ref), os.fsdecode(path), data), work))


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt, SkillmemError):
        _serve(*sys.argv[1:])
