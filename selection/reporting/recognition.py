"""Tell a report that Sweepcast wrote, in any release, from a user's file."""

import re
import zipfile
from pathlib import Path

from selection.base.errors import InputError
from selection.base.publishing import translate_os_errors

MAX_HEADER_BYTES = 2**16
# By extension: a pattern that every report contains.
SIGNATURES = {
    ".csv": rb"\A(\xef\xbb\xbf)?(rank,model|.+,model,p,d,q,P,D,Q,m),.*,status,reason\s*\Z",
    ".html": rb"<footer>Made with Sweepcast\.</footer>",
    ".json": rb'(?s)\A\{"title": .*?"data_notes": \[',
    ".md": rb"(?m)^Reported with python [^,]+, sweepcast ",
    ".xlsx": rb">1980-01-01T00:00:00Z</dcterms:created>",
}


def check_overwrite(path: Path) -> None:
    """Raise `InputError` if a report at `path` would overwrite a file that is not a report."""
    with translate_os_errors(path):
        if is_foreign_file(path):
            raise InputError(
                f"{path} exists and is not a Sweepcast report, so a report does not overwrite it. "
                "Choose another name, or delete the file."
            )


def is_foreign_file(path: Path) -> bool:
    """Return whether `path` has content other than a report in the format of its extension.

    Raises `OSError` if the file cannot be read.
    """
    if not path.is_file() or not path.stat().st_size:
        return False
    extension = path.suffix.lower()
    if extension == ".xlsx":
        try:
            with zipfile.ZipFile(path) as workbook:
                content = workbook.read("docProps/core.xml")
        except zipfile.BadZipFile, KeyError:
            return True
    else:
        with path.open("rb") as file:
            content = file.readline(MAX_HEADER_BYTES) if extension == ".csv" else file.read()
    return extension not in SIGNATURES or not re.search(SIGNATURES[extension], content)
