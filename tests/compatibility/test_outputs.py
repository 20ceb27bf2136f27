"""The same source and options give the bytes that they gave when the job was first recorded."""

import pytest

from tests.compatibility import outputs


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("outputs")


@pytest.mark.parametrize("job", outputs.JOBS)
def test_no_byte_has_changed(root, job):
    assert outputs.hash_of(outputs.output_of(job, root)) == outputs.recorded()[job]
