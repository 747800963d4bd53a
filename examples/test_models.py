"""Try it with no phone: pytest examples -n 2 --droidai-virtual snapdragon --droidai-virtual dimensity"""

from pathlib import Path

import pytest

MODEL = Path(__file__).with_name("landmarks.tflite")


@pytest.mark.parametrize("delegate", ["nnapi", "gpu"])
def test_it_is_accelerated_and_right(droidai_phone, delegate):
    droidai_phone.check(MODEL, delegate, processes=0, expect={"min_accelerated": 1, "accuracy": {"cosine": 0.999}})


@pytest.mark.droidai(vendor="qualcomm", android=">=12")
def test_it_is_one_partition_on_hexagon(droidai_phone):
    result = droidai_phone.check(MODEL, "qnn", processes=3, expect={"max_partitions": 1})

    assert {op.ran_on for op in result.ops} == {"qnn-htp"}
