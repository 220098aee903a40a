"""Sets up and runs the tests against a real API server: python scripts/lab.py [PYTEST OPTION...]"""

import os
import shutil
import subprocess
import sys

from environment import CHECKOUT, VENV, prepare, run

SERVERS = ("kubernetes-server=1.34", "etcd")


def install_libraries(python: str) -> None:
    requirements = CHECKOUT / "lab/requirements.txt"
    stamp = VENV / "installed-lab"
    if not (stamp.exists() and stamp.read_bytes() == requirements.read_bytes()):
        print(f"Installing the lab's libraries into {VENV}", file=sys.stderr)
        if subprocess.call([python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-r", requirements]):
            sys.exit("pip could not install the lab's libraries; its messages are above")
        shutil.copy(requirements, stamp)


def install_servers() -> None:
    prefix = VENV / "servers"
    stamp = prefix / "installed"
    if not (stamp.exists() and stamp.read_text() == " ".join(SERVERS)):
        if not shutil.which("micromamba"):
            sys.exit("the lab needs micromamba on PATH, to install kube-apiserver and etcd")
        print(f"Installing kube-apiserver and etcd into {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix), "--channel", "conda-forge"]
        if subprocess.call([*command, *SERVERS], stdout=sys.stderr):
            sys.exit("micromamba could not install the servers; its messages are above")
        stamp.write_text(" ".join(SERVERS))
    os.environ["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"


if __name__ == "__main__":
    if not shutil.which("go"):
        sys.exit("the lab needs Go 1.24 or later on PATH")
    python = prepare(dev=True)
    install_libraries(python)
    install_servers()
    sys.exit(run([python, "-m", "pytest", "--override-ini=testpaths=lab", *sys.argv[1:]], cwd=CHECKOUT))
