"""A short run, and proof that a run can fail. `make chaos` is the long one, with its timing."""

from itertools import islice

import pytest
from chaos import faults, plan
from chaos.rig import Rig, Shape
from chaos.run import run

SEED = 1


def first_waves_with_every_kind(shape):
    missing = set(plan.KINDS)
    for wave in plan.waves(SEED, shape):
        yield wave
        missing -= {fault.kind for fault in wave.faults}
        if not missing:
            return


async def test_every_kind_of_fault_is_survived(tmp_path):
    shape = Shape(forked=True)
    async with Rig.running(tmp_path, shape) as rig:
        report = await run(rig, first_waves_with_every_kind(shape), 100, SEED)

    assert report.violations == []
    assert {kind for kind, _ in report.recoveries} >= plan.KINDS.keys()
    assert report.statuses["accepted"] > len(plan.KINDS)


async def test_a_ledger_that_forgets_balances_in_a_crash_is_caught(tmp_path):
    crash = plan.Wave([plan.Fault("Postgres crashed", faults.killed, ("postgres",))], seconds=0)
    shape = Shape(nodes=1, replicas=1, forked=True)
    async with Rig.running(tmp_path, shape, bug="forgetful") as rig:
        report = await run(rig, [crash], 1, SEED)

    assert any(found.startswith("requester:requester has a balance") for found in report.violations)


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_fixes_the_faults_and_no_two_of_a_wave_share_a_victim(seed):
    waves, again, others = (
        list(islice(plan.waves(each, Shape()), 100)) for each in (seed, seed, seed + 1)
    )

    assert waves == again != others
    for wave in waves:
        victims = [victim for fault in wave.faults for victim in fault.victims]
        assert len(victims) == len(set(victims)) > 0
