"""What print(tape) shows."""

import itertools

from adjointfem.tape.display.outline import outline
from adjointfem.tape.tape import Tape


def describe(tape: Tape) -> str:
    """The blocks by the line that recorded them, and the times of the last sweep."""
    folded = outline(tape)
    if not folded.lines:
        return "Tape: empty. Record with continue_annotation(), or inside `with Tape():`."
    count = len(tape.entries)
    rows = [f"Tape: {count} block{'s' * (count != 1)}"]
    width = max(len(line.place) for line in folded.lines)
    for in_loop, lines in itertools.groupby(folded.lines, lambda line: line.in_time_loop):
        if in_loop:
            rows.append(f"  {folded.loop_title}:")
        indent = "    " if in_loop else "  "
        for line in lines:
            if line.source:
                rows.append(f"{indent}{line.place:<{width}}  {line.source}")
            rows.append(f"{indent}{'' if line.source else line.place:<{width}}    {line.summary}")
    if tape.last_sweep_times:
        rows += ["", describe_times(tape)]
    return "\n".join(rows)


def describe_times(tape: Tape) -> str:
    """Where the time of the last sweep went, by kind of block."""
    times = sorted(tape.last_sweep_times.items(), key=lambda item: -item[1][1])
    whole = sum(seconds for _, (_, seconds) in times)
    width = max([len("block"), *(len(name) for name, _ in times)])
    rows = [f"Last sweep: {whole:.3g} s", f"  {'block':<{width}}    calls    seconds  share"]
    for name, (calls, seconds) in times:
        share = seconds / whole if whole else 0.0
        rows.append(f"  {name:<{width}} {calls:>8} {seconds:>10.4f} {share:>6.0%}")
    return "\n".join(rows)
