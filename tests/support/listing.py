"""The plainest way to sort rows, to hold the quick ways against."""


def in_order(rows, order):
    """Equals keep their places, and None is the greatest."""

    def key(row):
        value = getattr(row, order.field)
        return (1,) if value is None else (0, value)

    return sorted(rows, key=key, reverse=order.is_descending)
