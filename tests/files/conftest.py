import pytest

import necker


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file whose name says nothing."""

    def read(content, *args, **options):
        path = tmp_path / "problem"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return necker.read(path, *args, **options)

    return read
