"""Follows the guide of examples/certified_labels."""

import csv
import re
import runpy
import shlex
import shutil
import sys

from support.paths import ROOT

EXAMPLE = ROOT / "examples" / "certified_labels"
# Far more than it takes, for a machine that is busy with other tests.
RUN_SECONDS = 300


def copy_to(folder):
    left_over = shutil.ignore_patterns(".*", "results.*")
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=left_over)


def guides_command():
    command = re.search(r"```sh\n(bidproof .*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)
    return shlex.split(command[1].replace("\\\n", ""))


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_one_command_certifies_a_file_that_checks_offline_until_a_cell_is_edited(user):
    copy_to(user.folder)
    ran = user.bidproof(*guides_command()[1:])
    assert ran.process.wait(RUN_SECONDS) == 0, ran.stderr

    said = ran.stdout + ran.stderr
    assert "Certified: at least 95% of the 1,000 rows" in said
    results, answers = read(user.folder / "results.csv"), read(EXAMPLE / "answers.csv")
    # A certificate may be untrue in one run of twenty, so this asks for less than 95%.
    assert sum(r["label"] == a["strong"] for r, a in zip(results, answers, strict=True)) > 930
    assert sum(row["basis"] == "review" for row in results) < 1000

    shutil.rmtree(user.home)
    check = shlex.split(re.search(r"(?m)^ +bidproof (check .*)", said)[1])
    assert user.bidproof(*check).exits(0).stdout.startswith("OK: at least 95% of the 1,000 rows")

    path = user.folder / "results.csv"
    path.write_bytes(path.read_bytes().replace(b",bug,", b",billing,", 1))
    assert "FAILED: the certificate does not cover 1 row" in user.bidproof(*check).exits(1).stdout


def test_the_demo_runs_the_guides_command():
    assert shlex.split(runpy.run_path(str(EXAMPLE / "demo.py"))["RUN"]) == guides_command()


def test_the_script_makes_up_the_files_that_are_committed(user):
    shutil.copy(EXAMPLE / "make_up.py", user.folder)
    user.start(sys.executable, "make_up.py").exits(0)

    for name in ("rows.csv", "answers.csv"):
        assert read(user.folder / name) == read(EXAMPLE / name)
