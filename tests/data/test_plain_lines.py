"""Chunks of plain lines, which are split at once, against the same lines read one by one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecc.data.readers import sheet
from ecc.data.readers.cells import Reading
from ecc.data.readers.delimited import read_delimited
from ecc.data.readers.plain_lines import TextRows
from ecc.errors import EccError

pytestmark = pytest.mark.filterwarnings("ignore::ecc.errors.EccWarning")
ODD_LINES = ["\n", ",,\n", "n,x,label\n", "Total,1,\n", "# a remark\n", '7,"two\nlines",b\n', " 8 , 2 ,ü\n", "9,1\n"]


def read(lines):
    """Returns each row's line and cells, or the message that refuses the file."""
    try:
        chunks = list(read_delimited("file", iter(lines[50:]), lines[:50], Reading()))
    except EccError as error:
        return str(error)
    return [row for chunk in chunks for row in zip(chunk.lines, *(column.to_pylist() for column in chunk.columns))]


@given(odd=st.dictionaries(st.integers(200, 1990), st.sampled_from(ODD_LINES), max_size=3))
@settings(max_examples=25)
def test_a_file_reads_the_same_whichever_of_its_chunks_are_plain(odd):
    text = "n,x,label\n" + "".join(odd.get(n, f"{n},{n / 8},{'ab'[n % 2]}\n") for n in range(2000))
    lines = text.rstrip().splitlines(keepends=True)
    plain_chunk = TextRows.plain_chunk
    taken = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sheet, "CHUNK_CELLS", 0)
        patch.setattr(TextRows, "plain_chunk", lambda *given: taken.append(plain_chunk(*given)) or taken[-1])
        quickly = read(lines)
        patch.setattr(TextRows, "plain_chunk", lambda *_: None)
        assert quickly == read(lines)
    assert any(taken) or odd
