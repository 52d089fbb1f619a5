"""The benchmark's output: a line for each figure, with its target where it has one."""


def report(subject: str, text: str) -> None:
    print(f"{subject:<20}{text}", flush=True)


def judged(subject: str, text: str, target: str, *, met: bool) -> bool:
    report(subject, f"{text}; target {target}: {'met' if met else 'MISSED'}")
    return met
