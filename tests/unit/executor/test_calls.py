import asyncio
import threading

from bidproof_executor.slots import Slots, Turn
from bidproof_executor.user_code.calls import Call, Caller
from bidproof_testing.conditions import until


async def test_each_call_has_its_own_timeout_which_starts_with_its_turn():
    caller, slots, ended = Caller(asyncio.get_running_loop()), Slots(2, {"a": 2}), {}
    release = threading.Event()

    def start(name, function, timeout):
        call = Call(function, 30, timeout, Turn(slots, "a", verifying=False))
        caller.start(call, lambda outcome: ended.update({name: outcome and outcome[0]}))
        return call

    start("patient", release.wait, 60)
    start("late", asyncio.sleep, 0.3)
    start("in line", lambda _: "ran", 0.2)
    assert caller.stop(start("stopped", lambda _: "ran", 60))

    await until(lambda: "in line" in ended)
    release.set()
    await until(lambda: "patient" in ended)
    caller.close()

    assert ended == {"late": None, "in line": "ran", "patient": True}
