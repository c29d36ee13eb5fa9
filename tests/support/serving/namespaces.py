"""Run a test in its own Linux network and mount namespaces."""

import os
import shutil
import socket
import struct
import subprocess
import sys

import pytest

_IN_NAMESPACE_VARIABLE = "WETREAD_TEST_IN_NAMESPACE"
_UNSHARE_COMMAND = ["unshare", "--map-root-user", "--net", "--mount"]
_SIOCSIFFLAGS = 0x8914  # the ioctl that sets the flags of a network interface
_IFF_UP = 1


def run_in_namespace(request):
    """Return True inside the namespaces. Outside, rerun the test in them, and return False if it passes."""
    if os.environ.get(_IN_NAMESPACE_VARIABLE):
        import fcntl

        with socket.socket() as control_socket:
            fcntl.ioctl(control_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        return True
    if (
        not shutil.which("unshare")
        or subprocess.run([*_UNSHARE_COMMAND, "true"], capture_output=True).returncode
    ):
        pytest.skip("unshare cannot create namespaces on this system")
    pytest_command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid]
    environment = os.environ | {_IN_NAMESPACE_VARIABLE: "1"}
    result = subprocess.run(
        [*_UNSHARE_COMMAND, *pytest_command],
        cwd=request.config.rootpath,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    if "1 passed" not in result.stdout:
        pytest.skip(result.stdout)
    return False
