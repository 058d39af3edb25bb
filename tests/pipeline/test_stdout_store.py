import io
import json
import os
import sys
from contextlib import contextmanager

import anyio
import pytest

from chaser_trio.pipeline.stores.stdout_store import ClosedPipe, StdoutStore

pytestmark = pytest.mark.anyio


@contextmanager
def stdout_piped():
    reading, writing = os.pipe()
    with (
        open(reading, "rb", 0) as reader,
        open(writing, "w") as writer,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", writer)
        patch.setattr(sys, "__stdout__", writer)
        yield reader


async def test_an_item_is_printed_at_once_with_terminal_controls_escaped():
    item = {"text": "é\x1b[2J\x9b\x7f\u202e"}
    with stdout_piped() as reader:
        await StdoutStore().process(item)
        line = reader.read(1000).decode()
    assert line == '{"text":"é\\u001b[2J\\u009b\\u007f\\u202e"}\n'
    assert json.loads(line) == item


async def test_a_full_pipe_blocks_neither_the_loop_nor_a_cancellation():
    store, item, received = StdoutStore(), {"text": "x" * 100_000}, b""
    with stdout_piped() as reader:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(store.process, item)
            await anyio.wait_all_tasks_blocked()
            tasks.cancel_scope.cancel()
        received += reader.read(200_000)
        assert not received.endswith(b"\n")
        await store.close()
        received += reader.read(200_000)
    assert json.loads(received) == item


async def test_a_reader_that_has_gone_is_told_apart_from_other_errors():
    with stdout_piped() as reader:
        reader.close()
        with pytest.raises(ClosedPipe):
            await StdoutStore().process({"n": 1})


async def test_a_replaced_stdout_gets_the_items(capsys):
    await StdoutStore().process({"n": 1})
    assert capsys.readouterr().out == '{"n":1}\n'


async def test_items_are_utf_8_on_a_stream_set_up_as_windows_does(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", stream)
    await StdoutStore().process({"text": "é日"})
    assert stream.buffer.getvalue() == '{"text":"é日"}\n'.encode()
