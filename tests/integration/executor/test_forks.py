import subprocess
import sys

from bidproof_local.agents.describe import inspect

FORKING_WHILE_A_THREAD_PRINTS = """
import io, os, signal, sys, threading

from bidproof_executor.user_code.forks import safe_forks

writing = threading.Event()


class Slow(io.RawIOBase):
    def writable(self):
        return True

    def write(self, data):
        if not writing.is_set():
            writing.set()
            threading.Event().wait()
        return os.write(1, data)


sys.stdout = io.TextIOWrapper(io.BufferedWriter(Slow()))
threading.Thread(target=lambda: print("parent", flush=True), daemon=True).start()
writing.wait()
with safe_forks("an agent"):
    if not os.fork():
        signal.alarm(30)
        print("child", flush=True)
os._exit(0)
"""


def test_a_child_can_print_though_another_thread_was_printing_as_it_was_forked():
    said = subprocess.check_output([sys.executable, "-c", FORKING_WHILE_A_THREAD_PRINTS])
    assert said == b"child\n"


def test_an_agent_that_starts_a_process_as_it_loads_can_be_inspected(tmp_path):
    (tmp_path / "eager.py").write_text(
        "import subprocess, bidproof\n"
        "server = subprocess.Popen(['sleep', '200'])\n"
        "agent = bidproof.Agent()\n"
        "agent.handler('work', price=3)(print)\n"
    )
    assert inspect(tmp_path / "eager.py").prices == {"work": 3}
