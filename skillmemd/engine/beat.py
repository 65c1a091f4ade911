"""The two-second beat of all that the daemon does unprompted."""

import anyio

BEAT_S = 2.0


async def next_beat() -> None:
    """All callers wake together: waking costs an idle daemon more than what it then does."""
    await anyio.sleep_until((anyio.current_time() // BEAT_S + 1) * BEAT_S)
