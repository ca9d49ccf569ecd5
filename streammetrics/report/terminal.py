"""Tables as plain text. No escape sequence is ever written, so users' labels cannot hide among them."""

from rich.cells import cell_len

from .tables import Table


def render(table: Table, width: int) -> str:
    """A table too wide for the terminal is continued below, with its key columns repeated."""
    lines = [table.header, *table.rows]
    widths = [max(cell_len(line[j]) for line in lines) for j in range(len(table.header))]
    keys = list(range(table.keys))
    pages = [list(keys)]
    for j in range(table.keys, len(widths)):
        if len(pages[-1]) > table.keys and sum(widths[i] + 2 for i in pages[-1]) + widths[j] > width:
            pages.append(list(keys))
        pages[-1].append(j)

    def padded(cell: str, j: int) -> str:
        space = " " * (widths[j] - cell_len(cell))
        return cell + space if j < table.keys else space + cell

    lines.insert(1, ["-" * size for size in widths])
    blocks = ["\n".join("  ".join(padded(line[j], j) for j in page).rstrip() for line in lines) for page in pages]
    note = f"\n({table.note}{'; --json and --csv give them all' * table.exported})" if table.note else ""
    return f"{table.title}\n\n" + "\n\n".join(blocks) + note + "\n"
