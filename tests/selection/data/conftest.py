import io

import pytest

from selection.data import read_series


@pytest.fixture
def read():
    """Return a function that calls `read_series` on a file with the given content."""

    def read_content(content, **options):
        content = content if isinstance(content, bytes) else content.encode()
        return read_series(io.BytesIO(content), **options)

    return read_content
