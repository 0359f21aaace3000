import numpy as np
import pytest

from trimtab.files.errors import InputError
from trimtab.files.stored import model_bytes, read_model


def test_no_damaged_byte_changes_a_model_unnoticed():
    arrays = {"0": np.arange(6, dtype=np.float32).reshape(2, 3), "1": np.arange(6, dtype=np.int32)}
    content = model_bytes("plant model", 2, {"a": 1}, arrays)
    swaps = [content.replace(*pair) for pair in [(b"[2,3]", b"[3,2]"), (b"I32", b"F32"), (b'"1":', b'"2":')]]
    flips = [content[:at] + bytes([byte ^ 3]) + content[at + 1 :] for at, byte in enumerate(content)]
    for damaged in swaps + flips:
        with pytest.raises(InputError, match="damaged"):
            read_model(damaged, "f", "plant model", 2)
    assert read_model(content, "f", "plant model", 2)[0] == {"a": 1}
