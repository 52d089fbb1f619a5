"""`route`."""


def route() -> None:
    raise NotImplementedError
