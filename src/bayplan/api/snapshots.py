"""`snapshot`."""


def snapshot() -> None:
    raise NotImplementedError
