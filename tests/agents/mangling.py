"""JSON of the wrong shape, for fuzzing."""

ODD = [None, True, 0, -1, 1e308, 10**40, "", "\0", "\ud800", "~x", "/" * 300, [], [[]], {}, [{}]]


def mangle(value, chance, rate=0.15):
    """A copy in which some values are missing or of another type."""
    if chance.random() < rate:
        return chance.choice(ODD)
    if isinstance(value, dict):
        kept = (key for key in value if chance.random() > rate / 3)
        return {key: mangle(value[key], chance, rate) for key in kept}
    if isinstance(value, list):
        return [mangle(item, chance, rate) for item in value]
    return value
