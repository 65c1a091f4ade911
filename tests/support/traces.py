"""Replays of the three public event logs."""

from statistics import mean

from skillmemd.core.replay import HitRates, replay
from skillmemd.core.trace import parse_trace
from tests.support.reference import SHARED

EVENT_LOGS = ("log-a", "log-b", "transcripts-a")


def mean_hit_rates(config):
    """By policy, in percent."""
    texts = {name: (SHARED / f"traces/{name}.jsonl").read_text() for name in EVENT_LOGS}
    rates = [replay(parse_trace(text, name), config).hit_rate for name, text in texts.items()]
    return {p: 100 * mean(getattr(one, p) for one in rates) for p in HitRates.__struct_fields__}
