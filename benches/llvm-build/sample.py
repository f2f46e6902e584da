"""Times the same randomly chosen source files in the build folders `plain` and `build`, which is ours."""

import json
import os
import random
import re
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

GENERATOR = re.compile(r"^cd .*(-tblgen |GenerateVersionFromVCS|bundle_resources)")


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


def main() -> None:
    request = json.loads(sys.argv[1])
    plain, lean = commands("plain", "install"), commands("build", "distribution")
    population = sorted(step for step in plain if source_of(step))
    shared = {source_of(step) for step in population}
    ours = {source_of(step): step for step in lean if source_of(step)}
    pool = ThreadPoolExecutor(int(os.environ["jobs"]))

    def total(folder: str, steps: Iterable[str]) -> float:
        return sum(pool.map(lambda step: cpu_seconds(folder, step), steps))

    def time_pair(step: str) -> dict[str, float | None]:
        twin = ours.get(source_of(step))
        return {"plain": cpu_seconds("plain", step), "lean": cpu_seconds("build", twin) if twin else None}

    plain_fixed = total("plain", filter(GENERATOR.search, plain))
    lean_fixed = total("build", filter(GENERATOR.search, lean))
    # What only our build compiles: the precompiled headers, then clang's own main program.
    only_ours = [step for source, step in ours.items() if source not in shared]
    lean_fixed += total("build", (step for step in only_ours if "-emit-pch" in step))
    lean_fixed += total("build", (step for step in only_ours if "-emit-pch" not in step))

    pairs = []
    for pair in pool.map(time_pair, random.Random(request["seed"]).sample(population, request["size"])):
        pairs.append(pair)
        print(f"[{len(pairs)}/{request['size']}]", file=sys.stderr, flush=True)

    timings = {
        "plain_steps": len(population),
        "lean_steps": len(ours),
        "plain_fixed": plain_fixed,
        "lean_fixed": lean_fixed,
        "pairs": pairs,
    }
    json.dump(timings, sys.stdout)


main()
