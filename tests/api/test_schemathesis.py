"""Requests made up from the OpenAPI document, valid and not, meet no fault and no reply that it does not describe.

For a longer run, set FUZZ_EXAMPLES.
"""

import os
import subprocess
import sys

from placement.models.plans import KINDS

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
]
"""Not that every request in the schema is accepted: names must also be unique, levels exist, and so on."""

CONFIG = 'checks.negative_data_rejection.expected-statuses = ["400", "413", "422"]'


def test_made_up_requests(service_url, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    flags = f"--seed 1 --max-examples {os.getenv('FUZZ_EXAMPLES', 4)} --phases examples,fuzzing --no-color"
    flags += f" --checks {','.join(CHECKS)} --suppress-health-check all --generation-database none"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service_url}/openapi.json", *flags.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert f"Tested: {7 + len(KINDS)}" in done.stdout
