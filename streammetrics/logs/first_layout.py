"""Reading what the first release saved of a run's inputs."""

from typing import Any

from .fingerprint import HEAD_BYTES

_KEPT = ("path", "origin", "inode", "partition", "offset", "lines", "rows", "modified")


def migrated(log: dict[str, Any]) -> dict[str, Any]:
    """The same record in today's layout. It has yet to be checked."""
    inputs, gone = log["inputs"], log["gone"]
    states = [entry for entry in inputs if entry["format"] == "state"]
    return {
        "cursors": [_cursor(entry) for entry in inputs[gone:] if entry["format"] != "state"],
        "gone": [_cursor(entry) for entry in inputs[:gone]],
        "states": [{"name": s["path"], "rows": s["rows"], "checksum": s["checksum"]} for s in states],
        "skipped": log["skipped"],
        "arguments": log["arguments"],
    }


def _cursor(entry: dict[str, Any]) -> dict[str, Any]:
    cursor = {name: entry[name] for name in _KEPT} | {"drained": entry.get("drained", False)}
    cursor["dialect"] = {name: entry[name] for name in ("format", "header", "decimal")}
    cursor["header_length"] = len(entry["header"][0].encode()) if entry["header"] else 0
    cursor["fingerprint"] = fingerprint = {"checksum": entry["checksum"], "line_ends": None}
    if entry["format"] != "parquet":  # whose `head` was of other bytes
        head = [min(HEAD_BYTES, entry["offset"]), entry["head"]]
        fingerprint.update(length=entry["offset"], head=head, tail=entry["tail"], rungs=entry["rungs"])
    else:
        fingerprint["length"] = max(0, entry["size"])
    # A file that is longer than its text is opened again, since its last line was not kept.
    is_read = 0 <= entry["size"] <= entry["offset"] or (entry["format"] == "parquet" and entry["size"] >= 0)
    return cursor | {"size": entry["size"] if is_read else None}
