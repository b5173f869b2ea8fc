"""Run by test_bulk_on_ray.py, in a network namespace: starts two nodes, runs a job, and kills a worker.

Takes a folder and then the command's arguments, and prints what happened as JSON.
"""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
folder, arguments = Path(sys.argv[1]), sys.argv[2:]

assert [name for _, name in socket.if_nameindex()] == ["lo"]
with socket.socket() as handle:
    fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
socket.sethostname("localhost")  # Ray looks it up, and any other name would go to a name server.

# The flags of docs/bulk.md. With this file in its home, a head asks no cloud's metadata service.
(folder / "ray_bootstrap_config.yaml").write_text("{}")
os.environ["HOME"] = str(folder)
plain_environment = dict(os.environ)
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

# Every process of the cluster notes its id and its node's whenever it loads the job.
(folder / "sitecustomize.py").write_text(f"""
import os, sys
def note(event, arguments):
    if event == "pickle.find_class" and arguments[1] == "Options":
        with open({str(folder / "loads")!r}, "a") as log:
            print(os.getpid(), os.getppid(), file=log)
sys.addaudithook(note)
""")
os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])])

from ray.cluster_utils import Cluster  # noqa: E402


def loads():
    log = folder / "loads"
    return [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []


node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20}
os.chdir("/")  # Workers do not start in the command's folder.
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
try:
    cluster.add_node(**node)
    command = [sys.executable, "-m", "dragoman", *arguments, "--ray", cluster.address]
    with subprocess.Popen(command, cwd=folder, env=plain_environment, stdout=sys.stderr) as job:
        while len(loads()) < 2 and job.poll() is None:
            time.sleep(0.01)
        killed = loads()[-1][0]  # It has only begun its first task.
        os.kill(killed, signal.SIGKILL)
finally:
    cluster.shutdown()
print(json.dumps({"status": job.returncode, "loads": loads()}))
