"""A Ray cluster and a mock of S3, both on loopback, with all outbound lookups disabled."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

_LOOPBACK_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # bind to loopback, and look for no route to a public address
    "RAY_USAGE_STATS_ENABLED": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "mock",
    "AWS_SECRET_ACCESS_KEY": "mock",
    "AWS_DEFAULT_REGION": "us-east-1",
    "no_proxy": "127.0.0.1",
}
# The GPU is a logical resource only. It lets the tests run the GPU actor pool on any machine.
_HEAD_NODE_SCRIPT = """
import ray, sys
context = ray.init("local", num_cpus=2, num_gpus=1, include_dashboard=False, _temp_dir=sys.argv[1],
                   object_store_memory=2**28, log_to_driver=False)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="session")
def environment():
    with tempfile.TemporaryDirectory() as home, socket.socket() as probe_socket:
        # Even with usage stats off, Ray asks the clouds' metadata services where it is, unless it finds this.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        probe_socket.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{probe_socket.getsockname()[1]}"
        probe_socket.close()
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "RAY_"))
        }
        yield inherited | _LOOPBACK_ENVIRONMENT | {"HOME": home, "AWS_ENDPOINT_URL": endpoint}


@pytest.fixture(scope="session")
def address(environment):
    pytest.importorskip("ray")
    with subprocess.Popen(
        [sys.executable, "-c", _HEAD_NODE_SCRIPT, environment["HOME"]],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as head_node:
        try:
            gcs_address = head_node.stdout.readline().strip()
            assert gcs_address.startswith("127.0.0.1:")
            yield gcs_address
            head_node.communicate(timeout=60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(head_node.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def s3(environment):
    """A client of the mock, which has a bucket `scans`."""
    server = pytest.importorskip("moto.server")
    import boto3

    endpoint = environment["AWS_ENDPOINT_URL"]
    mock = server.ThreadedMotoServer("127.0.0.1", int(endpoint.rpartition(":")[2]), verbose=False)
    mock.start()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _LOOPBACK_ENVIRONMENT.items():
            patch.setenv(name, value)
        client = boto3.client("s3", endpoint_url=endpoint)
    client.create_bucket(Bucket="scans")
    yield client
    mock.stop()
