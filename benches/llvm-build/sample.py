"""Times the same randomly chosen source files in the build folders `plain` and `build`, which is ours."""

import itertools
import json
import math
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

GENERATOR = re.compile(r"^cd .*(-tblgen |GenerateVersionFromVCS|bundle_resources)")
SKIPPED_WEIGHT = 0.7


def commands(folder: str, target: str) -> list[str]:
    listing = subprocess.check_output(["ninja", "-C", folder, "-t", "commands", target], text=True)
    return listing.splitlines()


def source_of(command: str) -> str | None:
    words = command.split()
    return words[-1] if words[-2:-1] == ["-c"] else None


def cpu_seconds(folder: str, command: str) -> float:
    child = subprocess.Popen(command, shell=True, cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"error: this failed in {folder}: {command}")
    return usage.ru_utime + usage.ru_stime


def stratify(steps: list[str], weight: Callable[[str], float], count: int) -> list[list[str]]:
    """Cuts `steps` into `count` runs of about equal weight, each of two steps or more."""
    strata, left, start = [], sum(map(weight, steps)), 0
    for to_come in reversed(range(count)):
        end, taken = start, 0.0
        while end < len(steps) - 2 * to_come and (end < start + 2 or taken < left / (to_come + 1) or not to_come):
            taken += weight(steps[end])
            end += 1
        strata.append(steps[start:end])
        left, start = left - taken, end
    return strata


def main() -> None:
    request = json.loads(sys.argv[1])
    plain, lean = commands("plain", "install"), commands("build", "distribution")
    population = sorted(step for step in plain if source_of(step))
    shared = {source_of(step) for step in population}
    ours = {source_of(step): step for step in lean if source_of(step)}
    pool = ThreadPoolExecutor(int(os.environ["jobs"]))

    def total(folder: str, steps: Iterable[str]) -> float:
        return sum(pool.map(lambda step: cpu_seconds(folder, step), steps))

    def time_pair(step: str, plain_first: bool) -> dict[str, str | float | None]:
        sides = [("plain", "plain", step), ("lean", "build", ours.get(source_of(step)))]
        started = time.monotonic()
        # The second of the two finds the headers in memory, so they take turns.
        ordered = sides if plain_first else reversed(sides)
        times = {side: command and cpu_seconds(folder, command) for side, folder, command in ordered}
        return {"source": source_of(step), "wall": time.monotonic() - started, **times}

    def size(step: str) -> int:
        # The few generated files are not written yet.
        return os.path.getsize(source_of(step)) if os.path.exists(source_of(step)) else 0

    def weight(step: str) -> float:
        """How much a step's time is likely to vary. One that we skip is timed on one side only."""
        return math.sqrt(size(step) + 1) * (1 if source_of(step) in ours else SKIPPED_WEIGHT)

    plain_fixed = total("plain", filter(GENERATOR.search, plain))
    lean_fixed = total("build", filter(GENERATOR.search, lean))
    # What only our build compiles: the precompiled headers, then clang's own main program.
    only_ours = [step for source, step in ours.items() if source not in shared]
    lean_fixed += total("build", (step for step in only_ours if "-emit-pch" in step))
    lean_fixed += total("build", (step for step in only_ours if "-emit-pch" not in step))

    # A few large files take much of the time, and a simple sample finds too many of them or too few.
    population.sort(key=lambda step: (source_of(step) in ours, size(step)))
    strata = stratify(population, weight, min(math.ceil(request["size"] / 2), len(population) // 2))
    chance = random.Random(request["seed"])
    drawn = [step for steps in strata for step in chance.sample(steps, 2)]
    pairs = pool.map(time_pair, drawn, itertools.cycle([True, False]))
    timed = []
    for steps in strata:
        timed.append({"steps": len(steps), "pairs": [next(pairs), next(pairs)]})
        print(f"[{2 * len(timed)}/{2 * len(strata)}]", file=sys.stderr, flush=True)

    timings = {
        "lean_steps": len(ours),
        "plain_fixed": plain_fixed,
        "lean_fixed": lean_fixed,
        "strata": timed,
    }
    json.dump(timings, sys.stdout)


if __name__ == "__main__":
    main()
