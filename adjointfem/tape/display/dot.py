"""Graphviz source."""

from adjointfem.tape.display.outline import Outline


def to_dot(folded: Outline) -> str:
    """A node for each line. A dashed edge carries a value to a later pass through a loop."""
    rows = ["digraph tape {", '  node [shape=box, style=rounded, fontname="monospace"];']
    for number, line in enumerate(folded.lines):
        label = "".join(_escape(part) + "\\l" for part in (line.place, line.source, line.summary))
        rows.append(f'  n{number} [label="{label}"];')
    if looped := [f"n{number};" for number, line in enumerate(folded.lines) if line.in_time_loop]:
        rows.append(
            f'  subgraph cluster_time {{ label="{folded.loop_title}"; {" ".join(looped)} }}'
        )
    for source, target in folded.edges:
        style = " [style=dashed, constraint=false]" if target < source else ""
        rows.append(f"  n{source} -> n{target}{style};")
    return "\n".join([*rows, "}", ""])


def _escape(text: str) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
