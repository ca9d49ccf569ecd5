"""A run on a cluster counts the same files as any other."""

from distributed import LocalCluster
from histories import OPTIONS, rows, write


def test_copies_and_generations_count_once(run):
    write("d/log.csv.2.gz", rows(0, 1000))
    write("d/log.csv.2", rows(0, 1000))
    write("d/log.csv", rows(1000, 1005, header=""))
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        command = f"evaluate d {OPTIONS} --scheduler {cluster.scheduler_address}"
        assert run(command).count == 1005
        write("d/other.csv", rows(0, 1000))
        refused = run(command)
        assert refused.code == 2
        assert "--allow-copies" in refused.err
        assert run(f"{command} --allow-copies").count == 2005
