"""Looking a key up in a large constant table, in the way that each engine runs fastest.

Each function takes the key's expression, an index for each literal, and a prefix for the names that
it introduces. Its expression gives the key's index, or NULL.
"""

from collections import defaultdict

RADIX = 32


def write_join_lookup(key: str, indices: dict[str, int], alias: str) -> str:
    """For engines that turn a correlated subquery into a hash join."""
    rows = ", ".join(f"({literal}, {index})" for literal, index in indices.items())
    table = f"(VALUES {rows}) AS {alias}_table({alias}_key, {alias}_index)"
    return f"(SELECT {alias}_index FROM {table} WHERE {alias}_key = {key})"


def write_map_lookup(key: str, indices: dict[str, int], alias: str) -> str:
    entries = ", ".join(f"{literal}, {index}" for literal, index in indices.items())
    return f"try_element_at(map({entries}), {key})"


def write_digit_lookup(key: str, indices: dict[str, int], alias: str) -> str:
    """For engines that hash only IN lists. Each CASE gives one digit of the index plus one."""
    digits, unit, max_index = [], 1, max(indices.values())
    while unit <= max_index + 1:
        literals_by_digit = defaultdict[int, list[str]](list)
        for literal, index in indices.items():
            literals_by_digit[(index + 1) // unit % RADIX].append(literal)
        branches = "".join(
            f"WHEN {key} IN ({', '.join(literals)}) THEN {digit * unit}\n"
            for digit, literals in literals_by_digit.items()
            if digit
        )
        digits += [f"CASE {branches}ELSE 0 END"] if branches else []
        unit *= RADIX
    return f"(nullif({' + '.join(digits)}, 0) - 1)"
