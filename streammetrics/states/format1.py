"""States saved in format 1, as today's trees.

Format 1 saved one state for each key, or for the moments and cells of groups one table. It saved the members of a
collection by position, in the order of their names, leaving out each whose state equalled an earlier one.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..batch.keys import as_key
from ..kernel import Array
from .agreement import Agreement
from .buckets import Buckets
from .composite import AnyState, CompositeState
from .confusion import Confusion, Decision
from .key_names import KeyNames
from .keyed import Groups, Keyed
from .moments import MomentState
from .sketches import SketchState
from .totals import CalibrationBins, LabelTotals

Old = dict[str, Any]


def migrated(saved: Old, template: AnyState) -> dict[str, Any]:
    return {"state": _stacked(template, [saved["state"]]), "schema": saved["facts"], "omitted": saved["omitted"]}


def _stacked(template: AnyState, states: list[Any]) -> Any:
    """One dump, with a slot for each of these."""
    return next(stack for kind, stack in _STACKS.items() if isinstance(template, kind))(template, states)


def _old_key(state: AnyState) -> Hashable:
    """What decided whether two states were shared."""
    if isinstance(state, CompositeState):
        return CompositeState, *dict.fromkeys(map(_old_key, state.settings.values()))
    if isinstance(state, Keyed):
        return type(state), state.settings, _old_key(state.inner)
    return Confusion(Decision(state.settings)).key if isinstance(state, Agreement) else state.key


def _positions(template: CompositeState) -> dict[str, int]:
    found: dict[Hashable, int] = {}
    return {name: found.setdefault(_old_key(state), len(found)) for name, state in template.settings.items()}


def _composite(template: CompositeState, states: list[Any]) -> Any:
    positions = _positions(template)
    if any(len(state) != max(positions.values()) + 1 for state in states):
        raise ValueError("a collection has the wrong number of states")
    parts = [
        [name, _stacked(part, [state[positions[name]] for state in states])] for name, part in template.parts.items()
    ]
    return {"states": parts, "owners": list(template.owners.items())}


def _keyed(template: Keyed[Any], states: list[Old]) -> Any:
    names, ids = KeyNames(), [np.zeros(0, np.int64)]
    inner: list[Any] = []
    for state in states:
        keys = list(map(as_key, state["keys"]))
        if len(set(keys)) < len(keys):
            raise ValueError("a key is repeated")
        ids.append(names.ids(keys, add=True))
        inner += _apart(template.inner, state["states"], len(keys)) if isinstance(template, Groups) else state["states"]
    owners = np.arange(len(states)).repeat(list(map(len, ids[1:])))
    index = {"owners": owners, "ids": np.concatenate(ids), "keys": names.dump()}
    if not isinstance(template, Groups):
        index["dropped"] = _each(states, "dropped")
    return index | {"inner": _stacked(template.inner, inner)}


def _apart(template: AnyState, saved: Any, count: int) -> list[Any]:
    """The states of some groups, one for each."""
    if isinstance(template, CompositeState):
        by_position = {position: template[name] for name, position in _positions(template).items()}
        return list(zip(*(_apart(part, saved[at], count) for at, part in by_position.items()), strict=True))
    if isinstance(template, MomentState):
        return [
            {"count": rows, "moments": table}
            for rows, table in zip(saved["counts"].tolist(), saved["moments"], strict=True)
        ]
    if not isinstance(template, Confusion | Agreement):
        return list(saved)
    # A cell was (group << 32 | true, pred), where a label went by its position among `labels`.
    labels, (joint, pred) = saved["labels"], saved["cells"]
    names, cells = [label for label in labels if isinstance(label, str)], np.array([joint & 0xFFFF_FFFF, pred])
    cells, order = cells if names else np.array(labels, np.int64)[cells], (joint >> 32).argsort(kind="stable")
    own = np.split(order, (joint >> 32)[order].searchsorted(np.arange(1, count))) if count else []
    shared = {"names": names, "negative": saved["negative"]}
    return [
        shared | {"count": rows, "weighted": weighted, "cells": cells[:, at], "sums": saved["sums"][:, at]}
        for rows, weighted, at in zip(saved["counts"].tolist(), saved["weighted"].tolist(), own, strict=True)
    ]


def _each(states: list[Old], name: str) -> Array:
    return np.array([state[name] for state in states], np.int64)


def _rows(states: list[Old]) -> Array:
    return np.column_stack([_each(states, "count"), _each(states, "count") * _each(states, "weighted")])


def _moments(template: AnyState, states: list[Old]) -> Any:
    if not any(state["count"] for state in states):
        return None
    old = np.moveaxis(np.array([state["moments"] for state in states]), -1, 0)
    weight, squared_weight, absolute, square, fourth, *unchanged = old
    with np.errstate(all="ignore"):
        spreads = np.maximum([square - absolute * (absolute / weight), fourth - square * (square / weight)], 0)
    count = np.broadcast_to(_each(states, "count")[:, None], weight.shape)
    return np.stack([count, weight, squared_weight, absolute, square, *spreads, *unchanged], axis=-1)


def _confusion(template: AnyState, states: list[Old]) -> Any:
    names: dict[str, int] = {}
    cells, sums = [np.zeros((0, 3), np.int64)], [np.zeros((0, 2))]
    for slot, state in enumerate(states):
        codes = np.array([names.setdefault(name, len(names)) for name in state["names"]], np.int64)
        true, pred = codes[state["cells"]] if len(codes) else state["cells"]
        cells.append(np.column_stack([np.full(len(true), slot), true, pred]))
        sums.append(state["sums"].T)
    negative = next((state["negative"] for state in states if state["negative"] is not None), None)
    slots = np.column_stack([_rows(states), np.zeros(len(states), np.int64)])
    tables = {"slots": slots, "cells": np.concatenate(cells), "sums": np.concatenate(sums)}
    return tables | {"names": list(names), "negative": negative}


def _agreement(template: AnyState, states: list[Old]) -> Any:
    joint = _confusion(template, states)
    (slots, true, pred), (weight, squares) = joint["cells"].T, joint["sums"].T
    sums = [
        np.bincount(slots, part, len(states)) for part in (weight * (true == pred), weight * (true != pred), squares)
    ]
    totals = np.column_stack(sums).astype(np.float64)[:, None][:, : min(1, len(slots))]
    return {"totals": totals, "rows": _rows(states), "labels": joint["names"] or np.union1d(true, pred).tolist()}


def _totals(template: AnyState, states: list[Old]) -> Any:
    sums, squares = np.moveaxis(np.array([state["totals"] for state in states] or np.zeros((0, 2, 0, 4))), 1, 0)
    parts = (sums, squares) if isinstance(template, LabelTotals) else (sums[..., :3], squares[..., :1])
    return {"totals": np.concatenate(parts, axis=-1), "rows": _rows(states)}


def _sketches(template: AnyState, states: list[Old]) -> Any:
    if isinstance(template, Buckets):
        digests = [
            digest for state in states for positives, negatives in state["classes"] for digest in (negatives, positives)
        ]
    else:
        digests = [digest for state in states for digest in state["digests"]]
    if not digests:
        return {"rows": _each(states, "count"), "digests": None}
    tables, squared_weights, values, weights = zip(*digests, strict=True)
    columns = [np.concatenate(values)]
    if any(own is not None for own in weights):
        columns.append(
            np.concatenate([np.ones(len(v)) if w is None else w for v, w in zip(values, weights, strict=True)])
        )
    centroids = {"lengths": np.array(list(map(len, tables))), "rows": np.concatenate(tables)}
    buffers = {"lengths": np.array(list(map(len, values))), "rows": np.column_stack(columns)}
    saved = {"centroids": centroids, "buffers": buffers, "squared_weights": np.array(squared_weights, np.float64)}
    return {"rows": _each(states, "count"), "digests": saved}


_STACKS: dict[Any, Callable[[Any, list[Any]], Any]] = {
    CompositeState: _composite,
    Keyed: _keyed,
    MomentState: _moments,
    Confusion: _confusion,
    Agreement: _agreement,
    CalibrationBins | LabelTotals: _totals,
    SketchState: _sketches,
}
