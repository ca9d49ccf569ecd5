"""State saved by a release opens, whole, and keeps its meaning. Never regenerate a file under `saved/`."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from saved_cases import SAVED, SAVED_ROWS

import streammetrics as sm
from streammetrics import storage
from streammetrics.testing import assert_same

FIXTURES = Path(__file__).parent / "saved"


def short_name(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v*/*.sm")), ids=short_name)
def test_a_saved_file_gives_the_records_that_were_written_beside_it(path, run):
    expected, metric = json.loads(path.with_suffix(".json").read_text()), sm.load(path)
    for record, before in zip(json.loads(json.dumps(metric.records(), default=str)), expected, strict=True):
        for name, value in before.items():
            assert record[name] == (pytest.approx(value, rel=1e-9, nan_ok=True) if type(value) is float else value)
    assert run("show", path).code == 0
    assert sm.merge([metric, metric]).count == 2 * metric.count > 0


@pytest.mark.parametrize("path", [p for p in sorted(FIXTURES.glob("v*/*.sm")) if p.stem in SAVED], ids=short_name)
def test_a_saved_file_takes_more_rows_and_merges_with_a_new_metric(path):
    case = SAVED[path.stem]
    meant = case.meant or {}
    carried_on = sm.load(path).update(**case.rows(slice(SAVED_ROWS.stop, 200)))
    rest = case.build(**meant).update(**case.rows(slice(200, None)))
    whole = case.build(**meant).update(**case.rows(slice(None)))
    for merged in (sm.merge([carried_on, rest]), sm.merge([rest, case.build().merge(carried_on)])):
        assert merged.count == whole.count
        for got, expected in zip(merged.records(), whole.records(), strict=True):
            assert [got[name] for name in ("window", "group", "metric", "label", "count")] == [
                expected[name] for name in ("window", "group", "metric", "label", "count")
            ]
            if got["low"] < got["high"]:
                assert max(got["low"], expected["low"]) <= min(got["high"], expected["high"])
            else:
                assert_same(got["value"], expected["value"])
    assert case.build().load_state_dict({"streammetrics": path.read_bytes()}).count == sm.load(path).count


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v*/rotated_checkpoint.sm")), ids=short_name)
def test_a_checkpoint_of_a_rotated_log_resumes(path, run):
    """Row i has the error i. The checkpoint had counted 700, in a deleted, a compressed, a renamed and a live file."""
    shutil.copytree(path.with_suffix(""), ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    Path("state").write_bytes(moved(path.read_bytes(), "/var/log/model", Path.cwd()))
    options = "--task regression --true y --pred p --by g --metric mean_absolute_error --metric max_error --json"
    assert run(f"evaluate log.csv {options} --checkpoint state").count == 700
    with open("log.csv", "a") as file:
        file.write("0,700,a\n")
    Path("log.csv.2.gz").rename("log.csv.3.gz")
    Path("log.csv.2.gz").write_bytes(gzip.compress(Path("log.csv.1").read_bytes()))
    Path("log.csv").replace("log.csv.1")
    Path("log.csv").write_text("y,p,g\n0,701,b\n")
    done = run(f"evaluate log.csv {options} --checkpoint state")
    assert (done.count, done.overall) == (702, {"mean_absolute_error": pytest.approx(350.5), "max_error": 701})
    Path("other.csv").write_text("y,p,g\n0,702,a\n")
    run(f"evaluate other.csv {options} --save other.sm")
    assert run("merge other.sm --json", path).count == 701


def moved(data, old_folder, new_folder):
    """A checkpoint as it would be had its log been in another folder."""
    prefix, (magic, version, size) = storage.PREFIX.size, storage.PREFIX.unpack_from(data)
    header = data[prefix : prefix + size].replace(old_folder.encode(), json.dumps(str(new_folder))[1:-1].encode())
    return storage.sealed(storage.PREFIX.pack(magic, version, len(header)) + header + data[prefix + size : -4])
