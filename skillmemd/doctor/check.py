"""The result of one check."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from skillmemd.denials import cure_for
from skillmemd.errors import SkillmemError

_MOST_FAULTS = 5


class Check(Struct):
    check: str
    ok: bool
    #: For a failure, one line a fault, each with its cure.
    message: str
    #: It failed until `--fix` ran.
    fixed: bool = False


def run_check(name: str, find_faults: Callable[[], Iterable[str]], all_is_well: str) -> Check:
    try:
        faults = list(dict.fromkeys(find_faults()))
    except SkillmemError as error:
        faults = [str(error)]
    except OSError as error:
        faults = [f"Cannot read {error.filename}: {error.strerror}. {cure_for(error)}"]
    if len(faults) > _MOST_FAULTS:
        faults[_MOST_FAULTS:] = [f"There are {len(faults) - _MOST_FAULTS} more of this kind."]
    return Check(name, not faults, "\n".join(faults) or all_is_well)


def marked_fixed(before: list[Check], after: list[Check]) -> list[Check]:
    failed = {check.check for check in before if not check.ok}
    for check in after:
        check.fixed = check.fixed or (check.ok and check.check in failed)
    return after
