"""What the stages have learned from earlier rows outlives a restart."""

from pathlib import Path

from cli.test_scores import BINARY, MULTICLASS, stops


def test_classes_from_column_names_survive_a_restart_and_a_shard_with_no_rows(run):
    words = f"{MULTICLASS} --score p_b --score p_a --metric accuracy"
    Path("log.csv").write_text("y,p_b,p_a\n")
    run(f"{words} --save empty.sm")
    for rows, line in enumerate(["A,0.1,0.9\n", "b,0.8,0.2\n"], 1):
        with open("log.csv", "a") as file:
            file.write(line)
        done = run(f"{words} --checkpoint state")
        assert (done.count, done.overall) == (rows, {"accuracy": 1})
    assert run("merge empty.sm state --json").count == run("merge state empty.sm --json").count == 2


def test_a_third_label_stops_a_resumed_run(run):
    Path("log.csv").write_text("y,p\n1,0.9\n-1,0.9\n")
    run(f"{BINARY} --score p --skip-bad-rows --checkpoint state")
    with open("log.csv", "a") as file:
        file.write("0,0.1\n")
    stops(run(f"{BINARY} --score p --skip-bad-rows --checkpoint state"), "-1, 0 and 1")


def test_a_checkpoint_that_ranked_both_columns_of_a_binary_task_is_not_continued(run):
    Path("log.csv").write_text("y,q,p\n1,0.1,0.9\n")
    options = "--score q --score p --metric log_loss --checkpoint state"
    assert run(f"{MULTICLASS} {options}").count == 1
    stops(run(f"{BINARY} {options}"), "both score columns", "another --checkpoint")
